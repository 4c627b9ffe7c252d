-- For both databases. {bytes} is the type of binary data, and times are seconds since 1970.
CREATE TABLE accounts (
    id BIGINT PRIMARY KEY, name TEXT NOT NULL UNIQUE,
    kid {bytes},  -- pinned by the first put
    used BIGINT NOT NULL DEFAULT 0, quota BIGINT NOT NULL
);
CREATE TABLE tokens (
    hash {bytes} PRIMARY KEY,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    writable BOOLEAN NOT NULL, label TEXT NOT NULL, created BIGINT NOT NULL
);
CREATE INDEX tokens_by_account ON tokens (account);
CREATE TABLE invites (
    lookup {bytes} PRIMARY KEY,  -- hashed, so that a copy of the database redeems nothing
    token {bytes} NOT NULL REFERENCES tokens ON DELETE CASCADE,
    wrapped {bytes} NOT NULL, writable BOOLEAN NOT NULL, expires BIGINT NOT NULL
);
CREATE INDEX invites_by_token ON invites (token);
CREATE TABLE envelopes (
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    lane {bytes} NOT NULL, name {bytes} NOT NULL, data {bytes} NOT NULL,
    PRIMARY KEY (account, lane, name)
);
