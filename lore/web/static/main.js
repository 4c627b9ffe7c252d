// The frame: signing in, choosing the view, keys, and drawing again when something changes.

import { follow, get, refresh, session } from "./api.js";
import { empty, h, number, prose, title } from "./dom.js";
import { activity, sync } from "./views/activity.js";
import { beliefs } from "./views/beliefs.js";
import { conversation, timeline } from "./views/conversations.js";
import { memory } from "./views/memory.js";
import { report } from "./views/report.js";
import { review } from "./views/review.js";
import { search } from "./views/search.js";
import { skills } from "./views/skills.js";
import { trends } from "./views/trends.js";

const SECTIONS = { review, memory, report, search, beliefs, timeline, skills, activity, sync, trends };
const VIEWS = new Map(Object.entries({ ...SECTIONS, conversation }));
const STILL = [search, conversation]; // a change would only disturb the reader
const [main, nav, project, live, theme, leave] = ["main", "nav", "#project", "#live", "#theme", "#leave"].map((each) => document.querySelector(each));
let turn = 0;
let asked = false; // a person has asked for a view that is not yet drawn
let shown = null;
let following = null;

function signIn(error) {
  const submit = (event) => {
    event.preventDefault();
    localStorage.token = new FormData(event.target).get("token").trim();
    draw();
  };
  const field = h("input", { type: "password", name: "token", placeholder: "Token", "aria-label": "Token", required: true });
  return [
    title("Sign in", "Open the link that `lore serve` printed. It lasts until that command ends."),
    h(".card.stack",
      localStorage.token && h("p.note.warn", error.message),
      h("p", prose("Or paste a token from `lore token create browser --role review`.")),
      h("form.row", { submit }, field, h("button.primary", "Sign in"))),
  ];
}

function frame(overview, name) {
  session.reviews = overview.reviews;
  document.title = overview.pending ? `(${overview.pending}) lore` : "lore";
  const link = (each) =>
    h("a", { href: `#/${each}`, "aria-current": each === name && "page" },
      each[0].toUpperCase() + each.slice(1),
      each === "review" && overview.pending > 0 && h("span.count", number(overview.pending)));
  nav.replaceChildren(...Object.keys(SECTIONS).map(link));
  nav.scrollLeft = nav.querySelector("[aria-current]").offsetLeft - nav.clientWidth / 3;
  const ending = (id) => id.split(/[/\\]/).slice(-2).join("/");
  const label = (id) => (overview.projects.some((other) => other !== id && ending(other) === ending(id)) ? id : ending(id));
  project.replaceChildren(...overview.projects.map((id) => h("option", { value: id, title: id, selected: id === overview.project }, label(id))));
  following ??= follow((isOn) => {
    live.textContent = isOn ? "Live" : "Offline";
    live.className = isOn ? "on" : "";
  }).then(() => (following = null));
}

/** The latest call wins, so a refresh that overtakes what a person asked for has to finish it. */
async function draw({ isRefresh = false } = {}) {
  asked ||= !isRefresh;
  const again = !asked;
  if (location.hash.startsWith("#token=")) {
    localStorage.token = location.hash.slice("#token=".length);
    history.replaceState(null, "", "#/review");
  }
  const [, name, query] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  const view = VIEWS.get(name) ?? review;
  const mine = ++turn;
  let nodes, failure;
  try {
    if (!localStorage.token) throw { code: "unauthorized" };
    frame(await get("/page/overview"), view === conversation ? "timeline" : view.name);
    if (again && shown === location.hash && STILL.includes(view)) return;
    nodes = await view(Object.fromEntries(new URLSearchParams(query)));
  } catch (error) {
    failure = error.code ?? "internal";
    if (failure === "match_not_found" && nav.childElementCount === 0 && session.project) location.search = ""; // it is gone
    if (error instanceof Error) console.error(error);
    nodes = ["unauthorized", "forbidden"].includes(failure) ? signIn(error) : [empty(error.message, error.hint ?? "")];
  }
  if (mine !== turn) return;
  asked = false;
  project.hidden = leave.hidden = nav.hidden = ["unauthorized", "forbidden"].includes(failure);
  if (again && isBusy()) return setTimeout(refresh, 1000);
  replace(nodes, { keep: again || shown?.split("?")[0] === location.hash.split("?")[0], again });
  shown = failure ? null : location.hash;
}

function isBusy() {
  const field = document.activeElement;
  return document.querySelector("dialog, main :active") || (field.matches("input") && field.value !== field.defaultValue);
}

/** What was scrolled, unfolded or focused stays so. */
function replace(nodes, { keep, again }) {
  const scrolled = main.querySelector(".list")?.scrollTop;
  const unfolded = [...main.querySelectorAll("details[open]")].map((each) => each.dataset.name);
  const field = document.activeElement.closest("main input")?.name;
  main.replaceChildren(...nodes.flat().filter(Boolean));
  if (keep) main.querySelector(".list")?.scrollTo(0, scrolled);
  if (field) main.querySelector(`input[name=${field}]`)?.focus({ preventScroll: true });
  if (again) main.querySelectorAll("details[data-name]").forEach((each) => (each.open = unfolded.includes(each.dataset.name)));
  else scrollTo(0, 0);
  if (!again) main.querySelector("[data-sought]")?.scrollIntoView({ block: "center" });
  main.querySelector("article")?.dispatchEvent(new Event("drawn"));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const target = [...main.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else if (!event.repeat) target.click(); // a key that is held down decides once
});
addEventListener("hashchange", () => draw());
addEventListener("refresh", () => draw({ isRefresh: true }));
project.addEventListener("change", () => {
  session.project = project.value;
  const view = location.hash.split("?")[0].replace("conversation", "timeline");
  history.replaceState(null, "", `?${new URLSearchParams({ project: project.value })}${view}`);
  draw();
});
theme.addEventListener("click", () => {
  const isDark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
  document.documentElement.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
});
leave.addEventListener("click", () => {
  localStorage.removeItem("token");
  location.reload();
});
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
draw();
