"""Every error that a user can meet. Each has a stable code and a next step; docs/errors.md lists them."""


class LoreError(Exception):
    code = "internal"
    hint = "Run `lore doctor`. If it finds nothing, please report this as a bug."

    def __init__(self, message: str, *, hint: str = "", **details: object) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint or self.hint
        self.details = details

    def __str__(self) -> str:
        return f"{self.message} {self.hint}"


class Usage(LoreError):
    code = "usage"
    hint = "Correct the request. docs/api.md describes each one."


class EmptyText(LoreError):
    code = "empty_text"
    hint = "Give the text as an argument, in quotes."


class TooLarge(LoreError):
    code = "too_large"
    hint = "Shorten it, or split it into several."


class InvalidName(LoreError):
    code = "invalid_name"


class InvalidValue(LoreError):
    code = "invalid_value"


class CapExceeded(LoreError):
    code = "cap_exceeded"


class MatchNotFound(LoreError):
    code = "match_not_found"
    hint = "`lore memory show --all` lists the facts with their ids."


class MatchAmbiguous(LoreError):
    code = "match_ambiguous"
    hint = "Name one of them by its id."


class Stale(LoreError):
    code = "stale"


class PersonRequired(LoreError):
    code = "person_required"


class Forbidden(LoreError):
    code = "forbidden"
    hint = "`lore token list` shows what each token may do, and `lore token create` makes another."


class NoKey(LoreError):
    code = "no_key"
    hint = "On the first machine run `lore sync init`; on the others, `lore sync join` with a code or an address."


class WrongKey(LoreError):
    code = "wrong_key"
    hint = (
        "A key is one person's, so never take a teammate's. If the bundle is from a machine of your own, print the key "
        "there with `lore config get sync_hmac_key`, and run `lore sync join` with the bundle here."
    )


class NoRemote(LoreError):
    code = "no_remote"
    hint = (
        "On the first machine run `lore sync init REMOTE`; on the others, `lore sync join`. "
        "A remote is a hub's URL, ssh://HOST, a shared folder or git+URL."
    )


class Unauthorized(LoreError):
    code = "unauthorized"
    hint = (
        "Run `lore sync invite` on a machine that syncs and `lore sync join` here, or `lore sync login` with a token."
    )


class Unreachable(LoreError):
    code = "unreachable"
    hint = "Nothing is lost. Check the address and the network; the next sync carries on."


class RateLimited(LoreError):
    code = "rate_limited"
    hint = "Nothing is lost, and the next sync carries on. The hub's operator can raise `--rate`."


class QuotaExceeded(LoreError):
    code = "quota_exceeded"
    hint = "What is unsent stays here. The hub's operator can raise the limit with `lore-hub account quota`."


class Damaged(LoreError):
    code = "damaged"
    hint = "Run `lore doctor`, which rebuilds a damaged store."


class NewerFormat(LoreError):
    code = "newer_format"
    hint = "Upgrade lore on this machine. Nothing was changed."


class Locked(LoreError):
    code = "locked"
    hint = "Another program holds the store. Let it finish, then try again."


class Unwritable(LoreError):
    code = "unwritable"
    hint = "Check the folder's owner, its permissions and the free space, or point LORE_ROOT at another one."


class Sandboxed(LoreError):
    code = "sandboxed"
    hint = "Use lore's MCP tools, such as `lore_remember` and `lore_observe`, which run outside the sandbox."


class BadFile(LoreError):
    code = "bad_file"
    hint = "Check the path and its permissions, then try again."


class InvalidSkill(LoreError):
    code = "invalid_skill"
    hint = "A skill begins with `---`, a line `name: …`, a line `description: …` and `---`. Its steps follow."


class InvalidSuite(LoreError):
    code = "invalid_suite"
    hint = "Correct the suite. `lore trace suite FOLDER` writes one to start from."


class MissingExtra(LoreError):
    code = "missing_extra"


class NoAgent(LoreError):
    code = "no_agent"
    hint = "Install one and run `lore setup` again, or name it: `lore setup claude`, `lore setup codex`."


class AgentFailed(LoreError):
    code = "agent_failed"


class ModelFailed(LoreError):
    code = "model_failed"
    hint = "Nothing is lost; it is tried again later. `lore review --log` has the details."


class BudgetSpent(LoreError):
    code = "budget_spent"
    hint = "The rest waits for tomorrow, or for a higher model_calls_per_day."
