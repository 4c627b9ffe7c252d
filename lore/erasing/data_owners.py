"""Who owns each file and table in the store's folder, and how each owner erases a secret and forgets a conversation.

`lore erase`, `lore forget` and catching up with another machine's erasure all run the steps of this table.
tests/erasing/test_data_owners.py fails for any file or table that has no row here.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.secret_fingerprints import ErasedSecrets
from lore.erasing import in_files, in_index, in_log
from lore.erasing.jobs import EraseJob, ForgetJob
from lore.history.indexing.forgotten_filter import ForgottenFilter


class EraseSteps(NamedTuple):
    """How an owner erases a secret. These run in the order of the rows."""

    erase: Callable[[Context, EraseJob], None]
    # Adds to the report where the secret is, and changes nothing.
    find: Callable[[Context, EraseJob], None] | None = None
    # Erases the secrets of other machines, of which only fingerprints are known. It runs in a transaction of the index.
    catch_up: Callable[[Context, sqlite3.Connection, ErasedSecrets], None] | None = None
    # For the data that a review reads or writes. Such an `erase` runs before the others, and reports what it finds.
    needs_learning_lock: bool = False


class ForgetSteps(NamedTuple):
    """How an owner forgets conversations. `forget` runs under the locks on learning and on erasing."""

    order: int  # the lowest runs first
    forget: Callable[[Context, ForgetJob], None]
    # Forgets what another machine or a restored export lists. It runs in a transaction of the index.
    catch_up: Callable[[Context, sqlite3.Connection, ForgottenFilter], None] | None = None


class DataOwner(NamedTuple):
    """A feature's stored data. A sentence in place of the steps says why it needs none of its own."""

    name: str
    erasing: EraseSteps | str
    forgetting: ForgetSteps | str
    files: Sequence[str] = ()  # patterns, from the store's folder; a * also matches a slash
    tables: Mapping[str, Sequence[str]] = {}  # by the pattern of their database
    after_catching_up: Callable[[Context], None] | None = None  # runs once the index's transaction has committed


_FOLLOWS_THE_LOG = "It is computed from the log, and changes in the same transaction."
_NO_TEXT = "It holds only ids, hashes, counts, times and lore's own words."
_ONLY_NAMES = "It holds only the names of folders, projects and remotes, which cannot be erased."
_NO_CONVERSATIONS = "It holds no text of a conversation."
_PERSONS_OWN = "The person put it there, and lore needs it as it is."

OWNERS = (
    DataOwner(
        "the list of what was erased or forgotten",
        files=["forgotten.json", "blanked.json"],
        erasing="It holds only fingerprints. The log's step adds the secret's, inside its transaction.",
        forgetting=ForgetSteps(10, in_files.list_as_forgotten),  # first, so that a crash cannot bring them back
    ),
    # The log catches up by itself, whenever it is opened or receives ops: see core/write/keep_erased_out.py.
    DataOwner(
        "the log",
        files=["lore.db"],
        tables={"lore.db": ["ops"]},
        erasing=EraseSteps(in_log.erase_secret, in_log.find_secret, needs_learning_lock=True),
        forgetting=ForgetSteps(20, in_log.forget_what_was_learned),
    ),
    DataOwner(
        "the pages of synced conversations, which are ops",
        erasing="The log's step erases it in every op.",
        forgetting=ForgetSteps(50, in_log.forget_synced_pages, in_log.forget_listed_pages),
    ),
    DataOwner(
        "the state of facts, beliefs and skills",
        tables={
            "lore.db": [
                *("facts", "proposals", "rejections", "conflicts", "skill_uses"),
                *("beliefs", "evidence", "outcomes", "links", "mentions", "belief_words", "belief_words_*"),
            ]
        },
        erasing=_FOLLOWS_THE_LOG,
        forgetting=_FOLLOWS_THE_LOG,
    ),
    DataOwner(
        "the order of the ops, and their sealed names",
        tables={
            "lore.db": [
                *("placed", "dropped", "erased", "heads", "covered", "waiting", "due"),
                *("seals", "lanes", "lane_summaries"),
            ]
        },
        erasing=_FOLLOWS_THE_LOG,
        forgetting=_FOLLOWS_THE_LOG,
    ),
    DataOwner(
        "unverified input, and damaged ops",
        tables={"lore.db": ["unverified", "set_aside"]},
        erasing="The log's step erases it there too: see core/store/text_outside_log.py.",
        forgetting="Nothing is learned or recalled from it, and what is taken into the log is swept there.",
    ),
    DataOwner(
        "the notes on reviews",
        tables={"lore.db": ["reviewed", "runs"]},
        erasing="The log's step erases it there too: see core/store/learning_progress.py.",
        forgetting="The log's step deletes the conversation's notes.",
    ),
    DataOwner(
        "this machine's bookkeeping",
        files=["leaks.json", "cache/ended/*", "cache/worker-asked", "cache/sessions.pruned", ".gitignore"],
        tables={"lore.db": ["meta", "uses", "unsettled", "undecided", "model_calls", "other_keys", "broken_envelopes"]},
        erasing=_NO_TEXT,
        forgetting=_NO_TEXT,
    ),
    DataOwner(
        "the last look at each repository", files=["cache/repositories/*"], erasing=_NO_TEXT, forgetting=_NO_TEXT
    ),
    DataOwner(
        "the settings, as they were last read",
        files=["cache/settings.json"],
        erasing="It follows config.toml, which the person wrote.",
        forgetting=_NO_CONVERSATIONS,
    ),
    DataOwner("the mark of a small memory", files=["cache/small-memory"], erasing=_NO_TEXT, forgetting=_NO_TEXT),
    DataOwner("the status line's counts", files=["cache/status/*"], erasing=_ONLY_NAMES, forgetting=_NO_CONVERSATIONS),
    DataOwner("what guards stopped", files=["guard-events.log"], erasing=_NO_TEXT, forgetting=_NO_TEXT),
    DataOwner("what instruction files state", files=["cache/instructions/*"], erasing=_NO_TEXT, forgetting=_NO_TEXT),
    DataOwner(
        "the projects of folders, and how the remotes answered",
        files=["cache/places/*", "cache/checkouts/*"],
        tables={"lore.db": ["checkouts", "renames", "remotes"]},
        erasing=_ONLY_NAMES,
        forgetting=_NO_CONVERSATIONS,
    ),
    DataOwner(
        "backups, and damaged databases",
        files=["backups/*"],
        tables={"backups/*": ["*"]},
        erasing="The log's purge deletes them all, and the index's purge deletes the copies of the index.",
        forgetting=ForgetSteps(70, in_log.purge),
    ),
    DataOwner(
        "what the hook told each conversation",
        files=["cache/sessions/*"],
        erasing="It holds facts from the log, whose purge deletes it.",
        forgetting="It holds facts from the log, whose purge deletes it.",
    ),
    DataOwner(
        "the copies of git remotes",
        files=["cache/git/*"],
        erasing="They are sealed. The log's purge marks them as stale, and the next sync deletes them.",
        forgetting="They are sealed. The log's purge marks them as stale, and the next sync deletes them.",
    ),
    # It forgets last, since the traces' step reads it, and since its purge can fail.
    DataOwner(
        "the index of conversations and documents",
        files=["index.db"],
        tables={
            "index.db": ["threads", "thread_groups", "entries", "forgotten", "bookmarks", "meta", "words", "words_*"]
        },
        erasing=EraseSteps(
            in_index.erase_secret, in_index.find_secret, in_index.erase_listed_secrets, needs_learning_lock=True
        ),
        forgetting=ForgetSteps(90, in_index.forget, in_index.forget_listed),
    ),
    DataOwner(
        "traces",
        files=["traces/*"],
        erasing=EraseSteps(in_files.erase_in_traces, in_files.find_in_traces, in_files.erase_listed_in_traces),
        forgetting=ForgetSteps(40, in_files.forget_traces, in_files.forget_listed_traces),
    ),
    DataOwner(
        "the reports of experiments",
        files=["experiments/*"],
        erasing=EraseSteps(in_files.erase_in_reports, in_files.find_in_reports, in_files.erase_listed_in_reports),
        forgetting="They hold the output of the person's suite, and belong to no conversation.",
    ),
    DataOwner(
        "the hook's last failure",
        files=["cache/hook-failure.json"],
        erasing=EraseSteps(in_files.delete_hook_failure, catch_up=in_files.delete_hook_failure),
        forgetting=_NO_CONVERSATIONS,
    ),
    DataOwner(
        "the worker's last failure",
        files=["cache/worker-failure.json"],
        erasing=EraseSteps(in_files.delete_worker_failure, catch_up=in_files.delete_worker_failure),
        forgetting=ForgetSteps(60, in_files.delete_worker_failure, in_files.delete_worker_failure),
    ),
    DataOwner(
        "installed skills, here or in the agents' folders",
        files=["skills/*"],
        erasing=EraseSteps(in_files.erase_in_skills, in_files.find_in_skills, in_files.erase_listed_in_skills),
        forgetting="A person approved them, so they stay, as facts do.",
    ),
    # The index's purge deletes the vectors of conversations. These steps are for those of facts and beliefs.
    DataOwner(
        "vectors",
        files=["vectors.db", "vectors.db.new"],
        tables={"vectors.db*": ["pieces", "marks", "notes", "meta"]},
        erasing=EraseSteps(in_files.delete_stale_vectors),
        forgetting=ForgetSteps(30, in_files.delete_stale_vectors),
        after_catching_up=in_files.delete_stale_vectors,
    ),
    DataOwner("where the reranker is", files=["cache/rerank-model.json"], erasing=_ONLY_NAMES, forgetting=_NO_TEXT),
    DataOwner(
        "the list of documents",
        files=["documents.json"],
        erasing="It holds only paths. The documents' text is in the index.",
        forgetting=_NO_CONVERSATIONS,
    ),
    DataOwner(
        "notes of damage",
        files=["cache/damage.json", "cache/lost-ops.json", "cache/lost-index.json", "cache/index-made"],
        erasing=_NO_TEXT,
        forgetting=_NO_TEXT,
    ),
    DataOwner(
        "settings, and approved variables",
        files=["config.toml", "variables.json"],
        erasing=_PERSONS_OWN,
        forgetting=_NO_CONVERSATIONS,
    ),
    DataOwner(
        "keys",
        files=["keys/store.key", "keys/sync.key", "keys/retired.keys", "keys/models.json"],
        erasing="lore needs them as they are. A leaked key is replaced, not erased.",
        forgetting=_NO_CONVERSATIONS,
    ),
    DataOwner(
        "the hubs' tokens, and the hashes of lore's own",
        files=["keys/tokens.json", "keys/api-tokens.json"],
        erasing="lore needs them as they are. A leaked token is revoked, not erased.",
        forgetting=_NO_CONVERSATIONS,
    ),
    DataOwner("locks", files=["*.lock"], erasing="They are empty.", forgetting="They are empty."),
)


def erase_steps() -> list[EraseSteps]:
    return [owner.erasing for owner in OWNERS if isinstance(owner.erasing, EraseSteps)]


def forget_steps() -> list[ForgetSteps]:
    steps = [owner.forgetting for owner in OWNERS if isinstance(owner.forgetting, ForgetSteps)]
    return sorted(steps, key=lambda step: step.order)
