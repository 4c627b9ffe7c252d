// The message that says how a change went.

import { h, prose } from "./dom.js";

const TOAST_MS = 4000;
const LONG_TOAST_MS = 10_000;
let toastTimer;

/**
 * Tells how something went. `offer` is a button, such as one that undoes it. A click on the toast closes it.
 * Unless something went wrong, the first line quotes what was changed, so its backticks are the person's and stay.
 */
export function toast(text, { tone = "plain", offer } = {}) {
  const node = document.getElementById("toast");
  const close = () => node.classList.remove("shown");
  node.className = `shown ${tone}`;
  const [firstLine] = text.split("\n");
  const message = tone === "plain" ? h("p", firstLine, prose(text.slice(firstLine.length))) : h("p", prose(text));
  node.replaceChildren(...[message, offer].filter(Boolean));
  node.onclick = close;
  clearTimeout(toastTimer);
  const isLong = tone !== "plain" || offer || text.length > 120;
  toastTimer = setTimeout(close, isLong ? LONG_TOAST_MS : TOAST_MS);
}
