"""What a check reports."""

from typing import Literal, NamedTuple

MAX_LISTED = 10  # of one kind of trouble
CheckStatus = Literal["ok", "warning", "failed"]


class DoctorCheck(NamedTuple):
    name: str
    status: CheckStatus
    detail: str
