// The skills, each with its text and its record.

import { actionButton } from "../action_buttons.js";
import { get, send, session } from "../api.js";
import { counted, dim, empty, h, prose, tag, title, when } from "../dom.js";
import { foldAfter } from "../long_lists.js";

const OPEN_USES = 20;
const TONES = { success: "good", failure: "bad" };

export async function skills() {
  const found = (await get("/page/every_skill")).skills;
  const nextStep = "One is proposed when an agent fumbles and then succeeds. `lore skills propose FILE` stages your own.";
  return [
    title("Skills", "Recipes that your agents can load, with how they have done."),
    found.length ? found.map(skillCard) : empty("No skills yet", nextStep),
  ];
}

function skillCard({ name, trigger, project, retired, uses, successes, failures, body, record, troubles }) {
  const changeButton = (label, path) => actionButton(label, name, () => send(path, { name }), { kind: "quiet" });
  const folded = (label, content) => h("details", { "data-name": `${name} ${label}` }, h("summary", label), content);
  return h("article.card.stack",
    h(".tight",
      h(".row",
        h("h2.grow", name),
        retired && tag("retired", "warn"),
        successes > 0 && tag(`${successes} worked`, "good"),
        failures > 0 && tag(`${failures} failed`, "bad"),
        session.reviews && (retired ? changeButton("Restore", "/page/restore") : changeButton("Retire", "/page/retire"))),
      dim(project ?? "Your own", uses ? counted(uses, "use") : "not used yet"),
      h("p", trigger)),
    troubles.map((trouble) => h("p.note.warn", prose(trouble))),
    folded("Text", h("pre", body)),
    record.length > 0 && folded("Record", foldAfter(OPEN_USES, record.toReversed().map(useRow), `${name} older uses`)));
}

function useRow({ outcome, counts, at, commit, engine, evidence }) {
  const tone = counts ? TONES[outcome] : "plain";
  return h(".tight",
    h(".row", tag(outcome ?? "no outcome", tone), dim(when(at), engine, commit && `at ${commit.slice(0, 8)}`)),
    evidence && h("p", evidence));
}
