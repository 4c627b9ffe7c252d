"""What a check of `lore doctor` reports."""

from typing import Literal, NamedTuple

MAX_LISTED = 10  # of one kind of trouble
CheckStatus = Literal["ok", "warning", "failed"]


class DoctorCheck(NamedTuple):
    name: str  # of the part that was checked
    status: CheckStatus
    detail: str


def ok(name: str, detail: str) -> DoctorCheck:
    return DoctorCheck(name, "ok", detail)


def warning(name: str, detail: str) -> DoctorCheck:
    return DoctorCheck(name, "warning", detail)


def failed(name: str, detail: str) -> DoctorCheck:
    return DoctorCheck(name, "failed", detail)
