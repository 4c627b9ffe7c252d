// pi's extension. pi loads it afresh for each conversation.
export default function lore(pi) {
  let memory;
  let step; // a mark of the latest request to the model
  let wasHeld = false; // whether a guard has kept this turn from ending
  const untold = []; // path facts that wait for a result that the model sees

  const about = (ctx) => ({
    session_id: ctx.sessionManager.getSessionId(),
    transcript_path: ctx.sessionManager.getSessionFile(),
    cwd: ctx.cwd,
  });

  const show = (message, ctx) => {
    if (message && ctx.hasUI) ctx.ui.notify(message, "info");
  };

  // A throw would refuse the call, so a hook that fails says nothing.
  const ask = async (hook_event_name, ctx, fields) => {
    try {
      const answer = await runHook({ hook_event_name, ...about(ctx), ...fields });
      show(answer.systemMessage, ctx);
      return answer;
    } catch {
      return {};
    }
  };

  const askAboutTool = async (name, { toolName, toolCallId, input, isError }, ctx) => {
    if (!TOOLS[name].test(toolName)) return {};
    return ask(name, ctx, { tool_name: toolName, tool_use_id: toolCallId, tool_input: input, failed: isError, step });
  };

  pi.on("before_agent_start", async ({ systemPrompt, systemPromptOptions: options }, ctx) => {
    wasHeld = false;
    const instructions = options?.contextFiles?.map((file) => file.content).join("\n");
    memory = await loadMemory({ ...about(ctx), source: "startup", instructions }, memory);
    show(memory.notice, ctx);
    if (!memory.text) return;
    // Once another extension has replaced the whole prompt, sections no longer count.
    if (!options?.sections || options.forceSystemPrompt) return { systemPrompt: `${systemPrompt}\n\n${memory.text}` };
    options.sections.lore = memory.text;
  });

  pi.on("turn_start", () => {
    step = String(Math.random());
  });

  pi.on("tool_call", async (event, ctx) => {
    const { reason } = await askAboutTool("PreToolUse", event, ctx);
    if (reason) return { block: true, reason };
  });

  pi.on("tool_result", async (event, ctx) => {
    const { hookSpecificOutput } = await askAboutTool("PostToolUse", event, ctx);
    if (hookSpecificOutput) untold.push(hookSpecificOutput.additionalContext);
    // Only a script sees the result of a call that it made.
    if (event.parentToolCallId || !untold.length) return;
    const facts = { type: "text", text: untold.splice(0).join("\n") };
    return { content: [...event.content, facts], structuredContent: event.structuredContent };
  });

  pi.on("agent_before_settle", async ({ entries, outcome }, ctx) => {
    const { reason } = await ask("Stop", ctx, { stop_hook_active: wasHeld || outcome === "error" });
    if (!reason) return;
    wasHeld = true;
    const message = { type: "custom_message", customType: "lore", content: reason, display: true };
    return { entries: [...entries, message], continue: true };
  });

  // After either, the history may have lost the path facts that it was told.
  pi.on("session_compact", async (_, ctx) => void (await ask("PostCompact", ctx)));
  pi.on("session_tree", async (_, ctx) => void (await ask("PostCompact", ctx)));

  pi.on("session_shutdown", async ({ reason }, ctx) => {
    if (memory && reason !== "reload") await ask("SessionEnd", ctx);
  });
}
