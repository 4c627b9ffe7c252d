"""An owner-only file of tokens, each under the one address that it may be sent to."""

import json
import re
from pathlib import Path

from lore.base import files
from lore.errors import Damaged, InvalidValue


class Credentials:
    def __init__(self, path: Path, *, renew_command: str) -> None:
        self._path = path
        self._renew_command = renew_command

    def get(self, url: str) -> str:
        return self._saved().get(url, "")

    def save(self, url: str, token: str) -> None:
        """Save the token for an address. An empty token removes the saved one."""
        before = self._saved()
        after = {address: value for address, value in (before | {url: token}).items() if value}
        if after != before:
            files.write(self._path, [json.dumps(after, indent=1).encode(), b"\n"])

    def _saved(self) -> dict[str, str]:
        try:
            saved = json.loads(files.read_text(self._path) or "{}")
            return {url: validate_token(token, "") for url, token in saved.items()}
        except (ValueError, AttributeError, RecursionError, InvalidValue):
            raise Damaged(
                f"{self._path} is damaged.", hint=f"Delete it, and run `{self._renew_command}` again."
            ) from None


def validate_token(token: str, hint: str) -> str:
    """Return the token without spaces around it. Raises InvalidValue unless it is fit for an HTTP header."""
    if not re.fullmatch(r"[!-~]{1,256}", token.strip()):
        raise InvalidValue("That is not a token.", hint=hint)
    return token.strip()
