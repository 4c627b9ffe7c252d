-- Each op's name under a sync key. Computed from the log when a sync needs it.
DROP TABLE seals;
CREATE TABLE seals (seq INTEGER, kid BLOB, lane BLOB NOT NULL, name BLOB NOT NULL, PRIMARY KEY (seq, kid)) WITHOUT ROWID;
CREATE INDEX seals_by_name ON seals (lane, name);
CREATE TABLE lanes (lane BLOB PRIMARY KEY, kid BLOB NOT NULL, stream TEXT NOT NULL, scope TEXT NOT NULL) WITHOUT ROWID;
CREATE TRIGGER seals_follow_ops AFTER DELETE ON ops BEGIN DELETE FROM seals WHERE seq = old.seq; END;

-- How each remote last answered. It feeds counts and back-off only; what moves never depends on it.
CREATE TABLE remotes (
    url TEXT PRIMARY KEY,
    lanes BLOB NOT NULL,           -- those for which `sent_through` holds, joined
    sent_through INTEGER NOT NULL, synced_at INTEGER NOT NULL, read_only INTEGER NOT NULL,
    held_back INTEGER NOT NULL,    -- ops up to `sent_through` that it could not be given
    lost INTEGER NOT NULL,         -- ops that it had taken, and that had to be sent again
    failures INTEGER NOT NULL, failing_since INTEGER NOT NULL, retry_at INTEGER NOT NULL,
    code TEXT NOT NULL, cause TEXT NOT NULL
);

-- Project ids that a checkout here outgrew by its first commit or its first remote.
CREATE TABLE renames (before TEXT, after TEXT, PRIMARY KEY (before, after)) WITHOUT ROWID;
