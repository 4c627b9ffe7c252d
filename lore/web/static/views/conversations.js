// The timeline, and one conversation.

import { get, send } from "../api.js";
import { dim, empty, finder, h, marked, number, route, title, when } from "../dom.js";

const PAGE = 51;
const PROSE = ["user", "assistant", "summary"];

export async function timeline(params) {
  const { hits: events } = await get("/v1/timeline", { topic: params.query ?? "", all_projects: !!params.everywhere, limit: 30 });
  const event = (each) =>
    h("", dim(h("a", { href: route("conversation", { id: each.session_id, ...(params.query && { around: each.entry }) }) }, when(each.at)), each.engine, each.project), h("p", each.text));
  return [
    title("Timeline", "Conversations, the latest first."),
    finder("timeline", params, "Follow a topic or a file", { everywhere: "All projects" }),
    events.length
      ? h(".card", h(".timeline", events.toReversed().map(event)))
      : empty("No conversation here", "Those of your agents are indexed by themselves. Try all projects, or see `lore index status`."),
  ];
}

export async function conversation({ id, around, quote, offset = 0 }) {
  if (quote) around = (await send("/page/evidence", { session: id, quote })).entry;
  const found = await get(`/v1/conversations/${encodeURIComponent(id)}`, { limit: PAGE, ...(around ? { around } : { offset }) });
  const end = found.offset + found.entries.length;
  const turn = (label, to) => h("a", { href: route("conversation", { id, offset: to }) }, label);
  const pages = () =>
    dim(found.offset > 0 && turn("Earlier", Math.max(found.offset - PAGE, 0)), `${number(found.offset + 1)} to ${number(end)} of ${number(found.total)}`, end < found.total && turn("Later", end));
  const rows = entries(found.entries, around, quote);
  rows.querySelector(".chosen")?.setAttribute("data-sought", "");
  return [
    h(".tight", h("h1", "Conversation"), dim(found.engine, found.project, found.entries[0] && when(found.entries[0].at), found.session_id)),
    h(".card.stack", pages(), rows, pages()),
  ];
}

/** A quote is kept on one line, and may be cut short at either end. */
function pattern(quote) {
  const escaped = quote.replace(/^…|…$/g, "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(escaped.replaceAll(" ", "\\s+"));
}

export function entries(every, chosen, quote) {
  const row = ({ entry, role, text, file, exit_status: status }) => {
    const words = [file, text].filter(Boolean).join("\n");
    const found = quote && pattern(quote).exec(words);
    const spans = found ? [[found.index, found.index + found[0].length].map((end) => [...words.slice(0, end)].length)] : [];
    return h(entry === chosen ? ".entry.chosen" : ".entry",
      h("span.dim", role, status ? ` ${status}` : ""),
      h(PROSE.includes(role) ? "" : ".mono", marked(words, spans)));
  };
  return h("", every.map(row));
}
