"""Generate seeded, synthetic Claude Code transcripts for benchmarks.

Usage: python make_transcripts.py OUTDIR --mb 200 --seed 1

Writes OUTDIR/projects/<slug>/<uuid>.jsonl and OUTDIR/needles.json. Most bytes
are tool results, which appear twice per record (in the message and in
``toolUseResult``). Words and identifiers follow a Zipf distribution. Each
needle occurs in exactly one record. The same arguments give the same bytes.
"""

from __future__ import annotations

import argparse
import base64
import itertools
import json
import random
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

Record = dict[str, object]

MB = 1_000_000
START = datetime(2026, 1, 5, 9, tzinfo=UTC)
PROJECTS = ("api", "webapp", "billing", "infra", "cli", "mobile", "etl", "docs")
COMMON_WORDS = (
    "the to a and is in of it that for this i with not on be we test file "
    "error now run so but function fix should from if use when add change "
    "code check value return config build update call type data request "
    "module import cache query database server client user path line fail "
    "pass commit branch merge deploy migration schema index token session "
    "timeout retry handler parser thread lock queue worker log version"
)
# No "q", "x" or "z": needles hold one of them, so filler never matches.
SYLLABLES = tuple(c + v for c in "bcdfghklmnprstvw" for v in "aeiou")
CODE_LINES = (
    "def {0}({1}, {2}):",
    "    {0} = {1}.{2}({3})",
    "    if {0} is not None and {1} > {n}:",
    "        return {0}[{n}]",
    '        raise ValueError("{0} {1}")',
    "from {0}.{1} import {2}",
    "    # {0} {1} {2} {3}",
    "    for {0} in self.{1}:",
    "",
)
LOG_LINES = (
    "tests/test_{0}.py::test_{1} PASSED [{n}%]",
    "src/{0}/{1}.py:{n}: {2} = {3}()",
    '  File "src/{0}.py", line {n}, in {1}',
    "INFO {0}.{1} {2} took {n}ms",
)
# (kind, where it is planted); needles cycle through these.
NEEDLE_PLAN = (
    ("phrase", "user"),
    ("phrase", "assistant"),
    ("snake_case", "assistant"),
    ("camel_case_part", "assistant"),
    ("dotted", "assistant"),
    ("cjk_part", "user"),
    ("cyrillic", "user"),
    ("accented", "user"),
    ("phrase", "long_message_tail"),
    ("phrase", "tool_input"),
    ("phrase", "tool_result"),
    ("phrase", "tool_error"),
)


@dataclass(frozen=True)
class Needle:
    """Planted text, and a query that should find its session."""

    kind: str
    place: str
    text: str
    query: str
    project: str
    session_id: str


class Zipf:
    """Draws items with probability inversely proportional to their rank."""

    def __init__(self, rng: random.Random, items: Sequence[str]) -> None:
        self._rng = rng
        self._items = items
        weights = (1 / (rank + 2.7) for rank in range(len(items)))
        self._cumulative = list(itertools.accumulate(weights))

    def take(self, count: int) -> list[str]:
        return self._rng.choices(self._items, cum_weights=self._cumulative, k=count)


class Language:
    """Prose, source code and logs over one vocabulary."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        invented = (self.word(rng.randint(2, 4)) for _ in range(40_000))
        vocabulary = list(dict.fromkeys([*COMMON_WORDS.split(), *invented]))
        self.words = Zipf(rng, vocabulary)
        stems = Zipf(rng, vocabulary[18:])
        names = [self._identifier(stems.take(rng.randint(1, 3))) for _ in range(30_000)]
        self.names = Zipf(rng, names)

    def _identifier(self, parts: list[str]) -> str:
        if self.rng.random() < 0.6:
            return "_".join(parts)
        return parts[0] + "".join(part.title() for part in parts[1:])

    def word(self, syllables: int) -> str:
        return "".join(self.rng.choices(SYLLABLES, k=syllables))

    def size(self, median: int, limit: int) -> int:
        """A heavy-tailed size between 1 and ``limit``."""
        return max(1, min(limit, int(median * self.rng.lognormvariate(0, 1.1))))

    def prose(self, count: int) -> str:
        words = self.words.take(count)
        for i in range(7, count, 19):
            words[i] = f"`{self.names.take(1)[0]}`"
        for i in range(13, count, 14):
            words[i] += "."
        return " ".join(words)

    def lines(self, templates: Sequence[str], count: int) -> list[str]:
        names = self.names.take(4 * count)
        return [
            template.format(*names[4 * i : 4 * i + 4], n=self.rng.randrange(100))
            for i, template in enumerate(self.rng.choices(templates, k=count))
        ]

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def needle(self, kind: str) -> tuple[str, str]:
        """The text to plant and the query for it."""
        a, b, c = (letter + self.word(4) for letter in "qxz")
        if kind == "snake_case":
            return f"{a}_{b}_{c}", f"{a}_{b}_{c}"
        if kind == "camel_case_part":
            return f"{a}{b.title()}{c.title()}", f"{b} {c}"
        if kind == "dotted":
            return f"{a}.{b}()", f"{a}.{b}"
        if kind == "cjk_part":
            run = "".join(chr(self.rng.randint(0x4E00, 0x9FA5)) for _ in range(12))
            return run, run[4:8]
        if kind == "cyrillic":
            word = "".join(chr(self.rng.randint(0x430, 0x44F)) for _ in range(10))
            return word, word
        if kind == "accented":
            word = f"{a}\u00fc{b}"
            return word, word
        return f"{a} {b} {c}", f"{a} {b} {c}"


class Session:
    """Builds the records of one transcript."""

    def __init__(self, language: Language, project: str, start: datetime) -> None:
        self.lang = language
        self.rng = language.rng
        self.id = language.uuid()
        self.cwd = f"/home/dev/{project}"
        self.slug = self.cwd.replace("/", "-")
        self._clock = start
        self._parent: str | None = None

    def _record(self, role: str, message: Record) -> Record:
        self._clock += timedelta(milliseconds=self.rng.randint(200, 20_000))
        parent, self._parent = self._parent, self.lang.uuid()
        stamp = self._clock.isoformat(timespec="milliseconds")
        return {
            "parentUuid": parent,
            "isSidechain": False,
            "userType": "external",
            "cwd": self.cwd,
            "sessionId": self.id,
            "version": "2.1.0",
            "gitBranch": "main",
            "type": role,
            "message": {"role": role, **message},
            "uuid": self._parent,
            "timestamp": stamp.replace("+00:00", "Z"),
        }

    def _assistant(self, block: Record) -> Record:
        usage = {
            "input_tokens": self.rng.randrange(50),
            "cache_read_input_tokens": self.rng.randrange(150_000),
            "output_tokens": self.rng.randrange(2_000),
        }
        message: Record = {
            "id": f"msg_{self.rng.getrandbits(96):024x}",
            "type": "message",
            "model": "synthetic",
            "content": [block],
            "usage": usage,
        }
        return self._record("assistant", message)

    def _say(self, text: str) -> Record:
        return self._assistant({"type": "text", "text": text})

    def _think(self) -> Record:
        text = self.lang.prose(self.lang.size(60, 1_500))
        signature = base64.b64encode(self.rng.randbytes(300)).decode()
        return self._assistant({"type": "thinking", "thinking": text, "signature": signature})

    def _tool(self, name: str, args: Record, output: str, raw: object, error: bool = False) -> Iterator[Record]:
        call_id = f"toolu_{self.rng.getrandbits(96):024x}"
        yield self._assistant({"type": "tool_use", "id": call_id, "name": name, "input": args})
        block = {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": output,
            "is_error": error,
        }
        yield self._record("user", {"content": [block]}) | {"toolUseResult": raw}

    def _bash(self, command: str, output: str, error: bool) -> Iterator[Record]:
        raw = {"stdout": output, "stderr": "", "interrupted": False}
        return self._tool("Bash", {"command": command}, output, raw, error)

    def _random_tool(self) -> Iterator[Record]:
        lang = self.lang
        package, module = lang.names.take(2)
        path = f"{self.cwd}/src/{package}/{module}.py"
        roll = self.rng.random()
        if roll < 0.45:
            log = "\n".join(lang.lines(LOG_LINES, lang.size(25, 500)))
            return self._bash(f"pytest tests/test_{module}.py -v", log, roll < 0.04)
        code = lang.lines(CODE_LINES, lang.size(120, 2_000))
        source = "\n".join(code)
        if roll < 0.8:
            shown = "\n".join(f"{n:6}\u2192{line}" for n, line in enumerate(code, 1))
            file = {"filePath": path, "content": source, "numLines": len(code)}
            raw = {"type": "text", "file": file}
            return self._tool("Read", {"file_path": path}, shown, raw)
        edit: Record = {
            "file_path": path,
            "old_string": "\n".join(code[:6]),
            "new_string": "\n".join(lang.lines(CODE_LINES, 10)),
        }
        done = f"The file {path} has been updated."
        return self._tool("Edit", edit, done, {"originalFile": source})

    def turn(self) -> Iterator[Record]:
        """One prompt, the tool calls it leads to, and the answer."""
        lang = self.lang
        yield self._record("user", {"content": lang.prose(lang.size(22, 1_500))})
        for _ in range(lang.size(4, 40)):
            if self.rng.random() < 0.25:
                yield self._think()
            if self.rng.random() < 0.5:
                yield self._say(lang.prose(lang.size(18, 200)))
            yield from self._random_tool()
        yield self._say(lang.prose(lang.size(110, 1_500)))

    def exchange(self) -> Iterator[Record]:
        """One prompt and its answer, with no tool call."""
        lang = self.lang
        yield self._record("user", {"content": lang.prose(lang.size(22, 1_500))})
        yield self._say(lang.prose(lang.size(110, 1_500)))

    def plant(self, place: str, text: str) -> Iterator[Record]:
        """Records that hold ``text`` in the given place."""
        lead = self.lang.prose(1_200 if place == "long_message_tail" else 12)
        body = f"{lead} {text} {self.lang.prose(12)}"
        if place == "user":
            yield self._record("user", {"content": body})
        elif place == "tool_input":
            yield from self._bash(f"grep -r '{text}' src", "", error=False)
        elif place in ("tool_result", "tool_error"):
            yield from self._bash("make check", body, error=place == "tool_error")
        else:
            yield self._say(body)


def encode(records: Iterator[Record]) -> bytes:
    lines = (json.dumps(r, ensure_ascii=False, separators=(",", ":")) for r in records)
    return "".join(f"{line}\n" for line in lines).encode()


def generate(out: Path, total: int, seed: int, session_size: int = 0) -> list[Needle]:
    """Write about ``total`` bytes of transcripts; return the planted needles."""
    rng = random.Random(seed)
    language = Language(rng)
    projects = Zipf(rng, PROJECTS)
    plan = itertools.cycle(NEEDLE_PLAN)
    needles: list[Needle] = []
    start = START
    written = 0
    while written < total:
        start += timedelta(minutes=rng.randint(20, 900))
        session = Session(language, projects.take(1)[0], start)
        target = min(session_size or language.size(400_000, 20 * MB), total - written)
        chunks: list[bytes] = []
        size = 0
        plant_at = rng.randrange(target)
        planted = False
        while size < target or not planted:
            if size >= plant_at and not planted:
                kind, place = next(plan)
                text, query = language.needle(kind)
                needles.append(Needle(kind, place, text, query, session.slug, session.id))
                chunks.append(encode(session.plant(place, text)))
                planted = True
            else:
                chunks.append(encode(session.turn()))
            size += len(chunks[-1])
        path = out / "projects" / session.slug / f"{session.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(chunks))
        written += size
    return needles


def generate_short(out: Path, count: int, seed: int) -> list[Needle]:
    """Write ``count`` transcripts of one exchange, every fourth a subagent's; return the planted needles."""
    rng = random.Random(seed)
    language = Language(rng)
    projects = Zipf(rng, PROJECTS)
    needles: list[Needle] = []
    for number in range(count):
        is_subagent = number % 4 == 3
        if not is_subagent:
            session = Session(language, projects.take(1)[0], START + timedelta(minutes=15 * number))
        name = f"{session.id}/subagents/agent-{number}" if is_subagent else session.id
        text, query = language.needle("phrase")
        needles.append(Needle("phrase", "assistant", text, query, session.slug, session.id))
        path = out / "projects" / session.slug / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(session.exchange()) + encode(session.plant("assistant", text)))
    return needles


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate synthetic transcripts.")
    parser.add_argument("outdir", type=Path)
    parser.add_argument("--mb", type=float, default=20, help="total size")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--session-mb", type=float, default=0, help="size of each file (default: mixed)")
    parser.add_argument("--files", type=int, default=0, help="write so many short transcripts, whatever their size")
    args = parser.parse_args()
    if args.mb * MB < 1 or args.session_mb < 0:
        parser.error("sizes must be positive")
    if (args.outdir / "projects").exists():
        parser.error(f"{args.outdir} already holds a projects folder")
    if args.files:
        needles = generate_short(args.outdir, args.files, args.seed)
    else:
        needles = generate(args.outdir, int(args.mb * MB), args.seed, int(args.session_mb * MB))
    listing = json.dumps([asdict(n) for n in needles], ensure_ascii=False, indent=1)
    (args.outdir / "needles.json").write_bytes(f"{listing}\n".encode())
    print(f"wrote {len(needles)} sessions, one needle each, to {args.outdir}")


if __name__ == "__main__":
    main()
