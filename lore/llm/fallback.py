"""Trying models in turn, each a few times, within a budget."""

import time
from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from lore.base import backoff
from lore.errors import BudgetSpent
from lore.llm import questions
from lore.llm.questions import OUTAGES, Failure, Provider, Question

T = TypeVar("T")
_TRIES = {"busy": 3, "malformed": 2}
_LONGEST_WAIT = 10  # seconds; what has to wait longer waits for a later run


class Budget(Protocol):
    def spend(self) -> None:
        """One call, before it is made. Raises BudgetSpent."""

    def refund(self) -> None: ...


class Roster:
    def __init__(
        self, providers: Mapping[str, Provider], budget: Budget, pause: Callable[[float], None] = time.sleep
    ) -> None:
        self._providers = providers
        self._budget = budget
        self._pause = pause

    def ask(self, question: Question, form: type[T]) -> tuple[T, str]:
        """The first usable answer, and who gave it."""
        failures: list[tuple[str, Failure]] = []
        for name, provider in self._providers.items():
            tries, failure = 0, None
            while failure is None or self._waits(failure, tries):
                try:
                    self._budget.spend()
                    return questions.read(provider.ask(question), form), name
                except BudgetSpent:
                    if failure or failures:
                        raise _joined([*failures, (name, failure)] if failure else failures) from None
                    raise
                except Failure as error:
                    tries, failure = tries + 1, error
                    if not error.sent:
                        self._budget.refund()
            failures.append((name, failure))
        raise _joined(failures)

    def _waits(self, failure: Failure, tries: int) -> bool:
        """Whether another try is worth it. If so, its time has come."""
        if tries >= _TRIES.get(failure.trouble, 1) or failure.wait > _LONGEST_WAIT or not failure.sent:
            return False
        if failure.trouble == "busy":
            self._pause(failure.wait or backoff.delay(tries, base=0.3, jitter=1 / 3))
        return True


def _joined(failures: list[tuple[str, Failure]]) -> Failure:
    """If any model was reached and found fault with the question, that is what a later try has to change."""
    telling = next((each for _, each in failures if each.trouble not in OUTAGES), failures[0][1])
    message = " ".join(f"{name}: {each.message}" for name, each in failures)
    return Failure(telling.trouble, message, hint=telling.hint, wait=min(each.wait for _, each in failures))
