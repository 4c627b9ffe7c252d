"""What a person is shown before an experiment runs."""

from collections.abc import Iterator

from lore.base.text import pluralize
from lore.experiments.evaluate_skill import Experiment


def experiment_lines(experiment: Experiment) -> Iterator[str]:
    """Show every command that the suite will run."""
    suite = experiment.suite
    yield f"{suite.path}: {pluralize(len(suite.config.case), 'case')}, each run twice"
    yield from _command_lines("runner", experiment.runner)
    for case in suite.config.case:
        yield from _command_lines(f"{case.name}, setup", case.setup)
        yield from _command_lines(f"{case.name}, check", case.check)
    yield "This is not sandboxed: the runner follows an unapproved text with your rights, files, logins and network."


def _command_lines(label: str, command: str) -> list[str]:
    return [f"  {label}: {line}".expandtabs(4) for line in command.splitlines()]
