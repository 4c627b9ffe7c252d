// The skills, each with its text and its record.

import { act, get, send, session } from "../api.js";
import { button, counted, dim, empty, h, prose, tag, title, when } from "../dom.js";

export async function skills() {
  const found = (await get("/page/every_skill")).skills;
  return [
    title("Skills", "Recipes that your agents can load, with how they have done."),
    found.length ? found.map(skill) : empty("No skills yet", "One is proposed when an agent fumbles and then succeeds. `lore skills propose FILE` stages your own."),
  ];
}

function skill({ name, trigger, project, retired, uses, successes, failures, body, record, troubles }) {
  // The second click of a double click would land on the button that reverses the first.
  const change = (label, route) => button(label, (event) => event.detail < 2 && act(() => send(route, { name })), { kind: "quiet" });
  const use = ({ outcome, counts, at, commit, engine, evidence }) =>
    h(".tight", h(".row", tag(outcome ?? "no outcome", { success: "good", failure: "bad" }[counts && outcome]), dim(when(at), engine, commit && `at ${commit.slice(0, 8)}`)), evidence && h("p", evidence));
  const folded = (label, content) => h("details", { "data-name": `${name} ${label}` }, h("summary", label), content);
  return h("article.card.stack",
    h(".tight",
      h(".row", h("h2.grow", name), retired && tag("retired", "warn"), successes > 0 && tag(`${successes} worked`, "good"), failures > 0 && tag(`${failures} failed`, "bad"),
        session.reviews && (retired ? change("Restore", "/page/restore") : change("Retire", "/page/retire"))),
      dim(project ?? "Your own", uses ? counted(uses, "use") : "not used yet"),
      h("p", trigger)),
    troubles.map((each) => h("p.note.warn", prose(each))),
    folded("Text", h("pre", body)),
    record.length > 0 && folded("Record", h(".rows", record.toReversed().slice(0, 20).map(use))));
}
