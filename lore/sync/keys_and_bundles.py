"""The sync key, bundles, and the health of the log."""

from pathlib import Path

from msgspec import Struct

from lore.base.text import counted
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.model.ops import Op
from lore.core.store import log
from lore.core.what_syncs import Choice
from lore.core.write import erase
from lore.errors import BadFile, Damaged, InvalidValue, WrongKey
from lore.history import excluded_projects
from lore.history.excluded_projects import choice
from lore.history.indexing import update_index
from lore.sync import bundle_export, bundle_import, remote_state, verify_log
from lore.sync.keyring import VARIABLE, Keyring
from lore.sync.local_envelopes import LOST_KEY, Holdings, name_ops
from lore.wire import bundle, keys


class KeyChange(Struct, frozen=True):
    kid: str
    key: str = ""  # only when it was just made
    verified: int = 0  # staged ops that the key proves


def holdings(ctx: Context, key: keys.SyncKey | None = None) -> Holdings:
    """By default under the present key. The choice is read afresh, since a run can outlast a change to it."""

    def latest() -> Choice:
        ctx.reload_settings()
        return choice(ctx)

    journal = ctx.store.journal()
    excluded_projects.note_plain_folders(ctx)
    return Holdings(journal, key or Keyring.of(ctx).require(), latest)


def init(ctx: Context) -> KeyChange:
    """Make a sync key, unless there is one."""
    gate.require(ctx.actor, Act.CONFIGURE, "set up sync")
    if key := Keyring.of(ctx).current():
        return KeyChange(key.kid.hex())
    if Keyring.of(ctx).overridden:
        raise InvalidValue(f"{VARIABLE} is set but empty, which turns sync off.", hint="Unset it, then try again.")
    text = keys.generate()
    return KeyChange(set_key(ctx, text).kid, text)


def set_key(ctx: Context, text: str, *, for_bundle: Path | None = None) -> KeyChange:
    gate.require(ctx.actor, Act.CONFIGURE, "change the sync key")
    if len(text.strip().splitlines()) > 1:
        raise InvalidValue("A sync key is one line.", hint="Give only the key.")
    key = keys.SyncKey(text)
    if for_bundle and (kid := bundle_import.sealed_under(for_bundle)) and kid != key.kid:
        raise WrongKey(f"That is key {key.kid.hex()}, but the bundle is sealed under {kid.hex()}. It was not saved.")
    Keyring.of(ctx).save(text.strip())
    remote_state.end_back_off(ctx.store.db())
    return KeyChange(key.kid.hex(), verified=bundle_import.recheck(ctx.store.journal(create=False), key))


def needs_key(ctx: Context, path: Path, *, replacing: bool = False) -> bool:
    """Whether to ask for this bundle's key. With `replacing`, also when the machine has another."""
    ring = Keyring.of(ctx)
    if ring.overridden or not path.is_file() or (kid := bundle_import.sealed_under(path)) is None:
        return False
    return not ring.text() or (replacing and ring.require().kid != kid and not ring.retired(kid))


def export(ctx: Context, path: Path, *, plain: bool = False) -> bundle_export.Exported:
    key = Keyring.of(ctx).current() if plain else Keyring.of(ctx).require()
    if not path.parent.is_dir():
        raise BadFile(f"There is no folder {path.parent}.", hint="Make it first, or name another.")
    if path.exists() and not _is_bundle(path):
        raise BadFile(f"{path} exists and is not a bundle.", hint="Name a new file.")
    journal = ctx.store.journal(create=False)
    if journal.key_is_lost():
        raise Damaged("The log cannot be checked, so nothing was exported.", hint=LOST_KEY)
    report = bundle_export.export(journal, path, key, choice(ctx).in_bundles(), readable=plain)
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


def import_bundle(ctx: Context, path: Path) -> tuple[bundle_import.Imported, int]:
    """Also returns how many staged ops turned out to verify under the present key."""
    path.stat()  # a wrong path should not leave an empty store behind
    journal, ring = ctx.store.journal(), Keyring.of(ctx)
    key = ring.current()
    verified = bundle_import.recheck(journal, key) if key else 0
    imported = bundle_import.import_file(journal, path, ring, choice(ctx).in_bundles())
    update_index.around_sync(ctx)
    return imported, verified


def verify(ctx: Context, *, apply: bool = False) -> verify_log.Findings:
    """Raises if something is wrong and was not mended."""
    findings = verify_log.verify(ctx.store.journal(create=False))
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
    verify_log.mend(ctx.store.journal())
    return findings


def resign(ctx: Context, *, apply: bool, force: bool) -> tuple[int, list[Op], int]:
    """How many ops have no seal under the sync key, the ops that `force` vouches for, and the staged ops proven."""
    journal = ctx.store.journal(create=False)
    key = Keyring.of(ctx).current() if force else Keyring.of(ctx).require()
    forced = []
    if force:
        gate.require(ctx.actor, Act.CONFIGURE, "vouch for ops that fail their check")
        forced = [op for op, _ in verify_log.unsigned(journal)]
        if apply and forced:
            verify_log.vouch(journal)
    verified = bundle_import.recheck(journal, key) if key and apply else 0
    unnamed = name_ops(journal, key, apply=apply)[0] if key else 0
    return unnamed, forced, verified


def skip_gaps(ctx: Context, *, apply: bool) -> list[str]:
    if not apply or not log.gaps(ctx.store.db()):
        return sorted(log.gaps(ctx.store.db()))
    gate.require(ctx.actor, Act.CONFIGURE, "give up on missing ops")
    journal = ctx.store.journal()
    with journal.transaction():
        return erase.skip_gaps(journal)
