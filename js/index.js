import { ROUTES } from "./generated/routes.js";

export class LoreError extends Error {
  name = "LoreError";

  constructor({ code, message, hint, ...details }, status = 0, options = undefined) {
    super(message, options);
    Object.assign(this, { code, hint, details, status });
  }
}

export class Lore {
  #base;
  #headers;
  #project;
  #fetch;

  constructor({ url, token, project, fetch = globalThis.fetch } = {}) {
    if (!URL.canParse(url) || !/^https?:/i.test(url)) {
      throw usage("The url is not an http or https address.", "Pass the one that `lore serve` prints.");
    }
    // A header cannot hold anything else, and the error of `fetch` would show the token.
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw usage("The token is missing or malformed.", "Pass one that `lore token create` printed.");
    }
    this.#base = new URL(url);
    this.#base.pathname = this.#base.pathname.replace(/\/?$/, "/");
    this.#headers = { Authorization: `Bearer ${token.trim()}` };
    this.#project = project;
    this.#fetch = fetch;
    for (const [name, route] of Object.entries(ROUTES)) {
      this[name] = (args, options) => this.#call(route, args, options);
    }
  }

  async *paginate(operation, args = {}, options = {}) {
    const route = ROUTES[operation];
    if (!route?.items) {
      const paged = Object.keys(ROUTES).filter((name) => ROUTES[name].items);
      throw usage(`${operation} has no pages.`, `Use one of ${paged.join(", ")}.`);
    }
    let offset = args.offset ?? 0;
    while (offset !== null) {
      const page = await this.#call(route, { ...args, offset }, options);
      yield* page[route.items];
      offset = page.next;
    }
  }

  async #call(route, args = {}, { project = this.#project, signal } = {}) {
    if (typeof args !== "object" || args === null || Array.isArray(args)) {
      throw usage("The arguments are not an object.", 'Name each one, as in remember({ text: "Use pnpm." }).');
    }
    const { path, rest } = fillPath(route.path, args);
    const url = new URL(`.${path}`, this.#base);
    const request = { method: route.method, headers: { ...this.#headers }, signal };
    if (route.hasBody) {
      request.headers["Content-Type"] = "application/json";
      request.body = JSON.stringify(rest);
    } else {
      addToQuery(url, rest);
    }
    addToQuery(url, { project });
    return send(this.#fetch, url, request);
  }
}

function usage(message, hint) {
  return new LoreError({ code: "usage", message, hint });
}

/** Return the path with its id, and the other arguments. */
function fillPath(template, args) {
  if (!template.includes("{id}")) return { path: template, rest: args };
  const { id, ...rest } = args;
  // A URL drops a segment of dots, which would make this a request for another route.
  if (typeof id !== "string" || /^\.{0,2}$/.test(id)) {
    throw usage("The id is missing or malformed.", "Pass the id that a list or a write gave.");
  }
  return { path: template.replace("{id}", encodeURIComponent(id)), rest };
}

function addToQuery(url, values) {
  for (const [name, value] of Object.entries(values)) {
    if (value !== undefined && value !== null) url.searchParams.set(name, value);
  }
}

/** Return the server's answer, or throw its error. */
async function send(fetch, url, request) {
  let response;
  let text;
  try {
    response = await fetch(url, request);
    text = await response.text();
  } catch (cause) {
    request.signal?.throwIfAborted();
    const hint = "Check the url, and that `lore serve` is running.";
    throw new LoreError({ code: "unreachable", message: `${url.origin} did not answer.`, hint }, 0, { cause });
  }
  const answer = parseOrNull(text);
  if (response.ok && answer) return answer;
  if (answer?.error?.code) throw new LoreError(answer.error, response.status);
  const message = `${url.origin} answered with status ${response.status}, but not as lore does.`;
  const hint = "Check the url, and any proxy in between.";
  throw new LoreError({ code: "unreachable", message, hint }, response.status);
}

function parseOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
