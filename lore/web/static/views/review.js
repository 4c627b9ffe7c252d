// The queue: one proposal in full, and a key for each decision.

import { act, get, refresh, send, session } from "../api.js";
import { differing, factDiff, skillDiff } from "../diff.js";
import { ask, askAndSave, button, capitalized, counted, dim, editor, empty, h, meter, number, tag, title, toast, when } from "../dom.js";
import { evidence, quotes } from "./grounds.js";

const GLANCE_MS = 400;
const TONES = { conflict: "bad", unverified: "bad", over_cap: "warn", stale: "warn" };
const RELATION_TONES = { contradicts: "bad", repeats: "warn" };
const NO_GROUNDS = { said: { quotes: [] }, related: [], file_lines: [], replays: {} };
let chosen = { id: null, place: 0 };
let drawn = { id: null, facts: "", since: 0 };

export async function review() {
  const { proposals, total } = await get("/page/proposals");
  const heading = title("Review", "Nothing here reaches an agent until you approve it.");
  if (!proposals.length) {
    return [heading, empty("Nothing awaits review", "Agents propose facts as you work, and they appear here at once. `lore backfill` looks through your past conversations.")];
  }
  const known = proposals.findIndex((each) => each.id === chosen.id);
  const place = known < 0 ? Math.min(chosen.place, proposals.length - 1) : known;
  chosen = { id: proposals[place].id, place };
  const grounds = (await get("/page/card", { id: chosen.id })).grounds ?? NO_GROUNDS;
  const detail = await card(proposals[place], grounds);
  const facts = JSON.stringify([grounds.related, proposals[place].rows]); // if they change, a key means something else
  detail.addEventListener("drawn", () => {
    if (drawn.id === proposals[place].id && drawn.facts === facts) return;
    drawn = { id: proposals[place].id, facts, since: performance.now() };
    document.querySelector(".list > [aria-current]").scrollIntoView({ block: "nearest" });
    scrollTo(0, 0);
  });

  const choose = (to) => (event) => {
    event.preventDefault();
    if (!proposals[to()]) return;
    chosen = { id: proposals[to()].id, place: to() };
    refresh();
  };
  const item = (each, at) =>
    h("a", { href: "#/review", "aria-current": at === place && "true", click: choose(() => at) },
      h(".clamp", each.skill?.name ?? each.text),
      dim(each.headline, each.repetition));
  const moves = h(".row.keys", button("Next", choose(() => chosen.place + 1), { kind: "quiet", key: "j" }), button("Previous", choose(() => chosen.place - 1), { kind: "quiet", key: "k" }));
  const rest = total > proposals.length && h("p.dim", `${number(total - proposals.length)} more follow these.`);
  return [h(".row", h(".grow", heading), moves), h(".split", h(".card.list", proposals.map(item), rest), detail)];
}

async function card(proposal, grounds) {
  const quoted = await evidence(proposal, grounds);
  const { origin, reason } = proposal;
  const section = (name, ...content) => h("section.tight", h("h3", name), content);
  return h("article.card.stack.detail",
    h(".tight",
      h(".row", h("h2.grow", capitalized(proposal.headline)), tag(reason.replace("_", " "), TONES[reason])),
      !proposal.notice && dim(`From ${proposal.by} on ${origin.machine}`, when(origin.at), proposal.id.slice(0, 8))),
    !proposal.notice && change(proposal, grounds.replays),
    grounds.related.length > 0 && section("In memory already", grounds.related.map((fact, at) => relatedFact(proposal, fact, at))),
    grounds.file_lines.length > 0 && section("In the instruction files", grounds.file_lines.map(relatedLine)),
    grounds.said.quotes.length > 0 && section(proposal.repetition, quotes(grounds.said.quotes)),
    proposal.why && section("Why", h("p", proposal.why)),
    quoted && section("Evidence", quoted),
    proposal.experiment.length > 0 && section("Experiment", proposal.experiment.map((line) => h("p", line.replace(/^ +(experiment: )?/, "")))),
    proposal.cap !== null && !proposal.notice && reason !== "stale" && !proposal.disputed && section("Cost", cost(proposal)),
    proposal.advice && !proposal.versions.length && h("p.dim", proposal.advice),
    h(".row.actions", session.reviews ? actions(proposal, grounds) : h("p.dim", "This token cannot approve or reject.")));
}

function change(proposal, replays) {
  const { skill, versions, was, rows } = proposal;
  if (!versions.length) return skill ? skillDiff(skill.diff) : factDiff(rows, replays);
  const side = (name, about, content, choice) => h(".card.stack", h(".tight", h("h3", name), dim(about)), h(".grow.tight", content), session.reviews && h(".row", choice));
  const inForce = skill?.was_body ? h("pre", skill.was_body) : [h("p", differing(was ?? "(removed)", versions[0].text)), guardLines(proposal.was_guards)];
  const keep = button("Keep this", decide(proposal, reject), { key: "n" });
  return h(".sides",
    side("In force", "What agents get now", inForce, keep),
    versions.map((each, at) =>
      side(`Version ${at + 1}`, `${each.machine}, ${when(each.at)}`,
        each.diff ? skillDiff(each.diff) : [h("p", differing(each.text ?? "(removed)", was)), factDiff(each.rows, replays)],
        button("Take this", decide(proposal, approve, { pick: at + 1 }), { key: `${at + 1}` }))));
}

const guardLines = (guards) => guards.map((guard) => h("p.dim", `Guard: ${guard.description}`));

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
    isPlain && button(isOpen ? "Reject" : "Dismiss", decide(proposal, reject), { key: "n" }),
    isOpen && proposal.wording && button("Edit", decide(proposal, edit), { key: "e" }),
    proposal.reason === "proposed" && button("Reject, saying why", decide(proposal, explain), { kind: "quiet", key: "r" }),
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

async function approve(proposal, { publish, ...options } = {}) {
  try {
    const fact = await send(`/v1/proposals/${proposal.id}/approve`, options);
    return publish ? await publishApproved(fact) : `Approved: ${fact.text}`;
  } catch (error) {
    if (error.code !== "cap_exceeded" || !error.swap?.length) throw error;
    const { facts } = await get("/page/swappable", { id: proposal.id });
    const ticked = [...(options.swap ?? []), ...error.swap];
    const box = (fact) =>
      h("label", h("input", { type: "checkbox", name: "swap", value: fact.id, checked: ticked.includes(fact.id) }), h("span.grow", fact.text), h("span.dim", number(fact.cost)));
    const sorted = facts.toSorted((a, b) => ticked.includes(b.id) - ticked.includes(a.id));
    const chosen = await ask("Make room", "Give these up and approve", h("p", error.message), h(".tight.list", sorted.map(box)));
    // A replaced fact of another scope makes no room, so it is not listed, but it still goes.
    const unlisted = ticked.filter((id) => !facts.some((fact) => fact.id === id));
    return chosen && approve(proposal, { ...options, publish, swap: [...chosen.getAll("swap"), ...unlisted] });
  }
}

async function publishApproved({ id }) {
  try {
    return `Approved. ${(await send("/page/publish", { id })).text}`;
  } catch (error) {
    return `It is approved, but not published. ${error.message} ${error.hint} Then run \`lore publish ${id}\`.`;
  }
}

function edit(proposal) {
  const save = (given) => approve(proposal, { text: given.get("text") });
  return askAndSave("Approve in your own words", "Approve", save, editor(proposal.wording, "Text"));
}

async function reject(proposal, options) {
  const { text } = await send(`/v1/proposals/${proposal.id}/reject`, options);
  return proposal.versions.length ? "Kept what is in force." : `Rejected: ${text}`;
}

function explain(proposal) {
  const save = (given) => reject(proposal, { reason: given.get("text") });
  const about = h("p.dim", "Your reason steers what is proposed later.");
  return askAndSave("Why not?", "Reject", save, h("blockquote", proposal.text), about, editor("", "Reason"));
}
