// The parts of a card that help to judge it: what the person said, and the quote in its conversation.

import { get, send } from "../api.js";
import { dim, h, route } from "../dom.js";
import { entries } from "./conversations.js";

const OPEN_QUOTES = 3;
const AROUND = 5; // entries
const TONES = { own_words: "good", other_words: "warn", not_found: "bad", unchecked: "dim" };

const day = (at) => new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });

/** The person's quotes, each with its day, which leads to the conversation. */
export function quotes(every) {
  const row = ({ quote, at, session_id: id }) =>
    h(".saying", h("a.dim", { href: route("conversation", { id, quote }) }, day(at)), h("blockquote", quote));
  const older = every.slice(OPEN_QUOTES);
  return [
    every.slice(0, OPEN_QUOTES).map(row),
    older.length > 0 && h("details", { "data-name": "quotes" }, h("summary", `${older.length} more`), h(".tight", older.map(row))),
  ];
}

/** The proposal's own quote, unless it is among the person's. For an agent's, also whether lore found it. */
export async function evidence({ origin }, { quote, is_quoted: isQuoted, verdict, evidence_check: check }) {
  if (!check) return quote && !isQuoted && learned(origin.session, quote);
  const result = h(`p.note.${TONES[check.result]}`, `${isQuoted ? "Quoted above, and" : "The quote is"} ${verdict}.`);
  if (isQuoted) return result;
  if (!check.entry) return [h("blockquote", quote), result];
  const path = `/v1/conversations/${encodeURIComponent(check.session_id)}`;
  // The card stands without the conversation, which may have been forgotten meanwhile.
  const found = await get(path, { around: check.entry, limit: AROUND }).catch(() => ({ entries: [] }));
  return [result, passage(check.session_id, found.entries, check.entry, quote)];
}

async function learned(session, quote) {
  const found = await send("/page/evidence", { session, quote });
  return found.entry ? passage(session, found.entries, found.entry, quote) : h("blockquote", quote);
}

function passage(session, around, entry, quote) {
  const link = h("a", { href: route("conversation", { id: session, around: entry }) }, "Open the conversation");
  const rows = entries(around, entry, quote);
  return [!rows.querySelector("mark") && h("blockquote", quote), rows, dim(link)];
}
