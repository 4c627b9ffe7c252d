// Calls each operation of a running server, and prints one answer of each as JSON.
import assert from "node:assert/strict";
import { Lore, LoreError } from "lore-curated";

const { SERVER, NO_SERVER, TOKEN, REVIEWER } = process.env;
const requested = [];
const recordingFetch = (url, request) => {
  requested.push(url);
  return fetch(url, request);
};
const agent = new Lore({ url: SERVER, token: TOKEN, fetch: recordingFetch });
const person = new Lore({ url: `${SERVER}/`, token: REVIEWER });
const answers = {};

async function call(lore, operation, args) {
  answers[operation] = await lore[operation](args);
  return answers[operation];
}

async function fails(promise, code, status) {
  await assert.rejects(promise, (error) => {
    assert.ok(error instanceof LoreError && error.message && error.hint, error);
    assert.deepEqual([error.code, error.status], [code, status]);
    return true;
  });
}

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

// An agent proposes, and only the person approves.
const text = "Deploy café & co from main #1 +100%";
const guards = [{ kind: "deny-command", pattern: "git push --force" }];
const staged = await call(agent, "remember", { text, guards, why: undefined });
assert.equal(staged.status, "staged");
assert.equal((await call(agent, "pending")).proposals[0].guards[0].pattern, "git push --force");
await fails(agent.approve({ id: staged.id }), "person_required", 403);
const fact = await call(person, "approve", { id: staged.id });
assert.equal((await call(agent, "facts", { match: "café & #1 +100%", scope: undefined })).facts[0].text, text);
assert.deepEqual((await agent.facts({ match: "café & zebra" })).facts, []);
await call(person, "replace", { id: fact.id, text: "Deploy from a tag", was: text });
const removal = await call(agent, "remove", { id: fact.id, why: "It is old." });
await call(person, "reject", { id: removal.id });
await call(agent, "report");

// Conversations and beliefs.
const [hit] = (await call(agent, "search", { query: "stripe webhook", all_projects: false })).hits;
assert.equal((await call(agent, "conversation", { id: hit.session_id })).total, 2);
assert.equal((await call(agent, "timeline")).hits.length, 1);
assert.match((await call(agent, "context", { task: "deploy from a tag" })).text, /Deploy from a tag/);
const claims = ["Carts expire hourly", "Stripe retries thrice", "Taxes round down", "Mail goes by queue"];
const ids = [];
for (const claim of claims) ids.push((await call(agent, "observe", { claim, evidence: "Seen in the log" })).id);
await call(agent, "link", { source: ids[0], relation: "explains", target: ids[1] });
await call(agent, "outcome", { id: ids[0], verdict: "confirmed" });
assert.equal((await call(agent, "belief", { id: ids[0] })).claim, claims[0]);
assert.equal((await call(agent, "neighbours", { node: ids[0] })).neighbours[0].text, claims[1]);
await call(agent, "skills");
const { results } = await call(agent, "batch", { requests: [{ operation: "facts" }, { operation: "nothing" }] });
assert.deepEqual(results.map((result) => result.status), [200, 400]);

// Pages are fetched only as they are needed, whether or not the last is full.
assert.equal((await call(agent, "beliefs", { limit: 3 })).next, 3);
for (const [limit, pages] of [[3, 2], [2, 3]]) {
  requested.length = 0;
  const beliefs = await collect(agent.paginate("beliefs", { limit }));
  assert.deepEqual(beliefs.map((belief) => belief.claim).sort(), claims.toSorted());
  assert.equal(requested.length, pages);
}
assert.equal((await collect(agent.paginate("beliefs", { limit: 2, offset: 3 }))).length, 1);
requested.length = 0;
for await (const _ of agent.paginate("beliefs", { limit: 1 })) break;
assert.equal(requested.length, 1);

// The server's errors.
await fails(agent.remember({ text: " " }), "empty_text", 400);
await fails(agent.search({ query: "stripe", limit: -1 }), "usage", 400);
await fails(agent.remember({ text: "Be brief", scope: "user" }), "forbidden", 403);
await fails(agent.facts({}, { project: "example.com/acme/other" }), "forbidden", 403);
await fails(agent.belief({ id: "ffffffff" }), "match_not_found", 404);
await fails(person.replace({ id: fact.id, text: "Deploy daily", was: text }), "stale", 409);
await fails(new Lore({ url: SERVER, token: "wrong" }).facts(), "unauthorized", 401);

// The client's own.
await fails(new Lore({ url: NO_SERVER, token: TOKEN }).facts(), "unreachable", 0);
const proxy = async () => new Response("<h1>Bad gateway</h1>", { status: 502 });
await fails(new Lore({ url: SERVER, token: TOKEN, fetch: proxy }).facts(), "unreachable", 502);
await assert.rejects(agent.facts({}, { signal: AbortSignal.abort() }), { name: "AbortError" });
for (const id of [undefined, "", ".."]) await fails(agent.belief({ id }), "usage", 0);
await fails(agent.remember("Use pnpm"), "usage", 0);
await fails(collect(agent.paginate("facts")), "usage", 0);
for (const options of [undefined, { url: "localhost:1", token: TOKEN }, { url: SERVER }]) {
  assert.throws(() => new Lore(options), { code: "usage" });
}

console.log(JSON.stringify(answers));
