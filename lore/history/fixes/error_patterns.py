"""How toolchains and runners write about a failure: which lines can name its cause, and which only report it."""

import re
from itertools import pairwise

from lore.base.language import english
from lore.base.text import without_escapes

_MAX_LINE_CHARS = 500
_END_LINES = 10_000  # that are read at each end of a log
_END_CHARS = 1 << 20  # likewise

# What a runner puts before each line of the program that it runs.
_RUNNER_LABEL = r"""(?x) ^(?:
    (?:[^\t]*\t[^\t]*\t)? \d{4}-\d\d-\d\dT[\d:.]+Z[ ]     # a CI log
    | \#\d+[ ]\d+\.\d+[ ]                                 # docker build
    | [a-z][\w.-]*-\d+[ ]+\|[ ]                           # docker compose
    | \[(?!ERROR\]|FATAL\]|WARN|INFO\]|DEBUG\])[\w:@/.-]+\][ ]  # mise, concurrently
    | [@a-z][\w/-]*:[a-z][a-z:-]*:[ ]                     # turbo
    )"""
# A file with a line, and perhaps a column.
_FILE_AND_LINE = (
    r"""(?x: (?<![^\s:()]) (?:[A-Z]:)?[^\s:()]+\.\w+ (?: :\d+(?::\d+)?(?::|[ ]-) | \(\d+,\d+\): | :\[\d+,\d+\] ) )"""
)

# A compiler's or a linter's complaint about one place. A bare file and line is also how logs and stacks are written.
_DIAGNOSTIC = rf"""(?x)
    ^(?:\[ERROR\][ ]|e:[ ]|vet:[ ])? (?=\S+(?::\d+:\d+|\d,\d+[)\]])) {_FILE_AND_LINE} [ ]
    | ^{_FILE_AND_LINE} [ ] (?: (?:fatal[ ])?error\b | .*[ ]\([a-z]+\)$ )
    | ^\s+\d+:\d+\s+error\s                               # eslint
    | ^error\[\w+\]:[ ]                                   # rustc
    | ^[A-Z]{{1,4}}\d{{3,4}}[ ](?:\[\*\][ ])?[A-Z`]       # ruff
    """
# A line that calls itself an error.
_EXPLICIT_ERROR = r"""(?x)
    (?:Error|Exception)(?:[ ]\[\w+\])?:[ ] | \([A-Z][\w:]*Error\)$
    | (?:^|:[ ]|\][ ])\s*+(?i:error|fatal|panic)\b[^:\n]{0,20}:[ ]
    | ^\s*+(?:\[(?:ERROR|FATAL)\]|npm[ ](?:ERR!|error)|ERR_\w+|E:|error|(?:\w+[ ])?ERROR)[ ]
    | ^E[ ]{3}\S | ^\#\#\[error\]
    | undefined[ ]reference | ^CONFLICT[ ]\( | ^[ ]![ ]\[(?:remote[ ])?rejected\] | ^make\S*:[ ]\*\*\*[ ]"""
# A line that only has the words of one.
_LIKELY_ERROR = r"""(?ix) \b(?:
    not[ ](?:found|allowed|permitted|defined|supported|installed|recognized) | no[ ]such | does[ ]not[ ]exist
    | cannot | can't | could[ ]not | couldn't | unable[ ]to | failed[ ]to | refused | denied | timed[ ]out
    | invalid | illegal | unknown | unrecognized | missing | already[ ](?:exists|in[ ]use) | (?:parse|syntax)[ ]error
    | no[ ]module | out[ ]of[ ]memory | no[ ]space[ ]left | is[ ]required | needed
    )\b"""

# Go's tests print their log in the same form as their complaints, and among whatever the code itself printed.
_GO_TEST_FAILED = r"^\s*+--- FAIL: |^FAIL\s+\S+\s+[\d.]+s$"
_GO_TEST_CRASH = r"^(?:panic|fatal error): "
_GO_TEST_COMPLAINT = r"""(?x)
    ^\s+\w+_test\.go:\d+:[ ]
    (?: (?i:expected|unexpected|failed|want|got|missing)\b
      | .*\b(?:want|wanted|failed|(?:but|,)[ ]got|should(?![^(]*\)))\b )"""

# These say that something failed, or where, and would be the same whatever the cause.
_ONLY_REPORTS = r"""(?x)
    ^make\S*:[ ](?:\*\*\*[ ](?:\[|Waiting)|Leaving|Entering) | ^ninja:[ ]build[ ]stopped | ^collect2: | linker[ ]command
    | linking[ ]with[ ]\S+[ ]failed | could[ ]not[ ]compile | aborting[ ]due[ ]to | too[ ]many[ ]errors
    | failed[ ]to[ ]run[ ]custom[ ]build | to[ ]rerun[ ]pass | could[ ]not[ ]import[ ].*\(-: | :[ ]:?[ ]?\#[ ]\S
    | ^npm[ ]\S+[ ](?:code|errno|syscall|path|command|workspace|location|Lifecycle|A[ ]complete[ ]log)\b | ELIFECYCLE
    | ERR_PNPM_RECURSIVE | [Cc]ommand[ ]failed | [Cc]ommand[ ].*[ ]exited[ ]\( | script[ ]\S+[ ]exited
    | [Rr]ecipe[ ]\S+[ ]failed | Failed[ ]to[ ]run[ ]task | Execution[ ]failed[ ]for[ ]task | COMPILATION[ ]ERROR
    | Failed[ ]to[ ]execute[ ]goal(?!.*Could[ ]not) | ^\[ERROR\][ ](?:->|To[ ]see|Re-run|For[ ]more|\[Help|Tests[ ]run)
    | did[ ]not[ ]complete[ ]successfully | returned[ ](?:a[ ])?non-zero | subprocess-exited-with-error
    | metadata-generation-failed | Failed[ ](?:building|to[ ]build)[ ]
    | failed[ ]to[ ]push[ ]some | [Cc]ould[ ]not[ ]apply[ ] | Automatic[ ]merge[ ]failed
    | ^\s*+(?:---[ ]FAIL:|FAIL\b(?!:)|[=_!-]{3}) | ^(?:FAILED|ERROR|FAIL:|ERROR:)[ ]\S+(?:[ ]\(\S+\))?$
    | ^ERROR[ ](?:collecting|at[ ](?:setup|teardown))[ ]
    | ^Permission[ ]to[ ]use[ ] | ^\[Request[ ]interrupted | ^mise[ ]ERROR[ ](?:Run[ ]with|Version)
    # Any bug can crash a program in these ways.
    | nil[ ]pointer[ ]dereference | index[ ]out[ ]of[ ](?:range|bounds) | unwrap\(\)`[ ]on[ ]a[ ]`None`"""
# Warnings, hints, quoted code, and what passed.
_NOT_AN_ERROR = rf"""(?x)
    ^\s*+(?:{_FILE_AND_LINE}[ ])? (?:npm[ ]|\[|=[ ])? (?i:warn|warning|note|hint|help|info|debug|usage)\b
    | \wWarning:[ ]
    | ^\s*+(?:at[ ]|File[ ]"|raise[ ]|throw[ ]|except[ ]|return[ ]|//|\#[ ]|\$[ ]|[-+>][ \t]|[{{"]|\d*[ ]*\|)  # code
    | [{{;]$ | %[vws]\b | (?:PASSED|\.\.\.[ ]ok)\b | ^\s*+(?:ok[ ]|✓|✔|--?\w[\w-]*[, ].*[ ]{{2}})"""
_UNDERLINE = r"\s*+[~^]+\s*+"

# What stands before the message itself.
_MESSAGE_PREFIX = rf"""(?x)
    ^\s*+ (?: (?:FAILED|ERROR)[ ]\S+[ ]-[ ] | E[ ]{{3}} | \[ERROR\][ ] | e:[ ] | vet:[ ] | Caused[ ]by:[ ]
    | npm[ ](?:ERR!|error)[ ] | \d+:\d+\s+(?=error) | Exception[ ]in[ ]thread[ ]"[^"]*"[ ] )?
    \s*+ (?:{_FILE_AND_LINE}[ ])?"""
# What differs from one time to the next.
_VARYING_PART = rf"""(?x) (?<!\S)\S+:(?:\d+:in[ ]\S+|\(\.\w+\+\w+\):) | {_FILE_AND_LINE}
    | \b(?:line|column)[ ]\d+ | :\d+:(?=[ ])
    | \b\d{{4}}[-/]\d\d[-/]\d\d(?:[T ][\d:.,]+Z?)? | \b0x\w+ | \b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{{7,}}\b
    | \b(?:(?:in|after)[ ])?\d[\d.]*[mµn]?s\b | \b(?:pid|PID|process)[ ]\d+ | [ ]\(typecheck\)$
    | (?<![^\s'"`(=])(?:~|\.\.?|[A-Z]:)?[/\\](?:[^\s'"`]*[/\\])?(?=[\w.])  # a path's folders"""
_GENERIC_WORDS = frozenset(
    """error errors err fail fails failed failure failures failing fatal panic exception exit exited status code task
    tasks test tests build run command process completed finished job step script compilation problem problems issue
    issues found http assert assertion assertionerror expect expected unexpected received actual got want wanted true
    false nil null none left right equal strictly values mismatched types unknown occurred passed parse syntax
    syntaxerror near eval""".split()  # noqa: SIM905
)
_KILLED = r"\b(?:code|status) (?:12[4-7]|13\d|14[0-3])\b"  # by a signal or a time limit, or it could not start


def lines_of(output: str) -> list[str]:
    """Return the lines that have any text, without a runner's labels."""
    if len(output) > 2 * _END_CHARS:
        output = f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}"
    output = output.replace("\xa0", " ")  # as a log has that was copied from a web page
    raw = without_escapes(output).splitlines()
    del raw[_END_LINES:-_END_LINES]
    lines = (re.sub(_RUNNER_LABEL, "", line[:_MAX_LINE_CHARS]).rstrip() for line in raw)
    return _with_java_symbols([line for line in lines if line])


def _with_java_symbols(lines: list[str]) -> list[str]:
    """Complete each "cannot find symbol" with the symbol, which javac names a few lines further down."""
    for index, line in enumerate(lines):
        if line.endswith("cannot find symbol"):
            symbol = re.search(r"\bsymbol: +(.+)", "\n".join(lines[index + 1 : index + 4]))
            if symbol:
                lines[index] += f": {symbol[1]}"
    return lines


def bare_message(line: str) -> str:
    """Return what a line says, without its place, its folders and its times."""
    return re.sub(_VARYING_PART, " ", re.sub(_MESSAGE_PREFIX, "", line)).strip()


def is_diagnostic(line: str) -> bool:
    """Return whether a line is a compiler's or a linter's complaint about one place."""
    return bool(re.search(_DIAGNOSTIC, line))


def is_informative(line: str) -> bool:
    """Return whether a line could tell one failure from another. "ERROR task failed" cannot."""
    if re.search(_ONLY_REPORTS, line):
        return False
    text = bare_message(line)
    if not re.match(_FILE_AND_LINE, line):
        text = re.sub(r"^[a-z][\w.-]*: |^error\[\w+\]: ", "", text)  # a program's name, or an error's number
    words = set(re.findall(r"[^\W\d]\w+", text.lower()))
    telling_words = words - _GENERIC_WORDS - english.STOP_WORDS
    return bool(telling_words or re.search(_KILLED, text))


def cause_lines(output: str) -> list[str]:
    """Return the lines that name a cause, the likeliest first. They are all of the surest kind that the output has."""
    lines = lines_of(output)
    candidates = _candidate_lines(lines)
    diagnostics = _matching(_DIAGNOSTIC, candidates)
    if diagnostics:
        return diagnostics
    if any(re.search(_GO_TEST_FAILED, line) for line in lines):
        return _matching(_GO_TEST_CRASH, candidates) or _matching(_GO_TEST_COMPLAINT, candidates)
    explicit = _rust_panics(lines) or _matching(_EXPLICIT_ERROR, candidates)
    if any(line.lstrip().startswith(("Traceback", "Caused by: ")) for line in lines):
        explicit.reverse()  # a stack ends with its cause
    if explicit:
        return explicit
    if any(re.search(_EXPLICIT_ERROR, line) and "ssert" in line for line in lines):
        return []  # an assertion failed, and does not say why
    return _matching(_LIKELY_ERROR, candidates)


def _candidate_lines(lines: list[str]) -> list[str]:
    """Leave out warnings, hints, and the source code that a tool quotes."""
    candidates = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        is_underlined = re.fullmatch(_UNDERLINE, following) and not is_diagnostic(line)
        if not is_underlined and not re.search(_NOT_AN_ERROR, line):
            candidates.append(line)
    return candidates


def _rust_panics(lines: list[str]) -> list[str]:
    """Return the messages of Rust's panics, each of which stands on the line after its place."""
    messages = []
    for line, following in pairwise(lines):
        if re.search(r"panicked at \S+:$", line) and is_informative(following):
            messages.append(following)
    return messages


def _matching(pattern: str, lines: list[str]) -> list[str]:
    search = re.compile(pattern).search
    return [line for line in lines if search(line) and is_informative(line)]
