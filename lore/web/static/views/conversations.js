// One conversation or document, and the rows of its entries.

import { get, send } from "../api.js";
import { dim, h, marked, number, route, tag, when } from "../dom.js";

const PROSE_ROLES = ["user", "assistant", "summary"];
const SHORT_ID = 8; // characters

export const isDocument = (place) => place.engine === "document";

/** Where a hit, an event or a conversation comes from, as parts for `dim`. */
export function originLabels(place) {
  return [
    place.engine,
    place.project,
    place.machine && `on ${place.machine}`,
    place.subagent && tag("subagent"),
    place.continues && !place.subagent && tag("fork"),
    place.from_project_file && tag("from a file in the project", "warn"),
  ];
}

export const speaker = ({ role, rewound }) => (rewound ? `${role}, rewound` : role);

/** `around` names the entry to show. `query` or `quote` is marked, and `start` is where a hit by meaning begins. */
export async function conversation({ id, around, quote, query = "", start, offset = 0 }) {
  if (quote) around = (await send("/page/evidence", { session: id, quote })).entry;
  const page = await get("/page/conversation", { id, query, ...(around ? { around } : { offset }) });
  const rows = entries(page.entries, around, quote, { page, start: Number(start) });
  const chosen = rows.querySelector(".chosen");
  const sought = chosen?.querySelector("[data-passage]") ?? chosen;
  sought?.setAttribute("data-sought", "");
  return [
    isDocument(page) ? documentHeading(page) : conversationHeading(page),
    h(".card.stack", pager(page, id, query), rows, pager(page, id, query)),
  ];
}

function documentHeading(page) {
  return h(".tight", h("h1", "Document"), dim(page.project, page.session_id));
}

function conversationHeading(page) {
  const id = page.session_id;
  const linkTo = (other) => h("a", { href: route("conversation", { id: other }), title: other }, shortId(other, id));
  const subagentLink = (around) => h("a", { href: route("conversation", { id, around }) }, `Subagent ${subagentNumber(around)}`);
  const firstEntry = page.entries[0];
  return h(".tight",
    h("h1", "Conversation"),
    dim(...originLabels(page), firstEntry && when(firstEntry.at), id),
    page.continues && !page.subagent && h("p.dim", "It was forked from ", linkTo(page.continues), ", which has the earlier part."),
    page.forks.length > 0 && h("p.dim.row", "Its forks:", page.forks.map(linkTo)),
    page.subagent_starts.length > 0 && h("p.dim.row", "Its subagents:", page.subagent_starts.map(subagentLink)));
}

/** The start of an id, or all of it if another starts the same, as ids that begin with the time do. */
function shortId(id, other) {
  const short = id.slice(0, SHORT_ID);
  return other.startsWith(short) ? id : short;
}

function pager({ offset, entries: shown, total, page_size: pageSize }, id, query) {
  const end = offset + shown.length;
  const link = (label, to) => h("a", { href: route("conversation", { id, query, offset: to }) }, label);
  return dim(
    offset > 0 && link("Earlier", Math.max(offset - pageSize, 0)),
    `${number(offset + 1)} to ${number(end)} of ${number(total)}`,
    end < total && link("Later", end),
  );
}

/** Entry 12 is the main thread's, and entry 1.12 the first subagent's. */
function subagentNumber(reference) {
  return reference.includes(".") ? reference.split(".")[0] : null;
}

/** The rows of some entries, with a heading where a subagent's begin. */
export function entries(shown, chosen, quote, { page = {}, start } = {}) {
  const rows = h("");
  let previousSubagent = null;
  for (const entry of shown) {
    const subagent = subagentNumber(entry.entry);
    if (subagent !== previousSubagent) rows.append(h("h3.subagent-heading", `Subagent ${subagent}`));
    previousSubagent = subagent;
    const isChosen = entry.entry === chosen;
    const row = isDocument(page) ? sectionRow : entryRow;
    const node = row({ ...entry, subagent: subagent ?? page.subagent }, markedText(entry, quote, isChosen && start));
    node.classList.toggle("chosen", isChosen);
    rows.append(node);
  }
  return rows;
}

function entryRow(entry, text) {
  const label = h("span.dim", speaker(entry), entry.exit_status ? ` ${entry.exit_status}` : "");
  const body = h(PROSE_ROLES.includes(entry.role) ? "" : ".mono", entry.file && h("", entry.file), text);
  return h(entry.subagent ? ".entry.of-subagent" : ".entry", label, body);
}

function sectionRow(section, text) {
  return h(".entry.of-document", h("span.dim", section.file), h("", text));
}

/** An entry's text with its matches marked, and an anchor where the passage that was looked for begins. */
function markedText(entry, quote, start) {
  const spans = quote ? quoteSpans(entry.text, quote) : (entry.highlights ?? []);
  if (spans.length === 0 && !start) return entry.text;
  const wanted = start || entry.best_start || spans[0][0];
  const cut = spans.find(([from, to]) => from <= wanted && wanted < to)?.[0] ?? wanted;
  const characters = [...entry.text];
  const spansBefore = spans.filter(([from]) => from < cut);
  const spansAfter = spans.filter(([from]) => from >= cut).map(([from, to]) => [from - cut, to - cut]);
  return [
    marked(characters.slice(0, cut).join(""), spansBefore),
    h("span", { "data-passage": "" }),
    marked(characters.slice(cut).join(""), spansAfter),
  ];
}

/** Where a quote is, in code points. A quote is kept on one line, and may be cut short at either end. */
function quoteSpans(text, quote) {
  const escaped = quote.replace(/^…|…$/g, "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const match = new RegExp(escaped.replaceAll(" ", "\\s+")).exec(text);
  if (!match) return [];
  const from = [...text.slice(0, match.index)].length;
  return [[from, from + [...match[0]].length]];
}

/** A long entry scrolls by itself. This scrolls each to its marked passage. */
export function revealPassages(root) {
  for (const anchor of root.querySelectorAll(".entry [data-passage]")) {
    const box = anchor.parentElement;
    box.scrollTop += anchor.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
  }
}
