-- The log. Ids are SHA-256 in hex; `mac` is an HMAC of `data` under the store key.
CREATE TABLE ops (
    seq   INTEGER PRIMARY KEY AUTOINCREMENT,
    id    TEXT NOT NULL UNIQUE,
    data  BLOB NOT NULL,
    mac   BLOB NOT NULL,
    local INTEGER NOT NULL  -- written here, not received
);
CREATE TABLE set_aside (id TEXT PRIMARY KEY, data BLOB NOT NULL, local INTEGER NOT NULL);
CREATE TABLE seals (id TEXT, kid TEXT, name TEXT NOT NULL, PRIMARY KEY (id, kid)) WITHOUT ROWID;

CREATE TRIGGER ops_never_change BEFORE UPDATE ON ops
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER ops_never_vanish BEFORE DELETE ON ops
WHEN NOT EXISTS (SELECT 1 FROM erased WHERE id = old.id) AND NOT EXISTS (SELECT 1 FROM set_aside WHERE id = old.id)
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

-- How the ops relate. Computed from the log.
CREATE TABLE placed (
    id TEXT PRIMARY KEY, class TEXT NOT NULL, scope TEXT NOT NULL, key TEXT NOT NULL,
    verb TEXT NOT NULL,  -- empty for an op that needs a newer lore
    at INTEGER NOT NULL, applied INTEGER NOT NULL, live INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX placed_by_item ON placed (key, live);
CREATE TABLE dropped (id TEXT, class TEXT, scope TEXT, key TEXT, PRIMARY KEY (id, class, scope, key)) WITHOUT ROWID;
CREATE TABLE erased (id TEXT, class TEXT, scope TEXT, key TEXT, PRIMARY KEY (id, class, scope, key)) WITHOUT ROWID;
CREATE TABLE heads (stream TEXT, scope TEXT, id TEXT, UNIQUE (stream, scope, id));
CREATE TABLE covered (id TEXT PRIMARY KEY) WITHOUT ROWID;  -- stubs that are present
-- A waiter is an op id, or "<stubbed id> <id of the op that holds the stub>".
CREATE TABLE waiting (missing TEXT, waiter TEXT, PRIMARY KEY (missing, waiter)) WITHOUT ROWID;
CREATE INDEX waiting_by_waiter ON waiting (waiter);
CREATE TABLE due (waiter TEXT UNIQUE);

-- State. Computed from each item's live ops.
CREATE TABLE facts (
    key TEXT, class TEXT, scope TEXT, rank TEXT NOT NULL, text TEXT NOT NULL, mark TEXT NOT NULL,
    name TEXT NOT NULL,  -- its path or topic, if it has one
    expires INTEGER NOT NULL, op TEXT NOT NULL,
    PRIMARY KEY (key, class, scope)
);
CREATE INDEX facts_in_order ON facts (class, scope, rank, key, expires, text);
CREATE INDEX facts_by_mark ON facts (mark);
CREATE INDEX facts_by_name ON facts (name) WHERE name != '';
CREATE TABLE proposals (
    key TEXT, class TEXT, scope TEXT, id TEXT, mark TEXT NOT NULL, gist TEXT NOT NULL, over_cap INTEGER NOT NULL,
    PRIMARY KEY (key, class, scope, id)
);
CREATE INDEX proposals_by_scope ON proposals (class, scope, gist, id);
CREATE TABLE rejections (key TEXT, class TEXT, scope TEXT, mark TEXT, PRIMARY KEY (key, class, scope, mark));
CREATE INDEX rejections_by_mark ON rejections (mark);
CREATE TABLE conflicts (key TEXT, class TEXT, scope TEXT, id TEXT NOT NULL, PRIMARY KEY (key, class, scope));

-- Known to this machine only.
CREATE TABLE unverified (
    id TEXT PRIMARY KEY, class TEXT NOT NULL, scope TEXT NOT NULL, key TEXT NOT NULL, at INTEGER NOT NULL,
    text TEXT,            -- scrubbed; empty for a removal, NULL for any other verb
    value BLOB,           -- scrubbed
    data BLOB NOT NULL,   -- empty when the op held a secret
    tag TEXT NOT NULL, machine TEXT NOT NULL, dismissed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX unverified_by_item ON unverified (key);
CREATE TABLE other_keys (kid TEXT PRIMARY KEY, at INTEGER NOT NULL);
CREATE TABLE broken_envelopes (name TEXT UNIQUE);
CREATE TABLE checkouts (folder TEXT PRIMARY KEY, project TEXT NOT NULL);
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
