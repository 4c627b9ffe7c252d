"""Turning a remote's refusal into an error.

The remote's own words are never shown: a hub is not trusted to write to a person or an agent.
"""

from lore.errors import (
    Damaged,
    InvalidValue,
    LoreError,
    NoKey,
    QuotaExceeded,
    RateLimited,
    Stale,
    Unauthorized,
    Unreachable,
    WrongKey,
)
from lore.wire import calls


def to_error(call: calls.Call[calls.R], refusal: calls.Refusal) -> LoreError:
    match refusal.code:
        case "unauthorized" if isinstance(call, calls.RedeemCall):
            hint = "Run `lore sync invite` again. A code works once, for ten minutes."
            return Unauthorized("The code is mistyped, used or expired.", hint=hint)
        case "unauthorized":
            return Unauthorized("It refuses this machine's token.", kid=refusal.kid)
        case "wrong_key" if refusal.kid:
            return WrongKey("The remote is pinned to another key.", kid=refusal.kid)
        case "no_key":
            return NoKey("That machine has no sync key.", hint="Pair with it by `lore sync join` and its address.")
        case "quota_exceeded":
            return QuotaExceeded("The account is at its limit of bytes, tokens or invitations.")
        case "rate_limited":
            return RateLimited("It asks for fewer requests.")
        case "stale":
            return Stale("It changed while it was being re-pinned.", hint="Run `lore sync rotate --repin --apply`.")
        case "invalid_value" | "invalid_name":
            return InvalidValue(f"It has no call '{call.verb()}'.", hint="That needs a hub, and a current one.")
        case "damaged":
            return Damaged("It reports damage, in the request or in its own store.", hint="Sync again, or check it.")
        case code:
            hint = "Nothing is lost. See the hub's log, or run `lore doctor` on that machine."
            return Unreachable(f"It reports the error `{code}`.", hint=hint)
