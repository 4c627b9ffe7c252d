// What lore does by itself: reviews, dreams and sync.

import { act, send, session } from "../api.js";
import { button, counted, dim, empty, h, prose, route, tag, title, when } from "../dom.js";
import { foldAfter, showMore } from "../long_lists.js";
import { getAndWatch } from "../polling.js";

const TONES = { proposed: "good", kept: "good", failed: "bad" };
const OPEN_NOTES = 20;
const POLL_SECONDS = 2;
let preview = null;

export async function activity(params) {
  const { runs, has_more: hasMore } = await getAndWatch("/page/runs", params, POLL_SECONDS);
  return [
    title("Activity", "What the reviewer and the dreamer kept, dropped and proposed, and why."),
    nextDream(),
    runs.map(runCard),
    runs.length === 0 && empty("No runs yet", "The reviewer runs when a conversation ends. `lore review` starts it now."),
    hasMore && showMore(`Showing the latest ${counted(runs.length, "run")}.`, "activity", params, runs.length),
  ];
}

function noteRow({ verdict, text, why }) {
  return h("", h("p", tag(verdict, TONES[verdict]), " ", text), why && dim(why));
}

function runCard({ job, at, engine, session_id: id, model, notes }) {
  const source = id && h("a", { href: route("conversation", { id }) }, `${engine} conversation`);
  return h("section.card.stack",
    h(".row", h("h2", job === "dream" ? "Dream" : "Review"), dim(when(at), source, model && `by ${model}`)),
    notes.length ? foldAfter(OPEN_NOTES, notes.map(noteRow), `${job} ${at} ${id}`) : dim("It found nothing."));
}

/** The preview runs only on request, since it holds the store's write lock. */
function nextDream() {
  const runPreview = async () => {
    preview = { ...(await send("/page/dream")), at: Date.now() };
  };
  return h("section.card.stack",
    h(".row",
      h(".grow", h("h2", "The next dream"), dim("Once a day it merges, corrects and ages beliefs. A preview changes nothing.")),
      session.reviews && button("Preview", () => act(runPreview))),
    preview && previewResult(preview));
}

function previewResult({ at, examined, complete, notes }) {
  const extent = `At ${when(at)} it would look at ${counted(examined, "changed belief")}${complete ? "" : " and more"}`;
  if (notes.length === 0) return dim(extent, "nothing to do");
  return [dim(extent), foldAfter(OPEN_NOTES, notes.map(noteRow), "preview")];
}

export async function sync() {
  const { kid, remotes, automatic, classes, waiting } = await getAndWatch("/page/sync", {}, POLL_SECONDS);
  const heading = title("Sync", "Your machines share memory, encrypted end to end.");
  if (remotes.length === 0) {
    const nextStep = "Run `lore sync join ssh://HOST` to pair with another machine, or `lore sync init` with a hub, a shared folder or a git repository.";
    return [heading, empty("No remote is set up", nextStep)];
  }
  return [
    heading,
    remotes.map(remoteCard),
    waiting > 0 && h("p.note.warn", prose("Some changes wait for others that are missing. See `lore sync status`.")),
    h(".tight",
      dim(automatic ? "Sync runs by itself." : "Automatic sync is off."),
      dim(`What syncs: ${classes.join(", ")}.`),
      dim(kid ? `The id of this machine's key is ${kid}.` : "This machine has no sync key.")),
  ];
}

function remoteCard(remote) {
  const { url, synced_at: syncedAt, unsent, read_only: isReadOnly, failure } = remote;
  const lastSync = syncedAt ? `Last synced ${when(syncedAt)}` : "Never synced";
  return h("section.card.tight",
    h(".row", h("h2.grow", url), remoteState(remote)),
    dim(lastSync, `${counted(unsent, "change")} unsent`, isReadOnly && "read-only"),
    failure && h("p.note.bad", `Since ${when(failure.since)}: `, prose(failure.message)));
}

function remoteState({ synced_at: syncedAt, unsent, failure }) {
  if (failure) return tag("failing", "bad");
  if (unsent || !syncedAt) return tag("behind", "warn");
  return tag("all sent", "good");
}
