// The latest conversations, or those about a topic or a file.

import { counted, dim, empty, finder, h, marked, prose, route, title, when } from "../dom.js";
import { showMore } from "../long_lists.js";
import { getAndWatch } from "../polling.js";
import { originLabels } from "./conversations.js";

const POLL_SECONDS = 15; // each request also updates the index

export async function timeline(params) {
  const { events, has_more: hasMore, remarks } = await getAndWatch("/page/timeline", params, POLL_SECONDS);
  const top = [
    title("Timeline", "Conversations, the latest first."),
    finder("timeline", params, "Follow a topic or a file", { everywhere: "All projects" }),
    ...remarks.map((remark) => h("p.note.warn", prose(remark))),
  ];
  if (events.length === 0) {
    const nextStep = params.query ? "Try other words, or all projects." : "Your agents' conversations show here by themselves. Try all projects.";
    return [top, empty("No conversation here", nextStep)];
  }
  return [
    top,
    h(".card.stack",
      h(".timeline", events.map((event) => eventRow(event, params.query))),
      hasMore && showMore(`Showing the latest ${counted(events.length, "conversation")}.`, "timeline", params, events.length)),
  ];
}

function eventRow(event, query) {
  const place = query ? { around: event.entry, query } : {};
  const link = h("a", { href: route("conversation", { id: event.session_id, ...place }) }, when(event.at));
  const touches = [event.edits && counted(event.edits, "edit"), event.reads && counted(event.reads, "read")].filter(Boolean);
  return h("",
    dim(link, ...originLabels(event)),
    h("p", marked(event.text, event.highlights)),
    touches.length > 0 && dim(h("code", event.file), ...touches));
}
