"""Coverage-guided fuzzing of the parsers in targets.py. Run it with `./task fuzz`."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lore"]):
    from lore.errors import LoreError
    from tests.wire.targets import TARGETS

PARSERS = list(TARGETS)


def one(data):
    """The first byte picks the parser."""
    with suppress(LoreError):
        PARSERS[data[0] % len(PARSERS) if data else 0](data[1:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, parser in enumerate(PARSERS):
            for index, sample in enumerate(TARGETS[parser]):
                Path(corpus, f"{number}-{index}").write_bytes(bytes([number]) + sample)
        limits = ["-timeout=2", "-rss_limit_mb=400", "-malloc_limit_mb=100", "-max_len=16384"]
        atheris.Setup([sys.argv[0], *limits, *sys.argv[1:], corpus], one)
        atheris.Fuzz()
