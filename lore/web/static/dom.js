// Building the page. Every string becomes a text node, so stored text can never be markup.

const UNSEEN = /(?![\n\t\u200c\u200d\ufe0f])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const visible = (text) => text.replace(UNSEEN, (char) => `‹U+${char.codePointAt(0).toString(16).toUpperCase()}›`);

function fill(node, classes, given) {
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const each of given.flat(Infinity)) {
    if (each instanceof Node) node.append(each);
    else if (typeof each === "string") node.append(visible(each));
    else if (each && typeof each === "object") {
      for (const [name, value] of Object.entries(each)) {
        if (typeof value === "function") node.addEventListener(name, value);
        else if (value !== false && value != null) node.setAttribute(name, value);
      }
    }
  }
  return node;
}

/** As in h("a.dim", { href }, "text"). A function among the attributes listens; what is neither is left out. */
export function h(spec, ...given) {
  const [tag, ...classes] = spec.split(".");
  return fill(document.createElement(tag || "div"), classes, given);
}

export function svg(spec, ...given) {
  const [tag, ...classes] = spec.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, given);
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const when = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const route = (view, params = {}) => `#/${view}?${new URLSearchParams(params)}`;
export const dim = (...parts) => h("p.dim", parts.filter(Boolean).flatMap((each, at) => (at ? [" · ", each] : [each])));
export const tag = (text, tone = "plain") => text && h(`span.tag.${tone}`, text);

/** For lore's own sentences, in which a command stands between backticks. A backtick without a partner stays. */
export const prose = (text) => text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? h("code", piece) : piece));
export const errorText = (error) => `${error.message} ${error.hint ?? ""}`.trim();
export const title = (name, about) => h(".tight", h("h1", name), h("p.dim", prose(about)));
export const empty = (heading, next) => h(".card.empty.tight", h("h2", prose(heading)), h("p", prose(next)));

export function button(label, click, { kind = "plain", key } = {}) {
  return h(`button.${kind}`, { type: "button", click, "data-key": key }, label, key && h("kbd", { "aria-hidden": "true" }, key));
}

export function meter(used, cap, more = 0) {
  const part = (spec, size) => {
    const node = h(spec);
    node.style.width = `${Math.min((100 * size) / (cap || 1), 100)}%`;
    return node;
  };
  const label = { role: "meter", "aria-label": "Characters used", "aria-valuenow": used + more, "aria-valuemax": cap };
  return h(used + more > cap * 0.9 ? ".meter.full" : ".meter", label, part("", used + Math.min(more, 0)), more > 0 && part(".more", more));
}

/** Spans count code points. */
export function marked(text, spans) {
  const chars = [...text];
  const edges = [0, ...spans.flat(), chars.length];
  return edges.slice(1).map((end, at) => {
    const piece = chars.slice(edges[at], end).join("");
    return at % 2 && piece ? h("mark", piece) : piece;
  });
}

/** A form that leads to a view, with `query` and a box for each switch. */
export function finder(view, params, placeholder, switches = {}) {
  const submit = (event) => {
    event.preventDefault();
    location.hash = route(view, new FormData(event.target));
  };
  const box = ([name, label]) =>
    h("label.dim", h("input", { type: "checkbox", name, value: "true", checked: !!params[name], change: (event) => event.target.form.requestSubmit() }), label);
  return h("form.row", { submit, role: "search" },
    h("input", { type: "search", name: "query", "data-key": "/", value: params.query, placeholder, "aria-label": placeholder }),
    h("button", "Search"),
    Object.entries(switches).map(box));
}

// What was typed into a dialog and not saved, by what that dialog asked. It lasts until the page is closed.
const drafts = new Map();

/** Shows a dialog. Resolves to the form's data, or to null if it is cancelled. To send typed text, use `askAndSave`. */
export const ask = (heading, action, ...fields) => askAndSave(heading, action, (data) => data, ...fields);

/**
 * Shows a dialog until `save` has taken the form's data. Resolves to what `save` gave, or to null if it is cancelled.
 * If `save` throws, the dialog stays and shows why. If it gives null, the dialog just stays.
 */
export function askAndSave(heading, action, save, ...fields) {
  const problem = h("p.note.bad", { role: "alert", hidden: true });
  const confirm = h("button.primary", action);
  const buttons = h(".row", confirm, button("Cancel", () => dialog.close()));
  const form = h("form.stack", h("h2", heading), problem, fields, buttons);
  const dialog = h("dialog.card", form);
  const draft = restoreDraft(form, buttons);
  let saving = null;

  async function trySaving() {
    confirm.disabled = true;
    problem.hidden = true;
    try {
      const result = await save(new FormData(form));
      if (result !== null) dialog.close();
      return result;
    } catch (error) {
      problem.replaceChildren(h("span", prose(errorText(error))));
      problem.hidden = false;
      if (!dialog.open) toast(errorText(error), { tone: "bad" });
      return null;
    } finally {
      confirm.disabled = false;
      if (dialog.open) draft.focus();
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    saving = trySaving();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) confirm.click();
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", async () => {
      dialog.remove();
      const result = await saving;
      if (result === null) draft.keep();
      resolve(result);
    });
  });
}

/** Puts back what was typed when this same dialog was last cancelled, with a button that discards it. */
function restoreDraft(form, buttons) {
  const inputs = [...form.querySelectorAll("textarea, input:not([type=checkbox], [type=radio])")];
  const read = () => inputs.map((input) => input.value);
  const write = (values) => inputs.forEach((input, at) => (input.value = values[at]));
  const focus = () => inputs[0]?.focus();
  const initial = read();
  const question = JSON.stringify([form.textContent, initial]);
  if (drafts.has(question)) {
    write(drafts.get(question));
    drafts.delete(question);
    const startOver = () => {
      write(initial);
      reminder.remove();
      focus();
    };
    const reminder = h(".row", h("span.dim", "This is what you typed last time."), button("Start over", startOver, { kind: "quiet" }));
    buttons.before(reminder);
  }
  const keep = () => {
    if (read().some((value, at) => value !== initial[at])) drafts.set(question, read());
  };
  return { keep, focus };
}

export function editor(text, label) {
  const node = h("textarea", { name: "text", "aria-label": label, rows: Math.min(text.split("\n").length + 2, 22) });
  node.value = text.replace(UNSEEN, "");
  return node;
}

const TOAST_MS = 4000;
const LONG_TOAST_MS = 10_000;
let toastTimer;

/** Tells how something went. `offer` is a button, such as one that undoes it. A click on the toast closes it. */
export function toast(text, { tone = "plain", offer } = {}) {
  const node = document.getElementById("toast");
  const close = () => node.classList.remove("shown");
  node.className = `shown ${tone}`;
  node.replaceChildren(...[h("p", prose(text)), offer].filter(Boolean));
  node.onclick = close;
  clearTimeout(toastTimer);
  const isLong = tone !== "plain" || offer || text.length > 120;
  toastTimer = setTimeout(close, isLong ? LONG_TOAST_MS : TOAST_MS);
}
