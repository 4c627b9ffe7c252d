// Part of lore. `lore setup` writes this file, and `lore teardown` removes it.
import { execFile } from "node:child_process";

const HOOK = [];
const TOOLS = { PreToolUse: /^$/, PostToolUse: /^$/ };

// Gives lore-hook an event. Resolves to its answer, and rejects if it cannot run.
const runHook = (event, variables) =>
  new Promise((resolve, reject) => {
    const options = { timeout: 20_000, maxBuffer: 1 << 26, windowsHide: true, env: { ...process.env, ...variables } };
    const child = execFile(HOOK[0], HOOK.slice(1), options, (error, out) => (error ? reject(error) : resolve(out)));
    child.stdin.on("error", reject);
    child.stdin.end(JSON.stringify(event));
  }).then((out) => JSON.parse(out || "{}"));

// Resolves to memory's text and a line for the person. `before` is the last such result, or nothing at a start.
const loadMemory = async (fields, before) => {
  const hook_event_name = before ? "UserPromptSubmit" : "SessionStart";
  const { hookSpecificOutput, systemMessage } = await runHook({ hook_event_name, ...fields }).catch(() => ({
    systemMessage: "lore: memory could not load. Run `lore doctor`.",
  }));
  return { text: hookSpecificOutput?.additionalContext ?? before?.text, notice: systemMessage };
};
