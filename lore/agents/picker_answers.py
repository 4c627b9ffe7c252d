"""Reading the answers to a picker: a form in which an agent asks a question and offers options.

Every client's has the same shape.
"""

from collections.abc import Iterable, Iterator

from lore.agents.transcript_reader import Record, inserted_entry, require_string
from lore.core.model.conversations import ThreadEntry


def typed_answer(question: Record, answers: Iterable[object]) -> Iterator[ThreadEntry]:
    """Yield the question and what the person typed in reply. An option that was only picked is the agent's wording."""
    labels = [require_string(option["label"]) for option in question.get("options") or ()]
    typed = [_without_labels(require_string(answer), labels, question) for answer in answers]
    text = "\n".join(dict.fromkeys(filter(None, typed)))
    if text and not question.get("isSecret"):
        yield inserted_entry("assistant", require_string(question["question"]))
        yield inserted_entry("user", text)


def _without_labels(answer: str, labels: list[str], question: Record) -> str:
    """Return an answer without the options that were picked. Where there can be several, they come first."""
    answer = answer.strip()
    while question.get("multiSelect") and answer not in labels:
        picked = [label for label in labels if answer.startswith(f"{label}, ")]
        if not picked:
            break
        answer = answer.removeprefix(f"{max(picked, key=len)}, ")
    if answer in labels:
        return ""
    return answer
