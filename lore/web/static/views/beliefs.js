// What was learned: a list, one belief with its evidence, and the graph around it.

import { actionButton } from "../action_buttons.js";
import { get, send, session } from "../api.js";
import { counted, dim, empty, finder, h, number, percent, route, tag, title, when } from "../dom.js";
import { graph, relationText } from "../graph.js";
import { foldAfter, showMore } from "../long_lists.js";

const TRUST = { user: "your words", tool: "a tool's output", agent: "an agent's claim", external: "outside text" };
const SUCCESSORS = { superseded: "The belief that replaced it", merged: "The belief that it was merged into", promoted: "The fact that it became" };
const OUTSIDE_ITS_DATES = ["expired", "upcoming"];
const OPEN_EVIDENCE = 10;

/** `id`, `scope` and `limit` are about the node that is open. The other parameters choose the list. */
export async function beliefs({ id, scope = "", limit, ...filters }) {
  const address = location.href;
  const listing = await get("/page/beliefs", filters);
  const top = [
    title("Beliefs", "Learned from your conversations, and not approved. Agents get them only on request, labelled."),
    finder("beliefs", filters, "Search beliefs", { everywhere: "All projects and agents", archived: "Inactive ones" }),
  ];
  const openId = id ?? listing.beliefs[0]?.id;
  if (!openId) return [top, noBeliefs(filters)];
  // The address names the open belief, so that a refresh cannot put a newer one under its buttons.
  if (!id && location.href === address) history.replaceState(null, "", route("beliefs", { ...filters, id: openId }));
  const detail = await nodeDetail({ id: openId, scope, ...(limit && { limit }) }, filters).catch(showIfGone);
  return [top, h(".split", beliefList(listing, openId, filters), h("article.card.stack.detail", detail))];
}

function noBeliefs({ query, archived }) {
  if (query || archived) return empty("No belief matches", "Try other words, or change the boxes above.");
  return empty("No beliefs here", "lore derives them when a conversation ends. `lore backfill` reads your past ones.");
}

function showIfGone(error) {
  if (error.code !== "match_not_found") throw error;
  return h("p.dim", "This belief is no longer here. Choose another from the list.");
}

function beliefList({ beliefs: listed, previous, next, ends_at_limit: endsAtLimit }, openId, filters) {
  const row = (belief) =>
    h("a", { href: route("beliefs", { ...filters, id: belief.id }), "aria-current": belief.id === openId && "true" },
      h(".clamp", belief.claim),
      dim(
        belief.status !== "active" && tag(belief.status, "warn"),
        filters.everywhere && (belief.project ?? belief.scope),
        belief.kind,
        TRUST[belief.trust],
        percent(belief.confidence),
      ));
  const pageLink = (label, offset) => h("a.page-link", { href: route("beliefs", { ...filters, offset }) }, label);
  const shownSoFar = number(Number(filters.offset ?? 0) + listed.length);
  return h(".card.list",
    previous !== null && pageLink("Previous beliefs", previous),
    listed.map(row),
    listed.length === 0 && h("p.dim", "No belief is in this list."),
    next !== null && pageLink(`More beliefs, after these ${shownSoFar}`, next),
    endsAtLimit && h("p.dim", `A search lists only its best ${shownSoFar}. Add a word to narrow it.`));
}

async function nodeDetail({ id, ...options }, filters) {
  const around = await get("/page/graph", { node: id, ...options });
  const hrefOf = (node) => route("beliefs", { ...filters, id: node, scope: around.scope });
  const { type, text } = around.named;
  const heading = type === "belief" ? await beliefDetail(id, hrefOf) : h(".row", tag(type), h("h2.grow", text));
  if (around.links.length === 0) return [heading, h("section.tight", h("h3", "Graph"), dim("Nothing is linked to it."))];
  return [heading, graphSection(around, hrefOf), linksSection(around, hrefOf, { ...filters, id, ...options })];
}

function graphSection(around, hrefOf) {
  const visit = (node) => (location.hash = hrefOf(node));
  return h("section.tight",
    h("h3", "Graph"),
    graph(around, visit),
    dim("Beliefs are blue, facts green, and what they name amber. Click one to go there, or drag it."),
    around.has_more && dim(`Only the nearest ${around.neighbours.length} are drawn. Follow a link below to see those beyond it.`));
}

/** Each link as a sentence, which says its direction. */
function linksSection({ node, links, link_count: total }, hrefOf, params) {
  const sentence = ({ relation, is_outgoing: isOutgoing, other }) => {
    const link = h("a", { href: hrefOf(other.id) }, other.text);
    if (isOutgoing) return h("p", h("span.dim", `This ${node.type} ${relationText(relation)} `), link);
    return h("p", link, h("span.dim", ` ${relationText(relation)} this ${node.type}`));
  };
  return h("section.tight", { "aria-label": "Links" },
    h("h3", "Links"),
    links.map(sentence),
    total > links.length && showMore(`Showing ${number(links.length)} of ${counted(total, "link")}.`, "beliefs", params, links.length));
}

async function beliefDetail(id, hrefOf) {
  const belief = await get("/page/belief", { id });
  const { status, successor, outcomes } = belief;
  const standing = dim(
    `${percent(belief.confidence)} confidence`,
    `from ${TRUST[belief.trust]}`,
    outcomes.length && counted(outcomes.length, "outcome"),
    belief.reason,
  );
  return [
    h("h2", belief.claim),
    session.reviews && beliefButtons(belief),
    h(".row", tag(status, status === "active" ? "good" : "warn"), tag(belief.kind), standing),
    successor && SUCCESSORS[status] && h("p", h("a", { href: hrefOf(successor) }, SUCCESSORS[status])),
    Object.entries(belief.fields).map(([name, text]) => h("p", h("span.dim", `${name}: `), text)),
    h("section.tight", h("h3", "Evidence"), foldAfter(OPEN_EVIDENCE, belief.evidence.map(evidenceRow), "evidence")),
  ];
}

/** Every button is always in its place, so that a change of status cannot move another under the pointer. */
function beliefButtons({ id, status }) {
  const confirm = async () => {
    await send(`/v1/beliefs/${id}/outcomes`, { verdict: "confirmed" });
    return "Recorded that it held.";
  };
  const setStatus = async (wanted) => {
    const { belief } = await send("/page/set_status", { id, status: wanted });
    return `It is now ${belief.status}.`;
  };
  const action = (label, isPossible, work) => {
    const node = actionButton(label, id, work);
    node.disabled = !isPossible;
    return node;
  };
  const isActive = status === "active";
  return h(".row",
    action("It held", isActive, confirm),
    action("It is wrong", isActive, () => setStatus("retracted")),
    action("Put away", isActive, () => setStatus("archived")),
    action("Restore", !isActive && !OUTSIDE_ITS_DATES.includes(status), () => setStatus("active")));
}

function evidenceRow({ quote, speaker, verified, session_id: id, at }) {
  const time = verified ? h("a", { href: route("conversation", { id, quote }) }, when(at)) : when(at);
  return h("", h("blockquote", quote && h("p", quote), dim(speaker, time, verified ? "checked against the conversation" : "not checked")));
}
