"""The sync key, bundles, and the health of the log."""

from pathlib import Path

from msgspec import Struct

from lore import identity
from lore.errors import BadFile, Damaged, InvalidValue, WrongKey
from lore.model import gate
from lore.model.gate import Act
from lore.model.ops import Op
from lore.model.text import counted
from lore.service import exclusions, indexing
from lore.service.context import Context
from lore.store import log, remotes
from lore.sync import inbound, outbound, repair
from lore.sync.choice import Choice, choose
from lore.sync.holdings import LOST_KEY, Holdings, name_ops
from lore.sync.keyring import VARIABLE
from lore.wire import bundle, keys
from lore.writer import erase


class KeyChange(Struct, frozen=True):
    kid: str
    key: str = ""  # only when it was just made
    verified: int = 0  # staged ops that the key proves


def choice(ctx: Context) -> Choice:
    only = ctx.settings["sync_projects"]
    excluded = exclusions.ids(ctx, ctx.settings["sync_exclude_projects"])
    if excluded:
        excluded |= exclusions.untold(ctx)
    # As they are written too: memory may be stored under that spelling.
    return choose(
        ctx.db, ctx.settings["sync_classes"], [*project_ids(only), *filter(identity.is_whole_id, only)], excluded
    )


def holdings(ctx: Context, key: keys.SyncKey | None = None) -> Holdings:
    """By default under the present key. The choice is read afresh, since a run can outlast a change to it."""

    def latest() -> Choice:
        ctx.reload_settings()
        return choice(ctx)

    journal = ctx.journal()
    exclusions.note_plain_folders(ctx)
    return Holdings(journal, key or ctx.keyring.require(), latest)


def project_ids(names: list[str]) -> list[str]:
    return [identity.project_id(name) for name in names]


def init(ctx: Context) -> KeyChange:
    """Make a sync key, unless there is one."""
    gate.require(ctx.actor, Act.CONFIGURE, "set up sync")
    if key := ctx.keyring.current():
        return KeyChange(key.kid.hex())
    if ctx.keyring.overridden:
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
    ctx.keyring.save(text.strip())
    remotes.end_back_off(ctx.db)
    return KeyChange(key.kid.hex(), verified=inbound.recheck(ctx.journal(create=False), key))


def needs_key(ctx: Context, path: Path, *, replacing: bool = False) -> bool:
    """Whether to ask for this bundle's key. With `replacing`, also when the machine has another."""
    ring = ctx.keyring
    if ring.overridden or not path.is_file() or (kid := inbound.sealed_under(path)) is None:
        return False
    return not ring.text() or (replacing and ring.require().kid != kid and not ring.retired(kid))


def export(ctx: Context, path: Path, *, plain: bool = False) -> outbound.Exported:
    key = ctx.keyring.current() if plain else ctx.keyring.require()
    if not path.parent.is_dir():
        raise BadFile(f"There is no folder {path.parent}.", hint="Make it first, or name another.")
    if path.exists() and not _is_bundle(path):
        raise BadFile(f"{path} exists and is not a bundle.", hint="Name a new file.")
    journal = ctx.journal(create=False)
    if journal.key_is_lost():
        raise Damaged("The log cannot be checked, so nothing was exported.", hint=LOST_KEY)
    report = outbound.export(journal, path, key, choice(ctx).in_bundles(), readable=plain)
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
    journal, ring = ctx.journal(), ctx.keyring
    key = ring.current()
    verified = inbound.recheck(journal, key) if key else 0
    imported = inbound.import_file(journal, path, ring, choice(ctx).in_bundles())
    indexing.around_sync(ctx)
    return imported, verified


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
    key = ctx.keyring.current() if force else ctx.keyring.require()
    forced = []
    if force:
        gate.require(ctx.actor, Act.CONFIGURE, "vouch for ops that fail their check")
        forced = [op for op, _ in repair.unsigned(journal)]
        if apply and forced:
            repair.vouch(journal)
    verified = inbound.recheck(journal, key) if key and apply else 0
    unnamed = name_ops(journal, key, apply=apply)[0] if key else 0
    return unnamed, forced, verified


def skip_gaps(ctx: Context, *, apply: bool) -> list[str]:
    if not apply or not log.gaps(ctx.db):
        return sorted(log.gaps(ctx.db))
    gate.require(ctx.actor, Act.CONFIGURE, "give up on missing ops")
    journal = ctx.journal()
    with journal.transaction():
        return erase.skip_gaps(journal)
