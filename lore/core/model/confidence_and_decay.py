"""A belief as it stands, and the arithmetic behind that (docs/beliefs.md). Light: the hook imports it."""

from typing import NamedTuple

TRUST_CLASSES = ("user", "tool", "external", "agent")  # the strongest first
CHECKABLE_TRUST = TRUST_CLASSES[:2]
HALF_LIVES_UNTIL_DORMANT = 3  # after so many it is dormant. The index beliefs_by_fading has this number too.
WITNESSES_FOR_A_FACT = 3
_DAY = 86_400_000
_PRIORS = {"user": 0.8, "tool": 0.7, "external": 0.4, "agent": 0.5}
_DOUBT_LEFT = 0.75  # by each further conversation that bears it out
_CEILING = 0.95
_PRIOR_WEIGHT = 2  # in outcomes
_KINDS = {"rule": 0.5, "hazard": 0.5, "decision": 0.45, "preference": 0.4, "root_cause": 0.4, "regression": 0.35}
_KINDS |= {"environment": 0.3, "reference": 0.25, "fix": 0.2}
_TRUST_ADDS = {"user": 0.25, "tool": 0.1}


class StoredBelief(NamedTuple):
    """A row of the state, with this machine's last use of it."""

    number: int
    key: str
    scope: str
    op: str
    text: str
    kind: str
    topic: str
    stated: bool
    valid_from: int
    valid_until: int
    successor: str
    status: str
    trust: str
    witnesses: int  # conversations in which the person or a local tool bore it out
    confirmed: int  # outcomes that count for it
    refuted: int  # and against it
    expected: float  # its confidence before any outcome
    confidence: float
    importance: float
    said: int  # the time of its latest evidence
    touched: int  # when it was last written, borne out or used
    half_life: int

    def freshness(self, now: int) -> float:
        # Another machine's clock may run ahead of ours.
        return float(0.5 ** (max(now - self.touched, 0) / self.half_life))

    def state(self, now: int) -> str:
        """Its status, or `expired`, `upcoming` or `dormant`, which depend on the time and are never written."""
        if self.status != "active":
            return self.status
        if 0 < self.valid_until <= now:
            return "expired"
        if now < self.valid_from:
            return "upcoming"
        return (
            "dormant"
            if now - max(self.touched, self.valid_from) >= HALF_LIVES_UNTIL_DORMANT * self.half_life
            else "active"
        )

    @property
    def is_confirmed(self) -> bool:
        return self.confirmed > self.refuted

    @property
    def authority(self) -> tuple[bool, int]:
        """A belief can take the place of another only if it has at least as much."""
        return self.stated, -TRUST_CLASSES.index(self.trust)


def expected_confidence(trust: str, prior: float | None, witnesses: int) -> float:
    start = _PRIORS[trust] if prior is None else prior if trust == "user" else min(prior, _PRIORS[trust])
    return round(max(start, min(1 - (1 - start) * _DOUBT_LEFT ** max(witnesses - 1, 0), _CEILING)), 4)


def confidence(expected: float, confirmed: int, refuted: int) -> float:
    return round((_PRIOR_WEIGHT * expected + confirmed) / (_PRIOR_WEIGHT + confirmed + refuted), 4)


def importance(kind: str, trust: str, witnesses: int, confirmed: int, *, names_something: bool) -> float:
    support = 0.05 * min(max(witnesses - 1, 0) + confirmed, 4)
    return round(_KINDS.get(kind, 0.15) + _TRUST_ADDS.get(trust, 0) + support + 0.05 * names_something, 2)


def half_life(importance: float) -> int:
    """From two weeks to a year."""
    return int((14 + 351 * importance**3) * _DAY)
