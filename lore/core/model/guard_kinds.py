"""The kinds of guard, as ops, flags and JSON name them. Light: the hook imports it."""

DENY_COMMAND = "deny-command"
DENY_EDIT = "deny-edit"
DENY_TEXT = "deny-text"
REQUIRE = "require"
KINDS = (DENY_COMMAND, DENY_EDIT, DENY_TEXT, REQUIRE)

FINISH = "finish"  # as a `before`: the end of a turn that edited files
