-- As triggers, these also follow an operator's own SQL, and a replica that has not been upgraded yet.
-- The account comes first: its lock waits for a summary that is being saved, which the DELETE then sees.
CREATE FUNCTION note_changes() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE accounts SET changes = changes + 1 WHERE id IN (SELECT account FROM changed);
    DELETE FROM lane_summaries WHERE (account, lane) IN (SELECT account, lane FROM changed);
    RETURN NULL;
END $$;
CREATE TRIGGER note_insert AFTER INSERT ON envelopes
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION note_changes();
CREATE TRIGGER note_delete AFTER DELETE ON envelopes
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION note_changes();
CREATE TRIGGER note_update_from AFTER UPDATE ON envelopes
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION note_changes();
CREATE TRIGGER note_update_to AFTER UPDATE ON envelopes
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION note_changes();
