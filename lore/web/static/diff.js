// Changes, as rows with a sign.

import { capitalized, counted, h, route, when } from "./dom.js";

const TONES = { "+": ".good", "-": ".bad", "!": ".warn", "…": ".dim" };

const row = (sign, ...text) => h(TONES[sign] ?? "", h("span", sign), h("span", text));

const CONTEXT_WORDS = 4;

/** With the words marked that the other text lacks in that place. The two are lined up by their longest common subsequence of words. */
export function differing(text, other) {
  const words = text.split(/(?<= )/);
  if (typeof other !== "string") return words;
  const mine = words.map((word) => word.trim());
  const theirs = other.split(" ");
  // common[i][j] is how many words can be matched from mine[i] and theirs[j] on.
  const common = Array.from({ length: mine.length + 1 }, () => new Uint16Array(theirs.length + 1));
  for (let i = mine.length - 1; i >= 0; i--) {
    for (let j = theirs.length - 1; j >= 0; j--) {
      common[i][j] = mine[i] === theirs[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  let j = 0;
  return words.map((word, i) => {
    while (j < theirs.length && mine[i] !== theirs[j] && common[i][j + 1] > common[i + 1][j]) j++;
    if (mine[i] !== theirs[j]) return h("mark", word);
    j++;
    return word;
  });
}

/** Only the marked words, each with a few words around it. */
export function differences(text, other) {
  const words = differing(text, other);
  const isNearMark = (at) => words.slice(Math.max(at - CONTEXT_WORDS, 0), at + CONTEXT_WORDS + 1).some((word) => word instanceof Node);
  if (!words.some((word) => word instanceof Node)) return "(no words of its own)";
  return words.map((word, at) => {
    if (isNearMark(at)) return word;
    return at === 0 || isNearMark(at - 1) ? "… " : "";
  });
}

export const guardLines = (guards) => guards.map((guard) => h("p.dim", `Guard: ${guard.description}`));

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
