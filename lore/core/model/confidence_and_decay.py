"""A stored belief, and how its confidence, importance and decay are computed (docs/learning-reference.md).

Light: the hook imports it.
"""

from typing import NamedTuple

TRUST_CLASSES = ("user", "tool", "external", "agent")  # the strongest first
CHECKABLE_TRUST = TRUST_CLASSES[:2]
HALF_LIVES_UNTIL_DORMANT = 3  # the index beliefs_by_fading has this number too.
WITNESSES_FOR_A_FACT = 3
_DAY = 86_400_000
_PRIORS = {"user": 0.8, "tool": 0.7, "external": 0.4, "agent": 0.5}
_DOUBT_LEFT = 0.75  # the share of doubt that each further witness leaves
_MAX_EXPECTED = 0.95
_PRIOR_WEIGHT = 2  # in outcomes
_IMPORTANCE_BY_KIND = {
    "rule": 0.5,
    "hazard": 0.5,
    "decision": 0.45,
    "preference": 0.4,
    "root_cause": 0.4,
    "regression": 0.35,
    "environment": 0.3,
    "reference": 0.25,
    "fix": 0.2,
}
_IMPORTANCE_BY_TRUST = {"user": 0.25, "tool": 0.1}


class StoredBelief(NamedTuple):
    """A row of the table `beliefs`, with this machine's last use of it."""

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
        """Return a weight from 1 down to 0, which halves with each half-life without use."""
        # Another machine's clock may run ahead of ours.
        age = max(now - self.touched, 0)
        return float(0.5 ** (age / self.half_life))

    def state(self, now: int) -> str:
        """Return its status, or `expired`, `upcoming` or `dormant`.

        Those three depend on the time, and are never written.
        """
        if self.status != "active":
            return self.status
        if 0 < self.valid_until <= now:
            return "expired"
        if now < self.valid_from:
            return "upcoming"
        unused_for = now - max(self.touched, self.valid_from)
        if unused_for >= HALF_LIVES_UNTIL_DORMANT * self.half_life:
            return "dormant"
        return "active"

    @property
    def is_confirmed(self) -> bool:
        return self.confirmed > self.refuted

    @property
    def authority(self) -> tuple[bool, int]:
        """Its standing. A belief can take the place of another only if it has at least as much."""
        return self.stated, -TRUST_CLASSES.index(self.trust)


def expected_confidence(trust: str, prior: float | None, witnesses: int) -> float:
    """Return a belief's confidence before any outcome. Only the person's prior can exceed the default."""
    if prior is None:
        start = _PRIORS[trust]
    elif trust == "user":
        start = prior
    else:
        start = min(prior, _PRIORS[trust])
    further_witnesses = max(witnesses - 1, 0)
    doubt = (1 - start) * _DOUBT_LEFT**further_witnesses
    return round(max(start, min(1 - doubt, _MAX_EXPECTED)), 4)


def confidence(expected: float, confirmed: int, refuted: int) -> float:
    """Return the share of outcomes that count for a belief, starting from what was expected."""
    return round((_PRIOR_WEIGHT * expected + confirmed) / (_PRIOR_WEIGHT + confirmed + refuted), 4)


def importance(kind: str, trust: str, witnesses: int, confirmed: int, *, names_something: bool) -> float:
    """Return how much a belief matters, from 0 to 1."""
    for_kind = _IMPORTANCE_BY_KIND.get(kind, 0.15)
    for_trust = _IMPORTANCE_BY_TRUST.get(trust, 0)
    further_witnesses = max(witnesses - 1, 0)
    for_support = 0.05 * min(further_witnesses + confirmed, 4)
    return round(for_kind + for_trust + for_support + 0.05 * names_something, 2)


def half_life(importance: float) -> int:
    """Return a belief's half-life in milliseconds: from two weeks to a year."""
    return int((14 + 351 * importance**3) * _DAY)
