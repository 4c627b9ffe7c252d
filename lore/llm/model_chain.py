"""Trying models in turn, each with a few retries, within a budget of calls."""

import itertools
import time
from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from lore.base import backoff
from lore.errors import BudgetSpent
from lore.llm import questions
from lore.llm.questions import OUTAGES, Provider, ProviderFailure, Question

T = TypeVar("T")
_TRIES = {"busy": 3, "malformed": 2}
_LONGEST_WAIT = 10  # seconds; what has to wait longer waits for a later run


class CallBudget(Protocol):
    def spend(self) -> None:
        """Count one call, before it is made. Raises BudgetSpent."""

    def refund(self) -> None:
        """Take back the last call, which was never sent."""


class ModelChain:
    """The models to ask, in order. Each stands in for those before it."""

    def __init__(
        self, providers: Mapping[str, Provider], budget: CallBudget, pause: Callable[[float], None] = time.sleep
    ) -> None:
        self._providers = providers
        self._budget = budget
        self._pause = pause

    def ask(self, question: Question, form: type[T]) -> tuple[T, str]:
        """Return the first usable answer, and the name of the model that gave it."""
        failures: dict[str, ProviderFailure] = {}  # each model's last
        for name, provider in self._providers.items():
            for tries in itertools.count(1):
                try:
                    self._budget.spend()
                    return questions.parse_answer(provider.ask(question), form), name
                except BudgetSpent:
                    if failures:
                        raise _combined(failures) from None
                    raise
                except ProviderFailure as failure:
                    failures[name] = failure
                    if not failure.sent:
                        self._budget.refund()
                if not self._wait_for_retry(failures[name], tries):
                    break
        raise _combined(failures)

    def _wait_for_retry(self, failure: ProviderFailure, tries: int) -> bool:
        """Return whether another try is worth it, and if so only when its time has come."""
        if tries >= _TRIES.get(failure.kind, 1) or failure.wait > _LONGEST_WAIT or not failure.sent:
            return False
        if failure.kind == "busy":
            self._pause(failure.wait or backoff.delay(tries, base=0.3, jitter=1 / 3))
        return True


def _combined(failures: dict[str, ProviderFailure]) -> ProviderFailure:
    """Return one failure for those of all the models.

    If any model was reached and found fault with the question, that is what a later try has to change.
    """
    about_question = [failure for failure in failures.values() if failure.kind not in OUTAGES]
    decisive = about_question[0] if about_question else next(iter(failures.values()))
    message = " ".join(f"{name}: {failure.message}" for name, failure in failures.items())
    wait = min(failure.wait for failure in failures.values())
    return ProviderFailure(decisive.kind, message, hint=decisive.hint, wait=wait)
