-- For listings and charts that go by time, among many beliefs.
CREATE INDEX beliefs_by_time ON beliefs (said);
CREATE INDEX curated ON placed (at) WHERE class NOT IN ('belief', 'session');
