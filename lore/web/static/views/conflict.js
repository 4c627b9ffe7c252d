// A conflict's versions, side by side, each with the machine that wrote it.

import { differences, differing, factDiff, guardLines, skillDiff } from "../diff.js";
import { dim, h, when } from "../dom.js";

const LONG_TEXT = 160; // characters, past which the differences are hard to find
const REMOVED = "(removed)";

/** `choice` gives the button that takes a version by its number, and for 0 the one that keeps what is in force. */
export function conflict(proposal, replays, choice) {
  const { skill, versions, was, in_force: inForce } = proposal;
  const side = (name, { machine, at }, content, pick) =>
    h(".card.stack",
      h(".tight", h("h3", name), h("strong", `From ${machine}`), dim(when(at))),
      h(".grow.tight", content),
      h(".row", choice(pick)));
  const otherSide = (version, at) => {
    const content = version.diff ? skillDiff(version.diff) : [h("p", differing(version.text ?? REMOVED, was)), factDiff(version.rows, replays)];
    return side(`Version ${at + 1}`, version, content, at + 1);
  };
  // A skill's other versions are shown as changes to this text, so it would only push them away.
  const inForceContent = skill?.was_body
    ? h("details", { "data-name": "in force" }, h("summary", "Its text"), h("pre", skill.was_body))
    : [h("p", differing(was ?? REMOVED, versions[0].text)), guardLines(proposal.was_guards)];
  return [
    !skill && whereTheyDiffer(proposal),
    h(skill ? ".sides" : ".sides.narrow", side("In force", inForce, inForceContent, 0), versions.map(otherSide)),
  ];
}

/** For long texts, the passages that differ, one above the other. */
function whereTheyDiffer({ versions, was, in_force: inForce }) {
  const texts = [was, ...versions.map((version) => version.text)];
  if (texts.includes(null) || texts.every((text) => text.length < LONG_TEXT)) return null;
  const row = (name, text, other) => h("p", h("strong", `${name}: `), differences(text, other));
  return h("section.tight",
    h("h3", "Where they differ"),
    row(`In force, from ${inForce.machine}`, was, versions[0].text),
    versions.map((version, at) => row(`Version ${at + 1}, from ${version.machine}`, version.text, was)));
}
