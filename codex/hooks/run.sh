#!/bin/sh
# Runs lore-hook, which comes with the lore program, or says once per session how to get it.
PATH="$PATH:$HOME/.local/bin"
command -v lore-hook >/dev/null 2>&1 && exec lore-hook --plugin "$@"

case "$*" in *--part\ 1) ;; *--part*) exit 0 ;; esac
if grep -q '"hook_event_name" *: *"SessionStart"'; then
    echo '{"systemMessage":"lore: the plugin needs the lore program, which is not installed. Clone the repository that this plugin came from, and run ./task install in it."}'
fi
exit 0
