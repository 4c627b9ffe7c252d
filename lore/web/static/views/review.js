// The queue: one proposal in full, and a key for each decision.

import { actionButton, GLANCE_MS } from "../action_buttons.js";
import { act, get, refresh, send, session } from "../api.js";
import { factDiff, guardLines, skillDiff } from "../diff.js";
import { button, capitalized, counted, dim, empty, h, meter, number, prose, route, tag, title, when } from "../dom.js";
import { toast } from "../toast.js";
import { conflict } from "./conflict.js";
import { approve, chooseScope, edit, explain, reject } from "./decisions.js";
import { evidence, quotes } from "./grounds.js";

const TONES = { conflict: "bad", unverified: "bad", over_cap: "warn", stale: "warn" };
const RELATION_TONES = { contradicts: "bad", repeats: "warn" };
const NO_GROUNDS = { said: { quotes: [] }, related: [], file_lines: [], replays: {} };
let chosen = { id: null, place: 0, scope: "" }; // the scope is one that the person chose for that proposal
let drawn = { id: null, facts: "", since: 0 };
let lastRejected = null;

// A dialog that closes uncovers the card, whose buttons would get the rest of a double tap.
document.addEventListener("close", () => (drawn.since = performance.now()), { capture: true });

export async function review(params) {
  const queue = await get("/page/proposals", { everywhere: params.everywhere === "true" });
  const { proposals, total } = queue;
  const heading = title("Review", "Nothing here reaches an agent until you approve it.");
  const footer = [otherProjects(queue, params), rejectedLately(queue)];
  if (!proposals.length) {
    const next = "Agents propose facts as you work, and they appear here at once. `lore backfill` looks through your past conversations.";
    return [heading, empty(queue.elsewhere ? "Nothing awaits review here" : "Nothing awaits review", next), footer];
  }
  const known = proposals.findIndex((each) => each.id === chosen.id);
  const place = known < 0 ? Math.min(chosen.place, proposals.length - 1) : known;
  chosen = { id: proposals[place].id, place, scope: known < 0 ? "" : chosen.scope };
  const full = await get("/page/card", { id: chosen.id, scope: chosen.scope });
  const proposal = full.proposal ?? proposals[place];
  const grounds = full.grounds ?? NO_GROUNDS;
  const detail = await card(proposal, grounds);
  // If these change, a key means something else.
  const facts = JSON.stringify([grounds.related, proposal.rows, proposal.scope, proposal.was, proposal.versions]);
  detail.addEventListener("drawn", () => {
    if (drawn.id === proposals[place].id && drawn.facts === facts) return;
    drawn = { id: proposals[place].id, facts, since: performance.now() };
    document.querySelector(".list > [aria-current]").scrollIntoView({ block: "nearest" });
    scrollTo(0, 0);
  });

  const choose = (to) => (event) => {
    event.preventDefault();
    if (!proposals[to()]) return;
    chosen = { id: proposals[to()].id, place: to(), scope: "" };
    refresh();
  };
  const item = (each, at) =>
    h("a", { href: location.hash, "aria-current": at === place && "true", click: choose(() => at) },
      h(".clamp", each.skill?.name ?? each.text),
      dim(each.headline, each.repetition));
  const moves = h(".row.keys",
    button("Next", choose(() => chosen.place + 1), { kind: "quiet", key: "j" }),
    button("Previous", choose(() => chosen.place - 1), { kind: "quiet", key: "k" }));
  const rest = total > proposals.length && h("p.dim", `${number(total - proposals.length)} more follow these.`);
  return [h(".row", h(".grow", heading), moves), h(".split", h(".card.list", proposals.map(item), rest), detail), footer];
}

/** A link that adds the other projects' proposals to the list, or takes them out again. */
function otherProjects({ elsewhere }, params) {
  if (!elsewhere) return null;
  if (params.everywhere === "true") return dim(h("a", { href: route("review") }, "Show only this project's"));
  return dim(h("a", { href: route("review", { everywhere: true }) }, `Also show ${counted(elsewhere, "proposal")} of other projects`));
}

function rejectedLately({ rejected, rejected_total: total }) {
  if (!rejected.length) return null;
  const row = ({ id, text, headline, reason, rejected_at: at }) =>
    h(".row",
      h(".grow", h(".clamp", text), dim(headline, when(at), reason)),
      session.reviews && undoButton(id, id === lastRejected ? "u" : undefined));
  const older = total - rejected.length;
  return h("details.card", { "data-name": "rejected" },
    h("summary", `Rejected (${number(total)})`),
    h(".rows", rejected.map(row), older > 0 && h("p.dim", prose(`${number(older)} more are older. In a terminal, \`lore pending --rejected\` lists them all.`))));
}

/** Puts a rejected proposal back, and shows its card. */
function undoButton(id, key) {
  const reopen = async () => {
    const reopened = await send("/page/reopen", { id });
    chosen = { ...chosen, id: reopened.id, scope: "" };
    return reopened.text;
  };
  return actionButton("Undo", id, reopen, { key });
}

/** Gives a way of rejecting whose toast offers to undo it. */
const undoable = (rejection) => async (proposal) => {
  const result = await rejection(proposal);
  if (!result?.can_undo) return result;
  lastRejected = proposal.id;
  return { text: result.text, offer: undoButton(proposal.id) };
};

/** Shows the card as it would be in another scope. Nothing is stored until it is approved. */
async function move(proposal) {
  const scope = await chooseScope(proposal);
  if (scope && chosen.id === proposal.id) chosen = { ...chosen, scope };
}

async function card(proposal, grounds) {
  const quoted = await evidence(proposal, grounds);
  const { origin, reason } = proposal;
  const section = (name, ...content) => h("section.tight", h("h3", name), content);
  return h("article.card.stack.detail",
    h(".tight",
      h(".row", h("h2.grow", capitalized(proposal.headline)), tag(reason.replace("_", " "), TONES[reason])),
      h(".row",
        h(proposal.here ? "p.dim" : "p.note.warn", capitalized(proposal.audience)),
        session.reviews && proposal.can_change_scope && button("Change scope", decide(proposal, move), { kind: "quiet", key: "m" })),
      !proposal.notice && !proposal.versions.length && dim(`From ${proposal.by} on ${origin.machine}`, when(origin.at), proposal.id.slice(0, 8))),
    !proposal.notice && change(proposal, grounds.replays),
    grounds.related.length > 0 && section("In memory already", grounds.related.map((fact, at) => relatedFact(proposal, fact, at))),
    grounds.file_lines.length > 0 && section("In the instruction files", grounds.file_lines.map(relatedLine)),
    grounds.said.quotes.length > 0 && section(proposal.repetition, quotes(grounds.said.quotes)),
    proposal.why && !proposal.versions.length && section("Why", h("p", proposal.why)),
    quoted && section("Evidence", quoted),
    proposal.experiment.length > 0 && section("Experiment", proposal.experiment.map((line) => h("p", line.replace(/^ +(experiment: )?/, "")))),
    proposal.cap !== null && !proposal.notice && reason !== "stale" && !proposal.disputed && section("Cost", cost(proposal)),
    proposal.advice && !proposal.versions.length && h("p.dim", proposal.advice),
    h(".row.actions", session.reviews ? actions(proposal, grounds) : h("p.dim", "This token cannot approve or reject.")));
}

function change(proposal, replays) {
  if (!proposal.versions.length) return proposal.skill ? skillDiff(proposal.skill.diff) : factDiff(proposal.rows, replays);
  const keep = button("Keep this", decide(proposal, reject), { key: "n" });
  const take = (pick) => button("Take this", decide(proposal, approve, { pick }), { key: `${pick}` });
  return conflict(proposal, replays, (pick) => session.reviews && (pick ? take(pick) : keep));
}

/** A fact that the proposal repeats or contradicts, with the button that replaces it. */
function relatedFact(proposal, fact, at) {
  const replace = button("Replace this fact", decide(proposal, approve, { swap: [fact.id] }), { key: `${at + 1}` });
  return h(".row.related",
    h(".grow.tight", h("p", fact.text), guardLines(fact.guards), dim(tag(fact.relation, RELATION_TONES[fact.relation]), `${fact.scope} memory`, fact.id)),
    session.reviews && replace);
}

const relatedLine = ({ file, line, text, relation }) =>
  h(".tight.related", h("p", text), dim(tag(relation, RELATION_TONES[relation]), `${file}:${line}`));

function cost({ used, cap, cost: more, over_by: over }) {
  const after = over ? `${number(over)} over the cap, so something has to go` : `${number(used + more)} of ${number(cap)} used after`;
  return [meter(used, cap, more), dim(`${more < 0 ? "−" : "+"}${counted(Math.abs(more), "character")}`, after)];
}

function actions(proposal, grounds) {
  const isOpen = !proposal.notice && proposal.reason !== "stale";
  const isPlain = !proposal.versions.length;
  return [
    isOpen && isPlain && button(proposal.over_by ? "Swap in" : "Approve", decide(proposal, approve), { kind: "primary", key: "y" }),
    grounds.publishable && button("Approve and publish", decide(proposal, approve, { publish: true }), { key: "p" }),
    proposal.without_guards && button(capitalized(proposal.without_guards), decide(proposal, approve, { no_guard: true }), { key: "w" }),
    isPlain && button(isOpen ? "Reject" : "Dismiss", decide(proposal, undoable(reject)), { key: "n" }),
    isOpen && proposal.wording && button("Edit", decide(proposal, edit), { key: "e" }),
    proposal.reason === "proposed" && button("Reject, saying why", decide(proposal, undoable(explain)), { kind: "quiet", key: "r" }),
  ];
}

/** A card that has only just appeared takes no key: it may have replaced the one that was meant. */
const decide = (proposal, decision, options) => (event) => {
  const pressed = event.currentTarget;
  if (proposal.id !== chosen.id || proposal.id !== drawn.id || performance.now() - drawn.since < GLANCE_MS || pressed.disabled) return;
  const text = pressed.closest(".related") ?? (pressed.closest(".sides > *") ?? document).querySelector(".diff");
  const bar = document.querySelector(".actions").offsetHeight; // which covers the card's end
  const hasGuard = proposal.rows.some((each) => each.part === "guard"); // the dialog for an edit shows only the text
  if ((decision === approve || (decision === edit && hasGuard)) && text && text.getBoundingClientRect().bottom > innerHeight - bar) {
    scrollBy(0, innerHeight - 2 * bar);
    return toast("The change goes on. It can be approved once you have seen its end.");
  }
  pressed.disabled = true;
  act(() => decision(proposal, options).finally(() => (pressed.disabled = false)));
};
