"""Following a command as the shell would, to find each program that it runs, in which folder and after what.

Nesting has no limit, so no method calls another that descends. It yields that walk, and `_run` sends back the result:
the proof that holds if the part exits with 0.
"""

from __future__ import annotations

import os

from lore.guards.checkout_paths import MAX_PATH_CHARS
from lore.guards.command_text import with_home
from lore.guards.match_command import program_name
from lore.guards.shell import wrappers
from lore.guards.shell.edits import printed_text
from lore.guards.shell.steps import NO_PROOF, UNKNOWN, Script, Step
from lore.guards.shell.syntax import REDIRECTS, Syntax, Unit, units_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from tree_sitter import Node

    Walk = Generator["Walk", int, int]

_MAX_LAYERS = 12  # of wrappers and inner shells, each of which reads its arguments again
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_BRANCHES = ("if_statement", "elif_clause", "while_statement")
_STATEMENTS = ("command", "list", "pipeline", "redirected_statement", "negated_command")
_DECLARATIONS = ("declaration_command", "unset_command")


class _Shell:
    """The state of one shell process."""

    def __init__(self, syntax: Syntax, folder: str, layer: int) -> None:
        self.syntax = syntax
        self.folder = folder
        self.earlier_folder = UNKNOWN
        self.layer = layer
        self.has_pipefail = False
        self.exits_on_error = False
        self.is_in_condition = False  # where `set -e` has no effect
        self.printed = ""  # by the latest command

    def subshell(self) -> _Shell:
        copy = _Shell(self.syntax, self.folder, self.layer)
        copy.has_pipefail = self.has_pipefail
        copy.is_in_condition = self.is_in_condition
        return copy

    def set_options(self, words: list[str]) -> None:
        is_on = False
        for word in words:
            if word.startswith(("-", "+")) and word[1:].isalpha():
                is_on = word[0] == "-"
                if "e" in word:
                    self.exits_on_error = is_on
            elif word == "errexit":
                self.exits_on_error = is_on
            elif word == "pipefail":
                self.has_pipefail = is_on

    def change_folder(self, words: list[str]) -> None:
        operands = [word for word in words[1:] if word == "-" or not word.startswith("-")]
        target = with_home(operands[0] if operands else "~")
        if target == "-" or words[0] == "popd":
            target = self.earlier_folder
        folder = os.path.join(self.folder, target)
        self.earlier_folder = self.folder
        if UNKNOWN in folder or len(folder) > MAX_PATH_CHARS:
            self.folder = UNKNOWN
        else:
            self.folder = os.path.normpath(folder)


def read_script(command: str, cwd: str) -> Script:
    """Return the steps of a command that starts in `cwd`. One that cannot be parsed has none."""
    syntax = Syntax(command)
    if syntax.root is None:
        return Script(is_parsed=False)
    reader = _Reader()
    reader.script.success = _run(reader.block(syntax.root.children, _Shell(syntax, cwd, 0), NO_PROOF))
    return reader.script


def _run(walk: Walk) -> int:
    stack = [walk]
    result = None
    while stack:
        try:
            stack.append(next(stack[-1]) if result is None else stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result or NO_PROOF


class _Reader:
    def __init__(self) -> None:
        self.script = Script()
        self._functions: dict[str, tuple[Node, Syntax]] = {}  # that have not been called yet
        self._has_exited_early = False  # perhaps with 0, so that what follows proves nothing

    def block(self, nodes: list[Node], shell: _Shell, given: int) -> Walk:
        """Walk statements that run one after another."""
        success = given
        for position, node in enumerate(nodes):
            if not node.is_named or node.type == "comment":
                continue
            units = units_of(node)
            if position + 1 < len(nodes) and nodes[position + 1].type == "&":
                yield self._list(units, shell.subshell(), given)
                success = given
                continue
            success = yield self._list(units, shell, given)
            if _ends_shell_if_it_fails(units, shell):
                given = success
        return success

    def _list(self, units: list[Unit], shell: _Shell, given: int) -> Walk:
        """Walk pipelines that are joined by `&&` and `||`."""
        pipelines: list[list[Unit]] = []
        for unit in units:
            if pipelines and unit.operator in ("|", "|&"):
                pipelines[-1].append(unit)
            else:
                pipelines.append([unit])
        success = given
        was_in_condition = shell.is_in_condition
        for pipeline in pipelines:
            first = pipeline[0]
            shell.is_in_condition = was_in_condition or first.is_negated or pipeline is not pipelines[-1]
            before = given if first.operator == "||" else success
            if len(pipeline) == 1:
                # After `||` a command seldom runs, so its `cd` or `set` does not count for what follows.
                after = yield self._unit(first, shell.subshell() if first.operator == "||" else shell, before, "")
            else:
                after = yield self._pipeline(pipeline, shell, before)
            if first.operator != "||":
                success = before if first.is_negated else after
            elif not _is_failing_exit(first, shell):
                success = given
        shell.is_in_condition = was_in_condition
        return success

    def _pipeline(self, units: list[Unit], shell: _Shell, given: int) -> Walk:
        success = given
        piped = ""
        for unit in units:
            subshell = shell.subshell()
            first_step = len(self.script.steps)
            passed = yield self._unit(unit, subshell, given, piped)
            if unit is not units[0] and first_step < len(self.script.steps):
                self.script.steps[first_step].reads_pipe = True
            success = self.script.both(success, passed) if shell.has_pipefail else passed
            piped = subshell.printed
        return success

    def _unit(self, unit: Unit, shell: _Shell, given: int, stdin: str) -> Walk:
        """Walk one command with its redirections."""
        node = unit.node
        is_simple = node is None or node.type == "command"
        parts = node.children if node is not None and is_simple else []
        redirects = _Redirects([*(part for part in parts if part.type in REDIRECTS), *unit.redirects], shell)
        for part in (*parts, *redirects.expanded):
            if part.named_child_count and part.type not in REDIRECTS:
                yield self._compound(part, shell, given)
        folder = shell.folder
        if redirects.backquoted and shell.layer < _MAX_LAYERS:
            yield self._inner_shell(Step([], folder, given), redirects.backquoted, [], shell, shell.layer + 1)
        first_step = len(self.script.steps)
        shell.printed = ""
        word_nodes = [part for part in parts if part.type not in (*REDIRECTS, "variable_assignment", "subshell")]
        words = shell.syntax.words([*word_nodes, *redirects.arguments])
        success = given
        if node is not None and not is_simple:
            success = yield self._compound(node, shell, given)
        elif words:
            success = yield self._program(Step(words, folder, given, redirects.stdin or stdin), shell, shell.layer)
        if redirects.targets:
            if not is_simple or not words:
                first_step = len(self.script.steps)
                self.script.add(Step([], folder, given))
            for path, is_stdout, is_appended in redirects.targets:
                self.script.steps[first_step].writes.append((path, shell.printed if is_stdout else "", is_appended))
        return success

    def _compound(self, node: Node, shell: _Shell, given: int) -> Walk:
        """Walk anything but a simple command, and find the commands inside it."""
        kind = node.type
        if kind in _STATEMENTS:
            return (yield self._list(units_of(node), shell, given))
        if kind in _SUBSHELLS:
            return (yield self.block(node.children, shell.subshell(), given))
        if kind in ("compound_statement", "do_group", "else_clause"):
            return (yield self.block(node.children, shell, given))
        if kind in _BRANCHES:
            return (yield self._branches(node, shell, given))
        if kind == "function_definition":
            name = node.child_by_field_name("name")
            body = node.child_by_field_name("body")
            if name is not None and body is not None:
                self._functions[shell.syntax.text(name)] = body, shell.syntax
            return given
        success = given
        for child in node.named_children:
            if child.named_child_count:
                success = yield self._compound(child, shell, given)
        if kind == "variable_assignment":
            return success
        if kind in _DECLARATIONS:
            self.script.add(Step(_words_of_declaration(node, shell), shell.folder, given))
        return given

    def _branches(self, node: Node, shell: _Shell, given: int) -> Walk:
        """Walk a condition, what runs if it passes, and what runs otherwise."""
        children = node.children
        start = next(position for position, child in enumerate(children) if child.type in ("then", "do_group"))
        was_in_condition = shell.is_in_condition
        shell.is_in_condition = True
        condition = yield self.block(children[:start], shell, given)
        shell.is_in_condition = was_in_condition
        otherwise = [child for child in children[start:] if child.type in ("elif_clause", "else_clause")]
        body = [child for child in children[start:] if child.type not in ("elif_clause", "else_clause")]
        yield self.block(body, shell, given if children[0].type == "until" else condition)
        for clause in otherwise:
            yield self._compound(clause, shell, given)
        return given

    def _program(self, step: Step, shell: _Shell, layer: int) -> Walk:
        """Add a step, and then whatever its program runs."""
        words = step.words
        success = self.script.add(step)
        self._run_builtin(words, shell)
        shell.printed = printed_text(words, step.stdin)
        if layer < _MAX_LAYERS:
            for inner in wrappers.inner_commands(words):
                passed = yield self._program(Step(inner, step.folder, step.given, step.stdin), shell, layer + 1)
                if program_name(words[0]) not in wrappers.HIDE_THE_STATUS:
                    success = self.script.both(success, passed)
            text, options = wrappers.inner_script(words, step.stdin)
            if text or words[0] in self._functions:
                passed = yield self._inner_shell(step, text, options, shell, layer + 1)
                success = self.script.both(success, passed)
        return step.given if self._has_exited_early else success

    def _inner_shell(self, step: Step, text: str, options: list[str], shell: _Shell, layer: int) -> Walk:
        """Walk the text that a shell runs, or else the body of a function at its first call."""
        if text:
            syntax = Syntax(text)
            nodes = syntax.root.children if syntax.root else []
        else:
            body, syntax = self._functions.pop(step.words[0])
            nodes = [body]
        inner = _Shell(syntax, step.folder, layer)
        inner.set_options(options)
        inner.is_in_condition = shell.is_in_condition
        return (yield self.block(nodes, inner, step.given))

    def _run_builtin(self, words: list[str], shell: _Shell) -> None:
        if words[0] in ("cd", "pushd", "popd"):
            shell.change_folder(words)
        elif words[0] == "set":
            shell.set_options(words[1:])
        elif words == ["exit", "0"]:
            self._has_exited_early = True


class _Redirects:
    """What a command's redirections say."""

    def __init__(self, nodes: list[Node], shell: _Shell) -> None:
        self.targets: list[tuple[str, bool, bool]] = []  # a path, whether it gets stdout, and whether that is appended
        self.stdin = ""
        self.backquoted = ""  # the commands between backquotes in a here-document, which the grammar overlooks
        self.arguments: list[Node] = []  # of the command, which the grammar puts into a redirection before them
        self.expanded: list[Node] = []  # all that can hold a substitution
        for node in nodes:
            if node.type == "heredoc_redirect":
                self.stdin = shell.syntax.here_document(node)
                self.backquoted = shell.syntax.backquoted_commands(node)
                self.arguments += node.children_by_field_name("argument")
                self.expanded += [child for child in node.children if child.type == "heredoc_body"]
            else:
                self._read_redirect(node, shell)
        self.expanded += self.arguments

    def _read_redirect(self, node: Node, shell: _Shell) -> None:
        operands = [child for child in node.named_children if child.type != "file_descriptor"]
        if not operands:
            return
        self.expanded.append(operands[0])
        self.arguments += operands[1:]
        word = shell.syntax.word(operands[0])
        operator = next(child.type for child in node.children if not child.is_named)
        descriptor = node.child_by_field_name("descriptor")
        if operator == "<<<":
            self.stdin = word
        elif operator == "<":
            self.stdin = shell.syntax.input_from(word)
        elif ">" in operator and not (operator.startswith(">&") and (word.isdigit() or word == "-")):
            is_stdout = descriptor is None or shell.syntax.text(descriptor) == "1"
            self.targets.append((word, is_stdout, operator.endswith(">>")))


def _words_of_declaration(node: Node, shell: _Shell) -> list[str]:
    """Return the words of `export`, `unset` or the like."""
    words = []
    for child in node.children:
        parts = child.children if child.type == "variable_assignment" else [child]
        words.append("".join(shell.syntax.word(part) for part in parts))
    return words


def _ends_shell_if_it_fails(units: list[Unit], shell: _Shell) -> bool:
    """Return whether `set -e` or `|| exit` sees to it that nothing runs after this statement has failed."""
    if units[-1].operator == "||":
        return _is_failing_exit(units[-1], shell)
    if not shell.exits_on_error or shell.is_in_condition:
        return False
    if any(unit.operator in ("&&", "||") or unit.is_negated for unit in units):
        return False
    return all(unit.node is not None and unit.node.type == "command" for unit in units)


def _is_failing_exit(unit: Unit, shell: _Shell) -> bool:
    """Return whether a command is `exit` with a failure, or a group that ends in that."""
    node = unit.node
    if node is not None and node.type == "compound_statement" and node.named_child_count:
        node = node.named_children[-1]
        bare_exit_fails = False
    else:
        bare_exit_fails = True
    if node is None or node.type != "command" or node.end_byte - node.start_byte > len("exit 255"):
        return False
    program, _, status = shell.syntax.text(node).partition(" ")
    if status in ("", "$?"):
        return program == "exit" and bare_exit_fails
    return program == "exit" and status.isdigit() and status != "0"
