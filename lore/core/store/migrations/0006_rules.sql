-- State, filled by the replay that follows.
ALTER TABLE facts ADD COLUMN kind TEXT NOT NULL DEFAULT '';
ALTER TABLE facts ADD COLUMN paths TEXT NOT NULL DEFAULT '';   -- its globs, one on each line
ALTER TABLE facts ADD COLUMN guards TEXT NOT NULL DEFAULT '';  -- a JSON list, or nothing
DROP INDEX facts_in_order;
CREATE INDEX facts_in_order ON facts (class, scope, rank, key, expires, text, paths, kind);
CREATE INDEX facts_with_guards ON facts (class, scope, expires, key, text, paths, guards) WHERE guards != '';

-- The queue is counted from this alone.
DROP INDEX proposals_by_scope;
CREATE INDEX proposals_by_scope ON proposals (class, scope, gist, id, mark, over_cap);

CREATE INDEX ops_that_know_guards ON ops (id) WHERE instr(data, CAST('"knows_guards":true' AS BLOB));

-- An erasure computes again what the ops of one item drop.
CREATE INDEX dropped_by_item ON dropped (key);

-- The count and digest of a lane's names, as a sync compares them. A row goes when its lane changes.
CREATE TABLE lane_summaries (lane BLOB PRIMARY KEY, count INTEGER NOT NULL, digest BLOB NOT NULL) WITHOUT ROWID;
CREATE TRIGGER summary_ends_with_new_name AFTER INSERT ON seals
BEGIN DELETE FROM lane_summaries WHERE lane = new.lane; END;
CREATE TRIGGER summary_ends_with_lost_name AFTER DELETE ON seals
BEGIN DELETE FROM lane_summaries WHERE lane = old.lane; END;
