"""Finds the files and scripts that a line of an instruction file names, and that are gone. It only reads.

Such lines also name examples, generated files and files that must not exist. So a name counts only if git shows that it
was there once, or if nothing else can be meant: a link, or a path into a folder that is there.
"""

import posixpath
import re
from collections.abc import Iterator

from lore.base.language import entities
from lore.instructions.file_limits import kind_and_folder
from lore.learning.dream.files_in_checkout import KNOWN_GONE, CheckoutFiles
from lore.review.file_lines import FileLine

_CODE = re.compile(r"`+([^`]+)`+")
_LINK = re.compile(r"\[[^\]]*\]\((?:mdc:)?([^)\s#?]+)[^)]*\)")
_PLAIN_PATH = re.compile(r"[\w.@][\w.@/+-]*")
_COMMAND_START = r"(?:^|&& |; |\$ )(?:\w+=\S+ )*"
_OPTIONS = r"(?:(?:--filter|-F|-C|--cwd|--dir|--prefix|--workspace) \S+ |-\S+ )*"
_SCRIPT = re.compile(rf"{_COMMAND_START}(npm|pnpm|yarn|bun) {_OPTIONS}(run )?([a-z][\w:-]*\w)(?=\s|$)")
_TARGET = re.compile(rf"{_COMMAND_START}(make|just) ([a-z][\w-]*)(?=\s|$)")
_OWN_COMMANDS = frozenset(
    """add audit bin build cache ci config create dedupe deploy dlx exec fetch global i import info init install link
    list login ls outdated pack patch pm prune publish rebuild remove run setup store test uninstall unlink up update
    upgrade version view why workspace workspaces""".split()  # noqa: SIM905
)
# The line is right if the thing is not there.
_MUST_BE_ABSENT = re.compile(
    rf"{KNOWN_GONE}|\b(?:renamed|moved from|former\w*|previously|replaced|legacy|deprecated|there is no|not exist"
    r"|(?:never|not|don['’]t|avoid) (?:\w+ )?(?:re-?)?(?:create|add|commit|introduce|use|run|put|write|make))\b"
)
# It may be an example, or made later, or somewhere else.
_PERHAPS_ABSENT = re.compile(
    r"(?i)\b(?:never|not|no|don['’]t|avoid|e\.g|i\.e|such as|like|examples?|creat\w+|generat\w+|writ\w+|outputs?|new"
    r"|add\w*|sav\w+|if|optional\w*|templates?|upstream|their|your|repo|would|will|bad|good|etc)\b|[❌✅]"
)
_PLACEHOLDER = re.compile(r"(?i)(?<![a-z])(?:foo|bar|baz|my|your|some|example|name|path|x+|n+|y{3,})(?![a-z])|\.\.\.")
_ABOUT_ANOTHER_TREE = re.compile(r"(?i)(?:^|/)[^/]*(?:template|fixture|example|testdata|sample)[^/]*/")


def gone_from(line: FileLine, checkout: CheckoutFiles) -> Iterator[str]:
    """Yield a sentence for each thing that a line names and that is gone."""
    if _MUST_BE_ABSENT.search(line.lead):
        return
    is_hedged = _PERHAPS_ABSENT.search(_prose(line.full_text)) or _ABOUT_ANOTHER_TREE.search(line.file)
    for sentence in re.split(r"(?<=[.;!]) (?=[A-Z`])", line.text):
        if not _MUST_BE_ABSENT.search(_prose(sentence)):
            yield from _gone_files(sentence, line, checkout, is_expected=not is_hedged)
            for command in _commands(sentence, line):
                yield from _gone_scripts(command, checkout, is_expected=not is_hedged)


def _commands(sentence: str, line: FileLine) -> list[str]:
    if line.is_command:
        return [sentence]
    return _CODE.findall(sentence)


def _prose(text: str) -> str:
    return _LINK.sub(" ", _CODE.sub(" ", text))


def _gone_files(sentence: str, line: FileLine, checkout: CheckoutFiles, *, is_expected: bool) -> Iterator[str]:
    _, own_folder = kind_and_folder(line.file)
    folders = list(dict.fromkeys([posixpath.dirname(line.file), own_folder, ""]))
    links = [link for link in _LINK.findall(_CODE.sub("code", sentence)) if not link.startswith("/")]
    commands = [command for command in _commands(sentence, line) if " " in command]
    arguments = _paths_in(" ".join(commands))  # a command's are often made up
    for name in dict.fromkeys([*links, *_paths_in(_LINK.sub(" ", sentence))]):
        bare = posixpath.normpath(name)
        if not _PLAIN_PATH.fullmatch(name) or not re.search(r"\w", bare):
            continue
        places = [posixpath.normpath(posixpath.join(folder, name)) for folder in folders]
        places = [place for place in places if not place.startswith("..")]
        if not places or checkout.has_path(bare, places):
            continue
        is_sure = is_expected and not _PLACEHOLDER.search(name)
        if name.endswith("/") and "/" not in bare:  # `projects/` is too common a name to look for elsewhere
            earlier = checkout.earlier_paths(bare, [posixpath.join(own_folder, bare)], anywhere=False)
        else:
            earlier = checkout.earlier_paths(bare, places, anywhere=is_sure)
        if earlier:
            why = f"{name} is gone."
        elif is_sure and (name in links or _lies_in_a_folder_here(bare, places, checkout)) and name not in arguments:
            why = f"There is no {name}."
        else:
            continue
        if not checkout.ignores_any(earlier or places):
            yield why


def _paths_in(text: str) -> list[str]:
    """Return what looks like a path. In backticks it needs no extension."""
    spans = [span for span in _CODE.findall(text) if "/" in span and _PLAIN_PATH.fullmatch(span)]
    without_patterns = re.sub(r"\S*[\[\]{}<>*$%]\S*", " ", text)
    names = [name.removeprefix("./") for name in [*spans, *entities.find_files(without_patterns)]]
    return [name for name in names if not name.startswith("@")]


def _lies_in_a_folder_here(name: str, places: list[str], checkout: CheckoutFiles) -> bool:
    if name.startswith("."):  # a tool's folder, whose files are mostly optional
        return False
    is_file_in_a_folder = "/" in name and bool(entities.find_files(name))
    return is_file_in_a_folder and any(checkout.has_folder(posixpath.dirname(place)) for place in places)


def _gone_scripts(command: str, checkout: CheckoutFiles, *, is_expected: bool) -> Iterator[str]:
    for runner, run, script in _SCRIPT.findall(command):
        if not run and (runner == "npm" or script in _OWN_COMMANDS):
            continue
        # Without `run`, and with yarn and bun anyway, it may be a program that a dependency brings.
        is_sure = is_expected and bool(run) and runner.endswith("npm") and not _PLACEHOLDER.search(script)
        if checkout.lacks_script(script) and (is_sure or checkout.once_had_script(script)):
            yield f"No package.json has the script {script}."
    for program, target in _TARGET.findall(command):
        is_sure = is_expected and not _PLACEHOLDER.search(target)
        if program == "make" and checkout.lacks_target(target) and (is_sure or checkout.once_had_target(target)):
            yield f"No Makefile has the target {target}."
        if program == "just" and is_sure and checkout.lacks_recipe(target):
            yield f"No justfile has the recipe {target}."
