"""What a person is shown before an experiment runs."""

from collections.abc import Iterator

from lore.base.text import counted
from lore.experiments.evaluate import Experiment


def experiment_lines(experiment: Experiment) -> Iterator[str]:
    """Every command that the suite will run."""
    suite = experiment.suite
    yield f"{suite.path}: {counted(len(suite.plan.case), 'case')}, each run twice"
    steps = [(f"{each.name}, {step}", getattr(each, step)) for each in suite.plan.case for step in ("setup", "check")]
    for label, command in (("runner", experiment.runner), *steps):
        yield from (f"  {label}: {line}".expandtabs(4) for line in command.splitlines())
    yield "This is not sandboxed: the runner follows an unapproved text with your rights, files, logins and network."
