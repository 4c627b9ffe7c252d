-- What `hello` last said of each lane. The triggers of the next migration delete a row when its lane changes.
CREATE TABLE lane_summaries (
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    lane {bytes} NOT NULL, envelopes BIGINT NOT NULL, digest {bytes} NOT NULL,
    made_ms BIGINT NOT NULL,
    PRIMARY KEY (account, lane)
);
-- It grows with every change to the account's envelopes.
ALTER TABLE accounts ADD COLUMN changes BIGINT NOT NULL DEFAULT 0;
