// The facts in force, and how full each scope is.

import { get, outcome, send } from "../api.js";
import { askAndSave, editor } from "../dialogs.js";
import { dim, h, meter, number, prose, tag, title } from "../dom.js";
import { historyLimit, historySection, quietButton } from "./memory_history.js";

const NAMES = { user: "You", project: "This project", machine: "This machine", filemap: "File map" };
const NOTHING = {
  user: "What holds in every project, such as how you like answers.",
  project: "Rules, decisions and hazards of this repository.",
  machine: "What is true only on this computer. It never syncs.",
  filemap: "Which files matter, and why. `lore filemap add PATH PURPOSE` adds one.",
};

export async function memory() {
  const { project, scopes, history, has_older: hasOlder, remarks } = await get("/page/scopes", { limit: historyLimit() });
  return [
    title("Memory", `What your agents are told is true in ${project.replaceAll("`", "")}. Each scope has a hard cap.`),
    remarks.map((remark) => h("p.note.warn", h("span", prose(remark)))),
    h(".split.wide", h(".stack", scopes.map(scopeSection)), historySection(history, hasOlder)),
  ];
}

/** Asks for a fact's text and saves it. A text that is refused stays in its dialog, unless the review has kept it. */
function editText(heading, text, save) {
  const trySaving = async (form) => {
    try {
      return outcome(await save(form.get("text")), "Stored");
    } catch (error) {
      const isKeptAsProposal = error.code === "cap_exceeded" && error.id;
      if (!isKeptAsProposal) throw error;
      return { text: `${error.message} It waits in the review.`, tone: "warn" };
    }
  };
  return askAndSave(heading, "Save", trySaving, editor(text, "Fact"));
}

function scopeSection({ name, paths, used, cap, facts, inactive, elsewhere }) {
  const owner = elsewhere ? "Another machine" : (NAMES[name] ?? name);
  const heading = paths.length ? `${owner}, only for ${paths.join(" ")}` : owner;
  const add = () => editText(`Add to “${heading}”`, "", (text) => send("/v1/facts", { text, scope: name, paths }));
  const canAdd = name !== "filemap" && !elsewhere;
  return h("section.card.stack", { "aria-label": heading },
    h(".tight",
      h(".row",
        h("h2.grow", owner),
        h("span.dim", `${number(used)} of ${number(cap)} characters`),
        canAdd && quietButton("Add", heading, add)),
      paths.length > 0 && h("p", "Only for", paths.map((glob) => [" ", h("code", glob)])),
      meter(used, cap)),
    facts.length ? h(".rows", facts.map(factRow)) : h("p.dim", prose(`Nothing yet. ${NOTHING[name] ?? ""}`)),
    inactive.length > 0 && inactiveFacts(heading, inactive));
}

function inactiveFacts(name, facts) {
  return h("details", { "data-name": name },
    h("summary", `${facts.length} expired or over the cap`),
    h(".rows", facts.map(factRow)));
}

function factRow(fact) {
  const subject = `${fact.id} ${fact.text}`;
  return h(".tight",
    h(".row",
      h("p.grow", fact.text, " ", tag(fact.labels)),
      h("span",
        fact.expired && quietButton("Renew", subject, () => renew(fact)),
        quietButton("Edit", subject, () => edit(fact)),
        quietButton("Remove", subject, () => remove(fact)))),
    fact.guards.map((guard) => guardRow(fact, guard)));
}

/** If the fact changes meanwhile, the dialog quotes its new text, and saving again replaces that. */
function edit({ id, text: original, purpose, expired }) {
  let was = original;
  const save = async (text) => {
    try {
      if (expired) return await send("/page/edit_expired", { id, was, text });
      return await send(`/v1/facts/${id}`, { text, was }, "PUT");
    } catch (error) {
      const current = error.code === "stale" && (await currentFact(id));
      if (!current) throw error;
      was = current.text;
      throw { message: `The fact has changed since, and now reads "${was}".`, hint: "Save again to replace that with your text." };
    }
  };
  return editText(expired ? "Edit the fact. It stays expired" : "Edit the fact", purpose ?? original, save);
}

async function currentFact(id) {
  const { scopes } = await get("/page/scopes", { limit: 1 });
  const facts = scopes.flatMap((scope) => [...scope.facts, ...scope.inactive]);
  return facts.find((fact) => fact.id === id);
}

function renew({ id, text: was, purpose }) {
  const save = async (form) => {
    const written = await send("/page/edit_expired", { id, was, text: purpose ?? was, expires: form.get("expires") });
    return outcome(written, "Renewed");
  };
  const field = h("input", { name: "expires", value: "30d", required: true, "aria-label": "Expires" });
  return askAndSave("Renew the fact", "Renew", save, h("p", was), dim("Until a date (2030-01-31), for a span (30d), or never."), field);
}

async function remove({ id, text }) {
  const written = await send(`/v1/facts/${id}`, { was: text }, "DELETE");
  return outcome(written, "Removed, and kept in the history");
}

function guardRow({ id }, { kind, pattern, before, description }) {
  const drop = async () => {
    const written = await send("/page/remove_guard", { id, kind, pattern, before });
    return outcome(written, "The guard is gone, and the fact stays");
  };
  return h(".row.guard", h("p.grow.dim", tag("guard", "good"), " ", description), quietButton("Drop guard", `${id} ${description}`, drop));
}
