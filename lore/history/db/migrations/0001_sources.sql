-- lore's own copy of the conversations (model/sources.py). It outlives the transcripts.
CREATE TABLE threads (
    engine TEXT NOT NULL, session TEXT NOT NULL, subagent TEXT NOT NULL,
    project TEXT NOT NULL, folder TEXT NOT NULL, cwd TEXT NOT NULL,
    machine TEXT NOT NULL, origin TEXT NOT NULL, continues TEXT NOT NULL,
    first_at INTEGER NOT NULL, last_at INTEGER NOT NULL, size INTEGER NOT NULL,
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never used twice, as the word index may still name an old one
    shared INTEGER                         -- the last position that is in the log; NULL if it does not sync
);
CREATE INDEX threads_by_session ON threads (session);
CREATE TABLE entries (
    role TEXT NOT NULL, text TEXT NOT NULL, file TEXT NOT NULL, call INTEGER NOT NULL, status INTEGER,
    at INTEGER NOT NULL, key INTEGER NOT NULL UNIQUE, id INTEGER PRIMARY KEY
);
CREATE INDEX entries_by_file ON entries (file) WHERE file != '';
-- The keys of forgotten entries, so that a fork cannot bring them back.
CREATE TABLE forgotten (key INTEGER PRIMARY KEY);

-- How far each transcript has been read (store/index/bookmarks.py).
CREATE TABLE bookmarks (
    source TEXT PRIMARY KEY, path TEXT NOT NULL, stamp TEXT NOT NULL, thread INTEGER NOT NULL,
    offset INTEGER NOT NULL, checksum INTEGER NOT NULL, edges INTEGER NOT NULL, state TEXT NOT NULL,
    skipped INTEGER NOT NULL, problem TEXT NOT NULL
);
CREATE INDEX bookmarks_by_thread ON bookmarks (thread);
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
