// Dialogs. None loses what was typed into it.

import { pauseActionButtons } from "./action_buttons.js";
import { button, errorText, h, prose, UNSEEN } from "./dom.js";
import { toast } from "./toast.js";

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
      pauseActionButtons();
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
