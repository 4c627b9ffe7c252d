// Each fact's record: how often it was said, and what its guards stopped.

import { get } from "../api.js";
import { empty, h, number, prose, title } from "../dom.js";

const COLUMNS = ["Said before", "Said since", "Stopped", "Allowed"];

export async function report() {
  const { facts, legend, remarks } = await get("/page/report");
  const heading = title("Report", "Whether your facts hold. Those that you had to say again come first.");
  const notes = remarks.map((remark) => h("p.note.warn", h("span", prose(remark))));
  if (!facts.length && notes.length) return [heading, notes];
  if (!facts.length) return [heading, empty("No facts yet", "Each fact that you approve gets a record here.")];
  const head = h("tr", ["Fact", ...COLUMNS].map((name) => h("th", { scope: "col" }, name)));
  return [heading, notes, h(".card", h("table.record", h("thead", head), h("tbody", facts.map(record)))), h("p.dim", legend.join(" "))];
}

function record({ text, said_before: before, said_since: since, stopped, allowed, guarded, advice }) {
  const byGuards = guarded || stopped || allowed ? [number(stopped), number(allowed)] : ["–", "–"];
  const counts = [number(before), number(since), ...byGuards];
  return h("tr",
    h("td", h("p", text), advice && h("p.dim", prose(advice))),
    counts.map((count, at) => h("td", { "data-label": COLUMNS[at] }, count)));
}
