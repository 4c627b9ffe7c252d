"""The JSON shape of a sync run. The manual's reference is made from these classes."""

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict

from lore.base.secrets.scrub import scrub
from lore.sync.sync_remotes import SyncOutcome


class RemoteRunJson(Struct, kw_only=True):
    """What a sync did with one remote. Its `error` is a code.

    It counts the envelopes that were `deleted`, `lost` by the remote, `held_back` from it, `withheld` by it, `excluded`
    here, `damaged`, or under an `other_key`.
    """

    url: str
    pulled: int
    pushed: int
    deleted: int
    lost: int
    held_back: int
    unverified: int
    unverified_without_room: int
    other_key: int
    excluded: int
    damaged: int
    withheld: int
    error: str | None


def _remote_run_json(outcome: SyncOutcome) -> RemoteRunJson:
    error = outcome.error.code if outcome.error else None
    return RemoteRunJson(url=str(outcome.address), **asdict(outcome.counts), error=error)


class SyncErrorJson(Struct, kw_only=True):
    code: str
    message: str
    hint: str


class SyncRunJson(Struct, kw_only=True):
    """What a sync did. If a remote failed, the exit status is 1 and `error` is the first failure."""

    pulled: int
    pushed: int
    remotes: list[RemoteRunJson]
    error: SyncErrorJson | UnsetType = UNSET


def sync_run_json(outcomes: list[SyncOutcome]) -> SyncRunJson:
    shape = SyncRunJson(
        pulled=sum(outcome.counts.pulled for outcome in outcomes),
        pushed=sum(outcome.counts.pushed for outcome in outcomes),
        remotes=[_remote_run_json(outcome) for outcome in outcomes],
    )
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if errors:
        first = errors[0]
        shape.error = SyncErrorJson(code=first.code, message=scrub(first.message), hint=first.hint)
    return shape
