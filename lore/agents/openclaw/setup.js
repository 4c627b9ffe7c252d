// OpenClaw's plugin. Other people can write to OpenClaw, so memory goes only to a run that is the owner's alone.
const LORE_TOOLS = "lore__";
const OWN_SESSION = /^agent:[^:]+:(main$|explicit:|dashboard:|tui-)/;
const DIRECT_SESSION = /^agent:[^:]+:([^:]+:){0,2}direct:/;
const NOT_THE_OWNER = "lore's memory is only for the owner, in a private conversation.";
const GUARDED = "A rule of the owner's does not allow this.";
const MAX_RUNS = 1000;

// OpenClaw may load a plugin several times in one process, and call each copy for a part of one run.
const { runs, memories } = (globalThis[Symbol.for("lore.openclaw")] ??= { runs: new Map(), memories: new Map() });

const remember = (map, key, value) => {
  map.delete(key);
  map.set(key, value);
  if (map.size > MAX_RUNS) map.delete(map.keys().next().value);
};

// Whether the owner began this run, and nobody else reads the answer. What is not known counts as no.
const isPrivate = (ctx, config) => {
  const { trigger, inputProvenance, sessionKey = "", senderId, chatId } = ctx;
  if (trigger !== "user" || (inputProvenance && inputProvenance.kind !== "external_user")) return false;
  const channel = ctx.channel ?? ctx.messageProvider;
  if (!channel || channel === "webchat") return OWN_SESSION.test(sessionKey);
  if (!senderId || !config?.commands?.ownerAllowFrom?.includes(`${channel}:${senderId}`)) return false;
  // A group can be routed to the main session too.
  return DIRECT_SESSION.test(sessionKey) || (OWN_SESSION.test(sessionKey) && chatId === senderId);
};

function register(api) {
  const runOf = (ctx) => runs.get(ctx.runId) ?? { isPrivate: false };

  // A throw would refuse the call, so a hook that fails says nothing. With LORE_SKIP, it only enforces guards.
  const ask = (hook_event_name, ctx, fields) => {
    const { cwd, step, isPrivate } = runOf(ctx);
    const event = { hook_event_name, session_id: ctx.sessionId, cwd, step, ...fields };
    return runHook(event, isPrivate ? {} : { LORE_SKIP: "1" }).catch(() => ({}));
  };

  const askAboutTool = async (name, { toolName, toolCallId }, ctx, fields) => {
    if (!TOOLS[name].test(toolName)) return {};
    return ask(name, ctx, { tool_name: toolName, tool_use_id: toolCallId, ...fields });
  };

  api.on("before_prompt_build", async (_, ctx) => {
    const config = api.runtime?.config?.current?.() ?? api.config;
    const run = { cwd: ctx.workspaceDir, isPrivate: isPrivate(ctx, config) };
    if (ctx.runId) remember(runs, ctx.runId, run);
    if (!run.isPrivate) return;
    const memory = await loadMemory({ session_id: ctx.sessionId, cwd: run.cwd }, memories.get(ctx.sessionId));
    remember(memories, ctx.sessionId, { ...memory, cwd: run.cwd });
    if (memory.notice) api.logger.info(memory.notice);
    if (memory.text) return { appendSystemContext: memory.text };
  });

  api.on("model_call_started", ({ runId }) => {
    runOf({ runId }).step = String(Math.random());
  });

  api.on("before_tool_call", async (event, ctx) => {
    const isOwner = runOf(ctx).isPrivate && ctx.requester?.senderIsOwner !== false;
    if (event.toolName.startsWith(LORE_TOOLS) && !isOwner) return { block: true, blockReason: NOT_THE_OWNER };
    if (event.toolKind === "code_mode_exec") return; // a script, whose own calls come here too
    const { reason } = await askAboutTool("PreToolUse", event, ctx, { tool_input: event.params });
    if (reason) return { block: true, blockReason: isOwner ? reason : GUARDED };
  });

  const afterTool = async (event, ctx) => {
    const { args, result } = event;
    const fields = { tool_input: args, tool_response: { exit: result?.details?.exitCode } };
    const { hookSpecificOutput } = await askAboutTool("PostToolUse", event, ctx, fields);
    if (!hookSpecificOutput) return;
    const facts = { type: "text", text: hookSpecificOutput.additionalContext };
    return { result: { ...result, content: [...result.content, facts] } };
  };
  api.registerAgentToolResultMiddleware(afterTool, { runtimes: ["openclaw"] });

  api.on("after_compaction", async (_, ctx) => {
    const { cwd } = memories.get(ctx.sessionId) ?? {};
    if (cwd) await runHook({ hook_event_name: "PostCompact", session_id: ctx.sessionId, cwd }).catch(() => {});
  });

  api.on("session_end", async ({ sessionId }) => {
    const { cwd } = memories.get(sessionId) ?? {};
    memories.delete(sessionId);
    if (cwd) await runHook({ hook_event_name: "SessionEnd", session_id: sessionId, cwd }).catch(() => {});
  });
}

export default { id: "lore", name: "lore", register };
