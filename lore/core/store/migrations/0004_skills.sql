-- State. Computed from each item's live ops (store/skills.py). The skills themselves are rows of `facts`.
CREATE TABLE skill_uses (
    key TEXT, scope TEXT, skill TEXT NOT NULL, at INTEGER NOT NULL, op TEXT NOT NULL, PRIMARY KEY (key, scope)
) WITHOUT ROWID;
CREATE INDEX skill_uses_by_skill ON skill_uses (skill, at);
-- Every version that a skill has had, retired ones too.
CREATE INDEX skill_versions ON placed (at) WHERE class = 'skill' AND verb IN ('put', 'del');
