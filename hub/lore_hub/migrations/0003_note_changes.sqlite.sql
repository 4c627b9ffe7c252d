-- As triggers, these also follow an operator's own SQL.
CREATE TRIGGER note_insert AFTER INSERT ON envelopes BEGIN
    UPDATE accounts SET changes = changes + 1 WHERE id = new.account;
    DELETE FROM lane_summaries WHERE account = new.account AND lane = new.lane;
END;
CREATE TRIGGER note_delete AFTER DELETE ON envelopes BEGIN
    UPDATE accounts SET changes = changes + 1 WHERE id = old.account;
    DELETE FROM lane_summaries WHERE account = old.account AND lane = old.lane;
END;
CREATE TRIGGER note_update AFTER UPDATE ON envelopes BEGIN
    UPDATE accounts SET changes = changes + 1 WHERE id IN (old.account, new.account);
    DELETE FROM lane_summaries WHERE account IN (old.account, new.account) AND lane IN (old.lane, new.lane);
END;
