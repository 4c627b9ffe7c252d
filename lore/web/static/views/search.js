// One query over memory and conversations, with what each score is made of.

import { get } from "../api.js";
import { dim, empty, finder, h, marked, number, prose, route, tag, title, when } from "../dom.js";
import { foldAfter, showMore } from "../long_lists.js";
import { isDocument, originLabels, speaker } from "./conversations.js";

const OPEN_ITEMS = 10;

export async function search(params) {
  const top = [
    title("Search", "Facts, skills, beliefs, documents, and everything that you and the agents said and did."),
    finder("search", params, "Why did we drop the redis cache?", { everywhere: "Conversations of all projects" }),
  ];
  if (!params.query?.trim()) {
    return [top, empty("Ask in plain words", 'Identifiers and error messages work too. Put an "exact phrase" in quotes.')];
  }
  const { items, hits, has_more: hasMore, remarks } = await get("/page/search", params);
  return [
    top,
    remarks.map((remark) => h("p.note.warn", prose(remark))),
    items.length > 0 && memorySection(items, params.query),
    hits.length > 0 && hitsSection(hits, hasMore, params),
    items.length + hits.length === 0 && empty("Nothing found", "Try other words, or all projects."),
  ];
}

function memorySection(items, query) {
  const hasBeliefs = items.some((item) => item.type === "belief");
  return h("section.card.stack",
    h("h2", "In memory"),
    foldAfter(OPEN_ITEMS, items.map(itemRow), "memory"),
    hasBeliefs && dim(h("a", { href: route("beliefs", { query }) }, "See all beliefs that match")));
}

function hitsSection(hits, hasMore, params) {
  return h("section.card.stack",
    h("h2", hits.some(isDocument) ? "In conversations and documents" : "In conversations"),
    h(".rows", hits.map((hit) => hitRow(hit, params.query))),
    hasMore && showMore(`Showing the best ${number(hits.length)}.`, "search", params, hits.length));
}

function itemRow({ id, type, text, score, explain }) {
  const hrefByType = { fact: route("memory"), skill: route("skills"), belief: route("beliefs", { id }) };
  const { via, terms, factors } = explain;
  const source = via ? `lent by ${via.from} through ${via.by}` : `from ${formula(quoted(terms), "+")}`;
  return h(".tight",
    h("p", tag(type, type === "belief" ? "plain" : "good"), " ", h("a", { href: hrefByType[type] }, text)),
    scoreDetails(score, formula(factors, "×"), `relevance ${source}`));
}

function hitRow(hit, query) {
  const href = route("conversation", { id: hit.session_id, around: hit.entry, query, start: hit.start });
  const heading = isDocument(hit)
    ? dim(h("a", { href }, hit.file), ...originLabels(hit))
    : dim(h("a", { href }, when(hit.at)), ...originLabels(hit), speaker(hit));
  const { terms, conversation, date, meaning } = hit.explain;
  const scores = { ...quoted(terms), "whole conversation": conversation };
  if (date) scores.date = date;
  if (meaning) scores.meaning = meaning;
  return h(".tight",
    heading,
    hit.command && hit.role !== "command" && h("p.mono.clamp", `$ ${hit.command}`),
    h("p", marked(hit.text, hit.highlights)),
    scoreDetails(hit.score, formula(scores, "+")));
}

function scoreDetails(score, ...lines) {
  return h("details", h("summary", `Score ${score.toFixed(2)}`), lines.map((line) => h("p.mono", line)));
}

function formula(scores, sign) {
  const parts = Object.entries(scores).map(([name, value]) => `${name} ${value.toFixed(2)}`);
  return parts.join(` ${sign} `);
}

function quoted(termScores) {
  return Object.fromEntries(Object.entries(termScores).map(([term, value]) => [`“${term}”`, value]));
}
