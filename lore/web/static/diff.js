// Changes, as rows with a sign.

import { capitalized, counted, h, route, when } from "./dom.js";

const TONES = { "+": ".good", "-": ".bad", "!": ".warn", "…": ".dim" };

const row = (sign, ...text) => h(TONES[sign] ?? "", h("span", sign), h("span", text));

/** With the words marked that the other text does not have as often. */
export function differing(text, other) {
  const left = other?.split(" ");
  return text.split(/(?<= )/).map((word) => {
    const at = left?.indexOf(word.trim());
    if (at < 0) return h("mark", word);
    left?.splice(at, 1);
    return word;
  });
}

/** From lore's rows of a change to a fact. A guard that starts to act is followed by its replay, if there is one. */
export function factDiff(rows, replays = {}) {
  const content = ({ sign, part, text, guard }) => {
    if (part === "guard") return [text, Object.hasOwn(replays, guard) && replay(replays[guard])];
    return differing(text, rows.find((other) => other.part === part && other.sign !== sign && other.sign !== " " && sign !== " ")?.text);
  };
  return rows.length > 0 && h(".diff", rows.map((each) => row(each.sign, content(each))));
}

function replay({ summary, stopped, total, examples, note }) {
  const example = ({ text, at, session }) =>
    h(".example", h("a.dim", { href: route("conversation", { id: session }) }, when(at)), h("code", text));
  return h(".replay.tight",
    h("strong", capitalized(summary)),
    examples.map(example),
    examples.length > 0 && stopped > examples.length && h("p.dim", `and ${counted(stopped - examples.length, "earlier one")}`),
    total > 0 && note && h("p.dim", note));
}

/** From lore's diff of a skill, each line of which begins with its sign. */
export const skillDiff = (diff) => h(".diff.mono", diff.split("\n").map((line) => row(line[0] ?? " ", line.slice(2))));
