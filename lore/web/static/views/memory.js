// The facts in force, how full each scope is, and the history.

import { act, get, send, session } from "../api.js";
import { factDiff } from "../diff.js";
import { ask, button, dim, editor, h, meter, number, prose, tag, title, when } from "../dom.js";

const NAMES = { user: "You", project: "This project", machine: "This machine", filemap: "File map" };
const NOTHING = {
  user: "What holds in every project, such as how you like answers.",
  project: "Rules, decisions and hazards of this repository.",
  machine: "What is true only on this computer. It never syncs.",
  filemap: "Which files matter, and why. `lore filemap add PATH PURPOSE` adds one.",
};
const quiet = (label, work) => session.reviews && button(label, (event) => event.detail < 2 && act(work), { kind: "quiet" });

export async function memory() {
  const { project, scopes, history } = await get("/page/scopes");
  const latest = (event) => history.find((each) => each.id === event.id) === event;
  const changes = history.map((event) => change(event, latest(event)));
  return [
    title("Memory", `What your agents are told is true in ${project.replaceAll("`", "")}. Each scope has a hard cap.`),
    h(".split.wide",
      h(".stack", scopes.map(scope)),
      h("section.card.stack", h("h2", "History"), changes.length ? h(".rows", changes) : dim("Each change shows here, and can be undone."))),
  ];
}

/** A text that is refused comes back in its dialog. */
async function write(heading, text, save, problem) {
  const given = await ask(heading, "Save", problem && h("p.note.bad", problem), editor(text, "Fact"));
  try {
    return given && `Stored: ${(await save(given.get("text"))).text}`;
  } catch (error) {
    if (error.code === "cap_exceeded") return `${error.message} It waits in the review.`;
    return write(heading, given.get("text"), save, `${error.message} ${error.hint}`);
  }
}

function scope({ name, paths, used, cap, facts, inactive, elsewhere }) {
  const owner = elsewhere ? "Another machine" : (NAMES[name] ?? name);
  const heading = paths.length ? `${owner}, only for ${paths.join(" ")}` : owner;
  const add = () => write(`Add to “${heading}”`, "", (text) => send("/v1/facts", { text, scope: name, paths }));
  return h("section.card.stack", { "aria-label": heading },
    h(".tight",
      h(".row", h("h2.grow", owner), h("span.dim", `${number(used)} of ${number(cap)} characters`), name !== "filemap" && !elsewhere && quiet("Add", add)),
      paths.length > 0 && h("p", "Only for", paths.map((glob) => [" ", h("code", glob)])),
      meter(used, cap)),
    facts.length ? h(".rows", facts.map(fact)) : h("p.dim", prose(`Nothing yet. ${NOTHING[name] ?? ""}`)),
    inactive.length > 0 && h("details", { "data-name": heading }, h("summary", `${inactive.length} expired or over the cap`), h(".rows", inactive.map(fact))));
}

function fact({ id, text, purpose, labels, guards, expired }) {
  const saveExpired = (edited, expires) => send("/page/edit_expired", { id, was: text, text: edited, expires });
  const save = (edited) => (expired ? saveExpired(edited) : send(`/v1/facts/${id}`, { text: edited, was: text }, "PUT"));
  const edit = () => write(expired ? "Edit the fact. It stays expired" : "Edit the fact", purpose ?? text, save);
  const renew = async () => {
    const field = h("input", { name: "expires", value: "30d", required: true, "aria-label": "Expires" });
    const given = await ask("Renew the fact", "Renew", h("p", text), dim("Until a date (2030-01-31), for a span (30d), or never."), field);
    return given && `Renewed: ${(await saveExpired(purpose ?? text, given.get("expires"))).text}`;
  };
  const remove = async () => `Removed, and kept in the history: ${(await send(`/v1/facts/${id}`, { was: text }, "DELETE")).text}`;
  const guard = ({ kind, pattern, before, description }) => {
    const drop = async () => `The guard is gone, and the fact stays: ${(await send("/page/remove_guard", { id, kind, pattern, before })).text}`;
    return h(".row.guard", h("p.grow.dim", tag("guard", "good"), " ", description), quiet("Drop guard", drop));
  };
  return h(".tight",
    h(".row", h("p.grow", text, " ", tag(labels)), h("span", expired && quiet("Renew", renew), quiet("Edit", edit), quiet("Remove", remove))),
    guards.map(guard));
}

function change({ id, op, action, undo, scope, rows, by, provenance }, isLatest) {
  const takeBack = async () => {
    // The row shows one fact. A move, a swap or an approval of several changed more. And no guard starts unasked.
    const { heading, changes } = await get("/page/undoing", { id, op });
    const isPlain = changes.length === 1 && !changes[0].some((each) => each.guard);
    const agreed = isPlain || (await ask(heading, "Take it back", changes.map((one) => factDiff(one))));
    return agreed && (await send("/page/undo", { id, op })).text;
  };
  return h(".tight",
    h(".row", h(".grow", dim(undo ? "undo" : action, scope, by, when(provenance.at))), isLatest && action !== "erase" && quiet("Undo", takeBack)),
    factDiff(rows));
}
