// The frame: signing in, choosing the view, keys, and drawing again when something changes.

import { pauseMovedButtons } from "./action_buttons.js";
import { follow, get, refresh, session } from "./api.js";
import { button, capitalized, empty, finder, h, number, prose, title } from "./dom.js";
import { activity, sync } from "./views/activity.js";
import { beliefs } from "./views/beliefs.js";
import { conversation, revealPassages } from "./views/conversations.js";
import { memory } from "./views/memory.js";
import { report } from "./views/report.js";
import { review } from "./views/review.js";
import { search } from "./views/search.js";
import { skills } from "./views/skills.js";
import { timeline } from "./views/timeline.js";
import { trends } from "./views/trends.js";

const SECTIONS = { review, memory, report, search, beliefs, timeline, skills, activity, sync, trends };
const VIEWS = new Map(Object.entries({ ...SECTIONS, conversation }));
const STILL_VIEWS = [search, conversation]; // a change would only disturb the reader
const SIGN_IN_ERRORS = ["unauthorized", "forbidden"];
const RETRY_WHEN_BUSY_MS = 1000;

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const projectChooser = document.getElementById("project");
const liveLight = document.getElementById("live");
const themeButton = document.getElementById("theme");
const signOutButton = document.getElementById("leave");

let latestDrawing = 0;
let isAskedFor = false; // a person has asked for a view that is not yet drawn
let shownHash = null;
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

/** An error in place of a view. The query stays, to be changed or asked again. */
function failureView(error, view, params) {
  const hasSearchBox = params.query && view !== conversation;
  const card = empty(error.message, error.hint ?? "");
  card.append(button("Try again", () => draw()));
  return [hasSearchBox && finder(view.name, params, "Search"), card];
}

function drawFrame(overview, section) {
  session.reviews = overview.reviews;
  document.title = overview.pending ? `(${overview.pending}) lore` : "lore";
  drawNavigation(section, overview.pending);
  drawProjects(overview);
  following ??= follow(showConnection).then(() => (following = null));
}

function showConnection(isLive) {
  liveLight.textContent = isLive ? "Live" : "Offline";
  liveLight.className = isLive ? "on" : "";
}

/** Leaves alone what has not changed, since a person may be about to click it. */
function updateChildren(parent, children) {
  const isSame = children.length === parent.children.length && children.every((child, index) => child.isEqualNode(parent.children[index]));
  if (!isSame) parent.replaceChildren(...children);
}

function drawNavigation(section, pending) {
  const link = (name) =>
    h("a", { href: `#/${name}`, "aria-current": name === section && "page" },
      capitalized(name),
      name === "review" && pending > 0 && h("span.count", number(pending)));
  const hasMoved = nav.querySelector("[aria-current]")?.hash !== `#/${section}`;
  updateChildren(nav, Object.keys(SECTIONS).map(link));
  if (hasMoved) nav.scrollLeft = nav.querySelector("[aria-current]").offsetLeft - nav.clientWidth / 3;
}

function drawProjects({ project, projects }) {
  const ending = (id) => id.split(/[/\\]/).slice(-2).join("/");
  const option = (id) => {
    const hasNamesake = projects.some((other) => other !== id && ending(other) === ending(id));
    return h("option", { value: id, title: id, selected: id === project }, hasNamesake ? id : ending(id));
  };
  updateChildren(projectChooser, projects.map(option));
}

function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  localStorage.token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "#/review");
}

/** The latest call wins, so a refresh that overtakes what a person asked for has to finish it. */
async function draw({ isRefresh = false } = {}) {
  isAskedFor ||= !isRefresh;
  const isRedraw = !isAskedFor;
  takeTokenFromAddress();
  const [, name, query] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  const view = VIEWS.get(name) ?? review;
  const params = Object.fromEntries(new URLSearchParams(query));
  const thisDrawing = ++latestDrawing;
  let nodes;
  let failure;
  try {
    if (!localStorage.token) throw { code: "unauthorized" };
    const overview = await get("/page/overview");
    if (thisDrawing !== latestDrawing) return;
    drawFrame(overview, view === conversation ? "timeline" : view.name);
    if (isRedraw && shownHash === location.hash && STILL_VIEWS.includes(view)) return;
    nodes = await view(params);
  } catch (error) {
    failure = error.code ?? "internal";
    const isProjectGone = failure === "match_not_found" && nav.childElementCount === 0 && session.project;
    if (isProjectGone) location.search = "";
    if (error instanceof Error) console.error(error);
    nodes = SIGN_IN_ERRORS.includes(failure) ? signIn(error) : failureView(error, view, params);
  }
  if (thisDrawing !== latestDrawing) return;
  isAskedFor = false;
  for (const control of [projectChooser, signOutButton, nav]) control.hidden = SIGN_IN_ERRORS.includes(failure);
  if (isRedraw && isBusy()) {
    setTimeout(refresh, RETRY_WHEN_BUSY_MS);
    return;
  }
  const isSameView = shownHash?.split("?")[0] === location.hash.split("?")[0];
  const replace = () => replaceView(nodes, { isRedraw, isSameView });
  if (isRedraw) pauseMovedButtons(main, replace);
  else replace();
  shownHash = failure ? null : location.hash;
}

/** Whether the person is in a dialog, in the middle of a click, or typing. */
function isBusy() {
  const field = document.activeElement;
  const isTyping = field.matches("input") && field.value !== field.defaultValue;
  return isTyping || document.querySelector("dialog, main :active");
}

/** What was scrolled, unfolded, typed or focused stays so. */
function replaceView(nodes, { isRedraw, isSameView }) {
  const listScroll = main.querySelector(".list")?.scrollTop;
  const unfolded = [...main.querySelectorAll("details[open]")].map((details) => details.dataset.name);
  const focusedName = document.activeElement.closest("main [name]")?.name;
  const typedQuery = main.querySelector("[name=query]")?.value;
  main.replaceChildren(...nodes.flat().filter(Boolean));
  const searchBox = main.querySelector("[name=query]");
  if (isRedraw && searchBox && typedQuery) searchBox.value = typedQuery;
  if (isRedraw || isSameView) main.querySelector(".list")?.scrollTo(0, listScroll);
  if (focusedName) main.querySelector(`[name=${focusedName}]`)?.focus({ preventScroll: true });
  revealPassages(main);
  if (isRedraw) {
    for (const details of main.querySelectorAll("details[data-name]")) details.open = unfolded.includes(details.dataset.name);
  } else {
    scrollTo(0, 0);
    main.querySelector("[data-sought]")?.scrollIntoView({ block: "center" });
  }
  main.querySelector("article")?.dispatchEvent(new Event("drawn"));
}

function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select, dialog")) return;
  const target = [...main.querySelectorAll("[data-key]")].find((control) => control.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else if (!event.repeat) target.click(); // a key that is held down decides once
}

function changeProject() {
  session.project = projectChooser.value;
  const view = location.hash.split("?")[0].replace("conversation", "timeline");
  history.replaceState(null, "", `?${new URLSearchParams({ project: session.project })}${view}`);
  draw();
}

function toggleTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = localStorage.theme ?? systemTheme;
  localStorage.theme = current === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = localStorage.theme;
}

function signOut() {
  localStorage.removeItem("token");
  location.reload();
}

addEventListener("keydown", handleKey);
addEventListener("hashchange", () => draw());
addEventListener("refresh", () => draw({ isRefresh: true }));
projectChooser.addEventListener("change", changeProject);
themeButton.addEventListener("click", toggleTheme);
signOutButton.addEventListener("click", signOut);
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
draw();
