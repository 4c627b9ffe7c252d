// Part of lore. `lore setup` writes this file, and `lore teardown` removes it.
import { execFile } from "node:child_process";

const HOOK = [];

export const Lore = async ({ client, directory }) => {
  const memories = new Map(); // a promise of its text, for each conversation

  const call = (hook_event_name, session_id) =>
    new Promise((resolve, reject) => {
      const options = { timeout: 20_000, maxBuffer: 1 << 26 };
      const child = execFile(HOOK[0], HOOK.slice(1), options, (error, out) => (error ? reject(error) : resolve(out)));
      child.stdin.on("error", reject);
      child.stdin.end(JSON.stringify({ hook_event_name, session_id, cwd: directory }));
    })
      .then((out) => JSON.parse(out || "{}"))
      .catch(() => ({ systemMessage: "lore: memory could not load. Run `lore doctor`." }));

  const load = async (session, before) => {
    const { hookSpecificOutput, systemMessage } = await call(before ? "UserPromptSubmit" : "SessionStart", session);
    if (systemMessage) client.tui.showToast({ body: { message: systemMessage, variant: "info" } }).catch(() => {});
    return hookSpecificOutput?.additionalContext ?? before;
  };
  const refresh = (session) => memories.set(session, load(session, memories.get(session)));

  return {
    "chat.message": async ({ sessionID }) => void refresh(sessionID),
    // The system prompt is not stored, and outlasts a compaction.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (sessionID && !memories.has(sessionID)) refresh(sessionID);
      const text = await memories.get(sessionID);
      if (text) system.push(text);
    },
    dispose: async () => void (await Promise.all([...memories.keys()].map((session) => call("SessionEnd", session)))),
  };
};
