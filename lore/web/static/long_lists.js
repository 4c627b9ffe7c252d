// A list that is cut says so, and leads to the rest.

import { refresh } from "./api.js";
import { h, number, route } from "./dom.js";

/** The end of a list of which `shown` were fetched. Its button doubles the view's `limit`, and keeps the reader's place. */
export function showMore(text, view, params, shown) {
  const click = () => {
    history.replaceState(null, "", route(view, { ...params, limit: 2 * shown }));
    refresh();
  };
  return h(".row.cut", h("span.dim", text), h("button", { type: "button", name: "more", click }, "Show more"));
}

/** The first `count` rows, and the others folded away. The fold stays open through a refresh by its `name`. */
export function foldAfter(count, rows, name) {
  const folded = rows.slice(count);
  return [
    h(".rows", rows.slice(0, count)),
    folded.length > 0 && h("details", { "data-name": name }, h("summary", `${number(folded.length)} more`), h(".rows", folded)),
  ];
}
