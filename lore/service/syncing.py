"""The sync key, bundles, and the health of the log."""

from pathlib import Path

from msgspec import Struct

from lore.errors import BadFile, Damaged, InvalidValue, WrongKey
from lore.model import gate
from lore.model.gate import Act
from lore.model.ops import Op
from lore.model.text import counted
from lore.service.context import Context
from lore.store import log, unverified
from lore.sync import classes, inbound, outbound, repair
from lore.sync.keyring import VARIABLE, Keyring
from lore.wire import bundle, keys
from lore.writer import erase

LOST_KEY = "The store key is missing or was replaced. `lore sync resign --force` lists the ops and can sign them again."


class KeyChange(Struct, frozen=True):
    kid: str
    key: str = ""  # only when it was just made
    verified: int = 0  # staged ops that the key proves


class Status(Struct, frozen=True):
    kid: str | None
    ops: int
    quarantined: int
    needs_newer_lore: int
    set_aside: int
    unsent: int
    missing: list[str]
    unverified: int
    damaged_envelopes: int
    fingerprints: dict[str, str]


def keyring(ctx: Context) -> Keyring:
    return Keyring(ctx.root, ctx.env)


def init(ctx: Context) -> KeyChange:
    """Make a sync key, unless there is one."""
    gate.require(ctx.actor, Act.CONFIGURE, "set up sync")
    if key := keyring(ctx).current():
        return KeyChange(key.kid.hex())
    if keyring(ctx).overridden:
        raise InvalidValue(f"{VARIABLE} is set but empty, which turns sync off.", hint="Unset it, then try again.")
    text = keys.generate()
    return KeyChange(set_key(ctx, text).kid, text)


def set_key(ctx: Context, text: str, *, for_bundle: Path | None = None) -> KeyChange:
    gate.require(ctx.actor, Act.CONFIGURE, "change the sync key")
    if len(text.strip().splitlines()) > 1:
        raise InvalidValue("A sync key is one line.", hint="Give only the key.")
    key = keys.SyncKey(text)
    if for_bundle and (kid := inbound.sealed_under(for_bundle)) and kid != key.kid:
        raise WrongKey(f"That is key {key.kid.hex()}, but the bundle is sealed under {kid.hex()}. It was not saved.")
    keyring(ctx).save(text.strip())
    return KeyChange(key.kid.hex(), verified=inbound.recheck(ctx.journal(create=False), key))


def needs_key(ctx: Context, path: Path) -> bool:
    ring = keyring(ctx)
    return not ring.text() and not ring.overridden and path.is_file() and inbound.sealed_under(path) is not None


def export(ctx: Context, path: Path, *, plain: bool = False) -> outbound.Exported:
    key = keyring(ctx).current() if plain else keyring(ctx).require()
    if not path.parent.is_dir():
        raise BadFile(f"There is no folder {path.parent}.", hint="Make it first, or name another.")
    if path.exists() and not _is_bundle(path):
        raise BadFile(f"{path} exists and is not a bundle.", hint="Name a new file.")
    journal = ctx.journal(create=False)
    if journal.key_is_lost():
        raise Damaged("The log cannot be checked, so nothing was exported.", hint=LOST_KEY)
    report = outbound.export(journal, path, key, classes.bundled(ctx.settings["sync_classes"]), readable=plain)
    if report.damaged:
        raise Damaged(
            f"Wrote {counted(report.ops, 'op')} to {path}, but left out {report.damaged} that fail their check."
        )
    return report


def _is_bundle(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(16)
    return not start or start.startswith((bundle.MAGIC, b'{"op":'))


def import_bundle(ctx: Context, path: Path) -> tuple[inbound.Imported, int]:
    """Also returns how many staged ops turned out to verify under the present key."""
    path.stat()  # a wrong path should not leave an empty store behind
    journal, ring = ctx.journal(), keyring(ctx)
    key = ring.current() if unverified.tagged(journal.db) else None
    verified = inbound.recheck(journal, key) if key else 0
    return inbound.import_file(journal, path, ring, classes.bundled(ctx.settings["sync_classes"])), verified


def quarantined(ctx: Context) -> int:
    return log.counts(ctx.db)["quarantined"]


def status(ctx: Context) -> Status:
    key, db = keyring(ctx).current(), ctx.db
    return Status(
        kid=key.kid.hex() if key else None,
        unsent=log.written_since(db, int(log.get_meta(db, outbound.EXPORTED) or 0)),
        missing=sorted(log.gaps(db)),
        unverified=len(unverified.waiting(db)) + len(unverified.other_keys(db)),
        damaged_envelopes=unverified.count_broken(db),
        fingerprints=log.fingerprints(db),
        **log.counts(db),
    )


def verify(ctx: Context, *, apply: bool = False) -> repair.Findings:
    """Raises if something is wrong and was not mended."""
    findings = repair.verify(ctx.journal(create=False))
    if findings.ok:
        return findings
    problem = f"Ops that fail their check: {len(findings.damaged):,} of {findings.ops:,}."
    if findings.store_key_lost:
        raise Damaged(problem, hint=LOST_KEY)
    if not apply:
        raise Damaged(
            problem if findings.damaged else "The log is sound, but the stored state does not match it.",
            hint="`lore sync verify --apply` sets such ops aside and rebuilds the state from the log.",
            damaged=findings.damaged[:100],
        )
    if findings.damaged:
        gate.require(ctx.actor, Act.CONFIGURE, "set ops aside")
    repair.mend(ctx.journal())
    return findings


def resign(ctx: Context, *, apply: bool, force: bool) -> tuple[int, list[Op], int]:
    """How many ops have no seal under the sync key, the ops that `force` vouches for, and the staged ops proven."""
    journal = ctx.journal(create=False)
    key = keyring(ctx).current() if force else keyring(ctx).require()
    forced = []
    if force:
        gate.require(ctx.actor, Act.CONFIGURE, "vouch for ops that fail their check")
        forced = [op for op, _ in repair.unsigned(journal)]
        if apply and forced:
            repair.vouch(journal)
    verified = inbound.recheck(journal, key) if key and apply else 0
    return outbound.resign(journal, key, apply=apply) if key else 0, forced, verified


def skip_gaps(ctx: Context, *, apply: bool) -> list[str]:
    if not apply or not log.gaps(ctx.db):
        return sorted(log.gaps(ctx.db))
    gate.require(ctx.actor, Act.CONFIGURE, "give up on missing ops")
    journal = ctx.journal()
    with journal.transaction():
        return erase.skip_gaps(journal)
