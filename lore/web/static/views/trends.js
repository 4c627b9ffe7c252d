// Growth and the approval rate, week by week.

import { get } from "../api.js";
import { dim, empty, h, number, percent, svg, title } from "../dom.js";

const WIDTH = 320;
const HEIGHT = 150;
const LEFT = 44;
const TOP = 8;
const BOTTOM = 130;

const day = (at) => new Date(at).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

function approvalRate({ approved, rejected }) {
  const decided = approved + rejected;
  return decided ? approved / decided : null;
}

export async function trends() {
  const { weeks } = await get("/page/charts");
  const heading = title("Trends", "The last twelve weeks, in all projects.");
  const sum = (key) => weeks.reduce((total, week) => total + week[key], 0);
  const decisions = { approved: sum("approved"), rejected: sum("rejected") };
  if (!sum("facts") && !sum("beliefs") && !decisions.rejected) {
    return [heading, empty("Nothing to chart yet", "Growth and your approval rate show here once there are facts or beliefs.")];
  }
  const thisWeek = weeks.at(-1);
  const rate = approvalRate(decisions);
  const decisionsText = `${number(decisions.approved)} approved, ${number(decisions.rejected)} rejected`;
  return [
    heading,
    h(".sides",
      card("Facts", number(thisWeek.facts), "at the end of each week", countChart(weeks, "facts")),
      card("Active beliefs", number(thisWeek.beliefs), "by when each was last said", countChart(weeks, "beliefs")),
      card("Approval rate", rate === null ? "–" : percent(rate), decisionsText, chart(weeks, weeks.map(approvalRate), percent, 1))),
    table(weeks),
  ];
}

function card(name, figure, about, drawing) {
  return h("section.card.stack", h("", h("h3", name), h("p.figure", figure), dim(about)), drawing);
}

function table(weeks) {
  const row = (cell, texts) => h("tr", texts.map((text) => h(cell, text)));
  const weekRow = ({ start, facts, beliefs, approved, rejected }) => row("td", [day(start), ...[facts, beliefs, approved, rejected].map(number)]);
  return h("details.card", { "data-name": "table" },
    h("summary", "As a table"),
    h("table", row("th", ["Week of", "Facts", "Beliefs", "Approved", "Rejected"]), weeks.map(weekRow)));
}

/** The axis ends at a round number whose half is whole. */
function countChart(weeks, key) {
  const counts = weeks.map((week) => week[key]);
  const highest = Math.max(...counts, 1);
  const step = 2 * 10 ** Math.max(Math.floor(Math.log10(highest)) - 1, 0);
  return chart(weeks, counts, number, Math.ceil(highest / step) * step);
}

function chart(weeks, values, format, axisEnd) {
  const slot = (WIDTH - LEFT) / weeks.length;
  const y = (value) => BOTTOM - (value / axisEnd) * (BOTTOM - TOP);
  const gridLine = (value) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ];
  const bar = (value, index) => {
    if (value === null) return null;
    const box = { x: LEFT + index * slot + 3, width: slot - 6, y: y(value), height: BOTTOM - y(value), rx: 2 };
    return svg("rect", box, svg("title", `Week of ${day(weeks[index].start)}: ${format(value)}`));
  };
  return svg("svg.chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "By week. The table below has the figures." },
    [0, axisEnd / 2, axisEnd].map(gridLine),
    values.map(bar),
    svg("text", { x: LEFT, y: HEIGHT - 3 }, day(weeks[0].start)),
    svg("text", { x: WIDTH, y: HEIGHT - 3, "text-anchor": "end" }, day(weeks.at(-1).start)));
}
