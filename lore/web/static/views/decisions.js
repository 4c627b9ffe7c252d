// Deciding on a proposal: the requests, and the dialogs that some of them need. Each gives what the toast says.

import { get, send } from "../api.js";
import { ask, askAndSave, editor } from "../dialogs.js";
import { counted, errorText, h, number } from "../dom.js";

const SCOPES = {
  project: "This project",
  user: "You, in every project",
  machine: "This machine, in every project. It never syncs.",
};

/** Approves, and asks what to give up if there is no room. Gives null if the person goes back. */
export async function approve(proposal, options = {}) {
  try {
    return await sendApproval(proposal, options);
  } catch (error) {
    if (error.code !== "cap_exceeded" || !error.swap?.length) throw error;
    return makeRoom(proposal, options, error);
  }
}

async function sendApproval(proposal, { publish, ...options }) {
  const approved = await send("/page/approve", { id: proposal.id, scope: proposal.chosen_scope, ...options });
  if (!publish) return approved.text;
  try {
    const published = await send("/page/publish", { id: approved.id });
    return `Approved.\n${published.text}`;
  } catch (error) {
    const text = `It is approved, but not published. ${errorText(error)} Then run \`lore publish ${approved.id}\` in a terminal.`;
    return { text, tone: "warn" };
  }
}

/** Asks which facts to give up. lore's suggestion is ticked once, and from then on the ticks are the person's. */
async function makeRoom(proposal, options, refusal) {
  const { facts } = await get("/page/swappable", { id: proposal.id, scope: proposal.chosen_scope ?? "" });
  const replaced = options.swap ?? [];
  const suggested = [...replaced, ...refusal.swap];
  const costOf = (ids) => facts.filter((fact) => ids.includes(fact.id)).reduce((sum, fact) => sum + fact.cost, 0);
  const needed = refusal.over_by + costOf(replaced);
  // A replaced fact of another scope makes no room, so it is not listed, but it still goes.
  const unlisted = replaced.filter((id) => !facts.some((fact) => fact.id === id));

  const total = h("p", { role: "status" });
  const showTotal = () => {
    const freed = costOf([...list.querySelectorAll(":checked")].map((box) => box.value));
    const verdict = freed < needed ? `Tick ${number(needed - freed)} more.` : "That is enough.";
    total.className = freed < needed ? "note warn" : "note good";
    total.textContent = `This frees ${counted(freed, "character")}, and ${number(needed)} must go. ${verdict}`;
  };
  const row = (fact) =>
    h("label",
      h("input", { type: "checkbox", name: "swap", value: fact.id, checked: suggested.includes(fact.id) }),
      h("span.grow", fact.text),
      h("span.dim.cost", number(fact.cost)));
  const suggestedFirst = facts.toSorted((a, b) => suggested.includes(b.id) - suggested.includes(a.id));
  const list = h(".tight.list", { change: showTotal }, suggestedFirst.map(row));
  showTotal();

  const save = async (given) => {
    try {
      return await sendApproval(proposal, { ...options, swap: [...given.getAll("swap"), ...unlisted] });
    } catch (error) {
      throw error.code === "cap_exceeded" ? { ...error, hint: "Tick more facts to give up." } : error;
    }
  };
  return askAndSave("Make room", "Give these up and approve", save, h("p", refusal.message), list, total);
}

export function edit(proposal) {
  const save = (given) => approve(proposal, { text: given.get("text") });
  return askAndSave("Approve in your own words", "Approve", save, editor(proposal.wording, "Text"));
}

/** Gives the scope that the person chooses, or null. */
export async function chooseScope(proposal) {
  const option = ([scope, label]) => {
    const isOtherProject = scope === "project" && proposal.scope === scope && !proposal.here;
    const radio = h("input", { type: "radio", name: "scope", value: scope, checked: scope === proposal.scope, required: true });
    return h("label", radio, isOtherProject ? proposal.project : label);
  };
  const given = await ask("Where does it hold?", "Show it there", h("blockquote", proposal.text), Object.entries(SCOPES).map(option));
  return given?.get("scope") ?? null;
}

export const reject = (proposal, options) => send("/page/reject", { id: proposal.id, ...options });

export function explain(proposal) {
  const save = (given) => reject(proposal, { reason: given.get("text") });
  const about = h("p.dim", "Your reason steers what is proposed later.");
  return askAndSave("Why not?", "Reject", save, h("blockquote", proposal.text), about, editor("", "Reason"));
}
