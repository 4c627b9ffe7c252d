"""A parsed command: the programs that it runs, and which of them are known to have passed at each point. Light."""

from __future__ import annotations

from lore.guards.match_command import CommandPattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from lore.guards.rules_in_force import RuleGuard

UNKNOWN = "\uffff"  # stands in a word for what only running the command would tell, such as a variable's value
NO_PROOF = 0
_NEVER = -1


class Step:
    """One program with its arguments, or none if there are only redirections."""

    def __init__(self, words: list[str], folder: str, given: int, stdin: str = "") -> None:
        self.words = words
        self.spelled_words = [word.replace(f"{UNKNOWN}$", "$") for word in words]  # as a pattern would have them
        self.folder = folder  # absolute, or it begins with UNKNOWN
        self.given = given  # the proof that holds whenever it runs
        self.stdin = stdin  # as far as the command spells it out
        self.reads_pipe = False
        self.writes: list[tuple[str, str, bool]] = []  # by redirection: the path, the text and whether it is appended


class Script:
    """The steps of a command, in the order in which they would start.

    A proof is a set of steps that have exited with 0. It is kept as a number, so that a long chain stays cheap.
    """

    def __init__(self, *, is_parsed: bool = True) -> None:
        self.is_parsed = is_parsed
        self.steps: list[Step] = []
        self.success = NO_PROOF  # the proof that holds if the whole command exits with 0
        self._proofs = [(_NEVER, NO_PROOF, NO_PROOF)]  # each a step, and two earlier proofs

    def add(self, step: Step) -> int:
        """Add a step, and return the proof that holds if it passes."""
        self.steps.append(step)
        self._proofs.append((len(self.steps) - 1, step.given, NO_PROOF))
        return len(self._proofs) - 1

    def both(self, first: int, second: int) -> int:
        """Return the proof that holds if these two do."""
        self._proofs.append((_NEVER, first, second))
        return len(self._proofs) - 1

    def positions_of(self, pattern: str) -> set[int]:
        """Return the positions of the steps that match a command's pattern."""
        wanted = CommandPattern(pattern)
        return {position for position, step in enumerate(self.steps) if wanted.matches(step.spelled_words)}

    def time_of_edit(self, position: int) -> int:
        """Return the step with which a step's edit is made. What a pipe's end saves is part of what feeds it."""
        step = self.steps[position]
        if step.reads_pipe and (step.writes or step.words[:1] == ["tee"]):
            return max(position - 1, 0)
        return position

    def proves(self, pattern: str, editing_steps: Collection[int]) -> bool:
        """Return whether exit status 0 means that a matching step passed, and that no later step edited a file."""
        return self._latest_passes(pattern)[self.success] >= max(editing_steps, default=0)

    def runs_too_early(self, guard: RuleGuard, editing_steps: Collection[int], *, has_passed: bool) -> bool:
        """Return whether the guard's `before` command can run without the required one having passed since an edit."""
        # The required command may match both, as `terraform plan` does `terraform`, and has to be able to run.
        guarded = self.positions_of(guard.before) - self.positions_of(guard.pattern)
        latest_passes = self._latest_passes(guard.pattern)
        last_edit = 0
        for position, step in enumerate(self.steps):
            if position in guarded and not has_passed and latest_passes[step.given] < last_edit:
                return True
            if position in editing_steps:
                has_passed = False
                last_edit = position
        return False

    def _latest_passes(self, pattern: str) -> list[int]:
        """Return for each proof the position of its last step that matches."""
        wanted = CommandPattern(pattern)
        matching = {position for position, step in enumerate(self.steps) if wanted.is_run_by(step.spelled_words)}
        latest = [_NEVER]
        for position, first, second in self._proofs[1:]:
            own = position if position in matching else _NEVER
            latest.append(max(own, latest[first], latest[second]))
        return latest
