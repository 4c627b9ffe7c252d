import type { ErrorCode, Operations, Pages, RequestOptions } from "./generated/types.js";

export type * from "./generated/types.js";

export interface LoreOptions {
  /** The address that `lore serve` prints. */
  url: string | URL;
  /** From `lore token create`. */
  token: string;
  /** A project's id, in place of the one that the server was started in. */
  project?: string;
  /** Sends the requests, in place of the global `fetch`. */
  fetch?: typeof fetch;
}

export interface Lore extends Operations {}

/** A client for `lore serve`. A call that fails rejects with a `LoreError`, and is never sent again unasked. */
export class Lore {
  constructor(options: LoreOptions);

  /** Yield each item of a list, fetching pages as they are needed. `limit` is the size of a page. */
  paginate<Name extends keyof Pages>(
    operation: Name,
    args?: Pages[Name]["args"],
    options?: RequestOptions,
  ): AsyncGenerator<Pages[Name]["item"], void, undefined>;
}

export class LoreError extends Error {
  private constructor();
  /** Stable, unlike the message. A rarer failure, or a later version, can have a code that is not listed. */
  readonly code: ErrorCode | "unreachable" | (string & {});
  /** What to do next. */
  readonly hint: string;
  /** The HTTP status, or 0 if there was no answer. */
  readonly status: number;
  /** The error's other keys. */
  readonly details: Record<string, unknown>;
}
