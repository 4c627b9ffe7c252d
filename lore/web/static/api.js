// Talking to lore. The token is not in a cookie, which every other server on this host would be sent too.

import { errorText } from "./dom.js";
import { toast } from "./toast.js";

export const session = { project: new URLSearchParams(location.search).get("project") ?? "", reviews: false };

const headers = () => ({ Authorization: `Bearer ${encodeURIComponent(localStorage.token ?? "")}` });

// lore's hints are for the command line. Where the page has its own way on, it names that instead.
const COMMAND_LINE_ADVICE = /`lore |(^| )--[a-z]|as an argument|by its id/;
const PAGE_HINTS = {
  cap_exceeded: "Shorten the text, or remove a fact to make room.",
  empty_text: "Type it first.",
  match_ambiguous: "Choose it from the list.",
  match_not_found: "It may have been changed or removed meanwhile.",
  stale: "Look at it again as it is now.",
};

function withPageHint(error) {
  if (!COMMAND_LINE_ADVICE.test(error.hint)) return error;
  return { ...error, hint: PAGE_HINTS[error.code] ?? `In a terminal: ${error.hint}` };
}

async function call(method, path, params, body) {
  const query = new URLSearchParams({ ...params, ...(session.project && { project: session.project }) });
  let response;
  try {
    response = await fetch(`${path}?${query}`, { method, headers: headers(), body: body && JSON.stringify(body) });
  } catch {
    throw { code: "unreachable", message: "lore does not answer.", hint: "Start it again in a terminal, with `lore serve`." };
  }
  const answer = await response.json().catch(() => {
    throw { code: "unreachable", message: `lore's answer cannot be read (HTTP ${response.status}).`, hint: "Try again." };
  });
  if (!response.ok) throw withPageHint(answer.error);
  return answer;
}

export const get = (path, params) => call("GET", path, params);
export const send = (path, body = {}, method = "POST") => (method === "DELETE" ? call(method, path, body) : call(method, path, {}, body));
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Runs a change, tells how it went, and draws the view again. `work` gives what to say: a text, { text, tone, offer } or nothing. */
export async function act(work) {
  try {
    const said = await work();
    if (said?.text) toast(said.text, said);
    else if (said) toast(said);
  } catch (error) {
    toast(errorText(error), { tone: "bad" });
  }
  refresh();
}

/** Says what came of a write. `done`, such as "Stored", is said only if something changed. */
export function outcome({ status, text }, done) {
  if (status === "unchanged") return `Nothing changed. It is there already: ${text}`;
  if (status === "staged") return `It waits in the review: ${text}`;
  return `${done}: ${text}`;
}

/** Follows the event stream for good. EventSource cannot send a token. */
export async function follow(onState) {
  for (let lost = false; ; lost = true) {
    try {
      const response = await fetch("/v1/events", { headers: headers() });
      if (response.status === 401) return refresh();
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      onState(response.ok);
      for (let chunk; !(chunk = await reader.read()).done; lost = false) {
        if (lost || chunk.value.includes("classes")) refresh();
      }
    } catch {
      // tried again below
    }
    onState(false);
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}
