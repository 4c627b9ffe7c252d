"""What a check reports."""

from typing import Literal, NamedTuple

LISTED = 10  # of one kind of trouble
Status = Literal["ok", "warning", "failed"]


class Check(NamedTuple):
    name: str
    status: Status
    detail: str
