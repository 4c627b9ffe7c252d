// The history of the facts, with undo and redo.

import { actionButton } from "../action_buttons.js";
import { get, refresh, send, session } from "../api.js";
import { factDiff } from "../diff.js";
import { ask } from "../dialogs.js";
import { button, dim, h, number, when } from "../dom.js";

const CHANGES_PER_PAGE = 30;
let wantedChanges = CHANGES_PER_PAGE;

/** How many changes to ask for. It outlasts a redraw, so that the list does not shrink under the reader. */
export const historyLimit = () => wantedChanges;

/** A small `actionButton`, for a reviewer only. */
export function quietButton(label, subject, work) {
  return session.reviews && actionButton(label, subject, work, { kind: "quiet" });
}

export function historySection(changes, hasOlder) {
  const showOlder = () => {
    wantedChanges = changes.length + CHANGES_PER_PAGE;
    refresh();
  };
  return h("section.card.stack", { "aria-label": "History" },
    h("h2", "History"),
    changes.length ? h(".rows", changes.map(changeRow)) : dim("Each change shows here, and can be undone."),
    hasOlder && h(".row", h("span.dim.grow", `The latest ${number(changes.length)} changes.`), button("Show older changes", showOlder)));
}

/** Only a fact's latest change has buttons. They step back and forth through all of that fact's changes. */
function changeRow(change) {
  const { action, undo, scope, by, provenance, rows, op, undo_op: undoOp, redo_op: redoOp } = change;
  const undoLabel = redoOp === op ? "Undo more" : "Undo";
  return h(".tight",
    h(".row",
      h(".grow", dim(undo ? "undo" : action, scope, by, when(provenance.at))),
      h("span",
        undoOp && quietButton(undoLabel, undoOp, () => takeBack(change, undoOp)),
        redoOp && quietButton("Redo", redoOp, () => takeBack(change, redoOp)))),
    factDiff(rows));
}

/** Asks first unless the row shows all that would happen. No guard starts unasked. */
async function takeBack(change, op) {
  const { id } = change;
  const { heading, changes } = await get("/page/undoing", { id, op });
  const isShownInRow = op === change.op && changes.length === 1;
  const touchesGuard = changes.flat().some((row) => row.guard);
  if (!isShownInRow || touchesGuard) {
    const agreed = await ask(heading, "Take it back", changes.map((rows) => factDiff(rows)));
    if (!agreed) return null;
  }
  const { text } = await send("/page/undo", { id, op });
  return text;
}
