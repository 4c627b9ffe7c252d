-- State. Computed from each item's live ops (store/beliefs/tables.py).
ALTER TABLE proposals ADD COLUMN belief TEXT NOT NULL DEFAULT '';
CREATE INDEX proposals_by_belief ON proposals (belief) WHERE belief != '';
CREATE TABLE beliefs (
    number INTEGER PRIMARY KEY,  -- its row in belief_words. Those of one scope are next to each other.
    key TEXT NOT NULL, scope TEXT NOT NULL, op TEXT NOT NULL, text TEXT NOT NULL, kind TEXT NOT NULL,
    topic TEXT NOT NULL, stated INTEGER NOT NULL, lasting INTEGER NOT NULL, prior REAL,
    valid_from INTEGER NOT NULL, valid_until INTEGER NOT NULL, written INTEGER NOT NULL,
    declared TEXT NOT NULL, successor TEXT NOT NULL,
    -- These also depend on its evidence, its outcomes and the beliefs that were merged into it.
    status TEXT, trust TEXT, witnesses INTEGER, confirmed INTEGER, refuted INTEGER, expected REAL, confidence REAL,
    importance REAL, said INTEGER, touched INTEGER, half_life INTEGER, worthy INTEGER,
    UNIQUE (key, scope)
);
CREATE INDEX beliefs_by_successor ON beliefs (successor) WHERE successor != '';
CREATE INDEX beliefs_by_topic ON beliefs (topic) WHERE topic != '';
CREATE INDEX beliefs_worthy ON beliefs (scope) WHERE worthy;
CREATE INDEX beliefs_by_fading ON beliefs (touched + 3 * half_life) WHERE status = 'active';
CREATE TABLE evidence (
    key TEXT, scope TEXT, belief TEXT NOT NULL, op TEXT NOT NULL, trust TEXT NOT NULL,
    engine TEXT NOT NULL, session TEXT NOT NULL, entry TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (key, scope)
) WITHOUT ROWID;
CREATE INDEX evidence_by_belief ON evidence (belief);
CREATE INDEX evidence_by_session ON evidence (session);
CREATE TABLE outcomes (
    key TEXT, scope TEXT, belief TEXT NOT NULL, op TEXT NOT NULL, verdict TEXT NOT NULL, actor TEXT NOT NULL,
    at INTEGER NOT NULL, PRIMARY KEY (key, scope)
) WITHOUT ROWID;
CREATE INDEX outcomes_by_belief ON outcomes (belief);
CREATE TABLE links (
    key TEXT, scope TEXT, source TEXT NOT NULL, relation TEXT NOT NULL, target TEXT NOT NULL, PRIMARY KEY (key, scope)
) WITHOUT ROWID;
CREATE INDEX links_by_source ON links (source);
CREATE INDEX links_by_target ON links (target);
CREATE TABLE mentions (key TEXT, scope TEXT, entity TEXT, PRIMARY KEY (key, scope, entity)) WITHOUT ROWID;
CREATE INDEX mentions_by_entity ON mentions (entity, scope);

-- Filled along with the state.
CREATE VIRTUAL TABLE belief_words USING fts5(text, tokenize = 'porter ascii');
CREATE TABLE unsettled (key TEXT, scope TEXT, UNIQUE (key, scope));  -- changed since the dreamer last looked

-- Known to this machine only.
CREATE TABLE uses (key TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE undecided (newer TEXT, older TEXT, scope TEXT NOT NULL, asked INTEGER NOT NULL, UNIQUE (newer, older));
-- How far each thread has been reviewed (store/reviews.py). Here, so that it commits together with what was found.
CREATE TABLE reviewed (
    engine TEXT, session TEXT, subagent TEXT, cwd TEXT, reader TEXT,
    entry INTEGER NOT NULL, at INTEGER NOT NULL, thread INTEGER NOT NULL, position INTEGER NOT NULL,
    queued INTEGER NOT NULL, halvings INTEGER NOT NULL, failures INTEGER NOT NULL, retry_at INTEGER NOT NULL,
    trouble TEXT NOT NULL, cause TEXT NOT NULL, summary TEXT NOT NULL, PRIMARY KEY (engine, session, subagent, cwd, reader)
) WITHOUT ROWID;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, at INTEGER NOT NULL, job TEXT NOT NULL, engine TEXT NOT NULL, session TEXT NOT NULL,
    model TEXT NOT NULL, notes TEXT NOT NULL
);
CREATE TABLE model_calls (day TEXT PRIMARY KEY, count INTEGER NOT NULL);
