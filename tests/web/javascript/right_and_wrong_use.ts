// tsc has to accept this file. It does so only if each line after a @ts-expect-error is refused.
import { Lore, LoreError, type Fact, type Proposal } from "lore-curated";

const lore = new Lore({ url: "http://localhost", token: "t" });

const facts: Fact[] = (await lore.facts()).facts;
const globs: string[] = facts[0].paths;
await lore.remember({ text: "Use pnpm", guards: [{ kind: "deny-command", pattern: "npm" }] }, { project: "shop" });
await lore.outcome({ id: "a1", verdict: "stale" }, { signal: AbortSignal.timeout(1000) });
for await (const item of lore.paginate("pending", { limit: 5 })) item satisfies Proposal;
try {
  await lore.report();
} catch (error) {
  if (error instanceof LoreError && error.code === "rate_limited") error.hint satisfies string;
}

// @ts-expect-error: no token
new Lore({ url: "http://localhost" });
// @ts-expect-error: no such operation
lore.forget();
// @ts-expect-error: no arguments
lore.remember();
// @ts-expect-error: no id
lore.replace({ text: "Use pnpm" });
// @ts-expect-error: an unknown argument
lore.remember({ text: "Use pnpm", approved: true });
// @ts-expect-error: it takes none
lore.report({ limit: 1 });
// @ts-expect-error: not a number
lore.search({ query: "stripe", limit: "5" });
// @ts-expect-error: not one of the verdicts
lore.outcome({ id: "a1", verdict: "great" });
// @ts-expect-error: it has no pages
lore.paginate("facts");
// @ts-expect-error: an argument of another list
lore.paginate("pending", { query: "stripe" });
// @ts-expect-error: it may be null
facts[0].topic.length;
// @ts-expect-error: a belief has a claim
for await (const belief of lore.paginate("beliefs")) belief.text;
