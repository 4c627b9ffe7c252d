// Building the page. Every string becomes a text node, so stored text can never be markup.

export const UNSEEN = /(?![\n\t\u200c\u200d\ufe0f])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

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
    const address = location.href;
    location.hash = route(view, new FormData(event.target));
    if (location.href === address) dispatchEvent(new Event("hashchange")); // the same query is asked again
  };
  const box = ([name, label]) =>
    h("label.dim", h("input", { type: "checkbox", name, value: "true", checked: !!params[name], change: (event) => event.target.form.requestSubmit() }), label);
  return h("form.row", { submit, role: "search" },
    h("input", { type: "search", name: "query", "data-key": "/", value: params.query, placeholder, "aria-label": placeholder }),
    h("button", "Search"),
    Object.entries(switches).map(box));
}
