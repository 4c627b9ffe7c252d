// OpenCode's plugin.
export const Lore = async ({ client, directory }) => {
  const memories = new Map(); // a promise of its memory, for each conversation
  const parents = new Map(); // a promise of its parent's id, if it is a subagent's
  const steps = new Map(); // a mark of its latest request to the model
  const lastPrompts = new Map(); // the agent and the model that each was last asked with
  const mustEnd = new Set(); // the conversations whose turn was held once, or has failed or been interrupted

  const run = (event) => runHook({ cwd: directory, ...event });

  const show = (message) => {
    if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
  };

  const load = async (session_id, before) => {
    const memory = await loadMemory({ cwd: directory, session_id }, await before);
    show(memory.notice);
    return memory;
  };
  const refresh = (session) => memories.set(session, load(session, memories.get(session)));

  const parentOf = (id) => {
    if (!parents.has(id)) {
      const parent = client.session.get({ path: { id } }).then(({ data }) => data.parentID);
      parents.set(id, parent.catch(() => undefined));
    }
    return parents.get(id);
  };

  // As in Claude Code, a subagent's event names the whole conversation, and the subagent beside it.
  const identify = async (session) => {
    const parent = await parentOf(session);
    if (!parent) return { session_id: session };
    return { ...(await identify(parent)), agent_id: session };
  };

  // A throw would refuse the call, so a hook that fails says nothing.
  const ask = async (hook_event_name, session, fields) => {
    try {
      const answer = await run({ hook_event_name, ...(await identify(session)), ...fields });
      show(answer.systemMessage);
      return answer;
    } catch {
      return {};
    }
  };

  const askAboutTool = async (name, { tool, sessionID, callID }, fields) => {
    if (!TOOLS[name].test(tool)) return {};
    return ask(name, sessionID, { tool_name: tool, tool_use_id: callID, step: steps.get(sessionID), ...fields });
  };

  // No hook can hold the end of a turn, so another prompt follows it.
  const endTurn = async (id) => {
    if (await parentOf(id)) return;
    const { reason } = await ask("Stop", id, { stop_hook_active: mustEnd.delete(id) });
    if (!reason) return;
    mustEnd.add(id);
    const { agent, model } = lastPrompts.get(id) ?? {};
    const parts = [{ type: "text", text: reason, synthetic: true }];
    await client.session.promptAsync({ path: { id }, body: { agent, model, parts } });
  };

  return {
    "chat.message": async ({ sessionID, agent, model }) => {
      lastPrompts.set(sessionID, { agent, model });
      refresh(sessionID);
    },
    // The system prompt is not stored, and outlasts a compaction.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      steps.set(sessionID, String(Math.random()));
      if (sessionID && !memories.has(sessionID)) refresh(sessionID);
      const text = (await memories.get(sessionID))?.text;
      if (text) system.push(text);
    },
    "tool.execute.before": async (input, { args }) => {
      const { reason } = await askAboutTool("PreToolUse", input, { tool_input: args });
      if (reason) throw new Error(reason);
    },
    "tool.execute.after": async (input, result) => {
      const fields = { tool_input: input.args, tool_response: { exit: result?.metadata?.exit } };
      const { hookSpecificOutput } = await askAboutTool("PostToolUse", input, fields);
      if (hookSpecificOutput && result) result.output += `\n${hookSpecificOutput.additionalContext}`;
    },
    event: async ({ event }) => {
      const session = event.properties?.sessionID;
      if (event.type === "session.error") mustEnd.add(session);
      if (event.type === "session.compacted") await ask("PostCompact", session);
      if (event.type === "session.idle") await endTurn(session).catch(() => {});
    },
    dispose: async () => {
      const end = (session_id) => run({ hook_event_name: "SessionEnd", session_id });
      await Promise.allSettled([...memories.keys()].map(end));
    },
  };
};
