// Buttons that change something. One that has only just come to its place takes no tap, since another may have been meant.

import { act } from "./api.js";
import { button } from "./dom.js";

export const GLANCE_MS = 400;

const pausedUntil = new WeakMap();
const actionButtons = (root) => [...root.querySelectorAll("button[data-subject]")];

/** A button that runs `work`, as `act` does. `subject` names what it acts on, the same in every drawing. */
export function actionButton(label, subject, work, options) {
  const click = (event) => {
    if (event.detail > 1) return; // the rest of a double click
    pause(node);
    act(work);
  };
  const node = button(label, click, options);
  node.dataset.subject = subject;
  return node;
}

function pause(node, until = performance.now() + GLANCE_MS) {
  const remaining = until - performance.now();
  if (remaining <= 0 || node.disabled) return;
  pausedUntil.set(node, until);
  node.disabled = true;
  setTimeout(() => (node.disabled = false), remaining);
}

/** For when a dialog has just uncovered the buttons. */
export function pauseActionButtons() {
  for (const node of actionButtons(document)) pause(node);
}

/** Runs `redraw`, and pauses each button that was not in the same place on the screen before. */
export function pauseMovedButtons(root, redraw) {
  const before = new Map(actionButtons(root).map((node) => [placeOf(node), pausedUntil.get(node) ?? 0]));
  redraw();
  const after = actionButtons(root).map((node) => [node, placeOf(node)]); // measured first, so that the page is laid out once
  for (const [node, place] of after) pause(node, before.get(place));
}

function placeOf(node) {
  const { left, top } = node.getBoundingClientRect();
  return JSON.stringify([node.textContent, node.dataset.subject, Math.round(left), Math.round(top)]);
}
