-- With these, a search chooses among the threads (thread_sets.py) and reads only a few of their rows.
CREATE INDEX threads_by_place ON threads (project, folder, cwd, machine, engine, size, subagent);

-- With this, a new transcript is compared with those that are gone without reading every bookmark.
CREATE INDEX bookmarks_gone ON bookmarks (path) WHERE stamp = 'gone';

-- The totals of each agent's threads in each folder. Only the triggers below write them.
CREATE TABLE thread_groups (
    project TEXT NOT NULL, folder TEXT NOT NULL, cwd TEXT NOT NULL, machine TEXT NOT NULL, engine TEXT NOT NULL,
    thread_count INTEGER NOT NULL,
    entry_count INTEGER NOT NULL,
    main_count INTEGER NOT NULL,  -- of the threads that are no subagent's
    PRIMARY KEY (project, folder, cwd, machine, engine)
) WITHOUT ROWID;

INSERT INTO thread_groups
SELECT project, folder, cwd, machine, engine, count(*), sum(size), sum(subagent = '')
FROM threads GROUP BY project, folder, cwd, machine, engine;

CREATE TRIGGER thread_added AFTER INSERT ON threads BEGIN
    INSERT INTO thread_groups
    VALUES (new.project, new.folder, new.cwd, new.machine, new.engine, 1, new.size, new.subagent = '')
    ON CONFLICT (project, folder, cwd, machine, engine) DO UPDATE SET
        thread_count = thread_count + 1,
        entry_count = entry_count + new.size,
        main_count = main_count + (new.subagent = '');
END;

CREATE TRIGGER thread_deleted AFTER DELETE ON threads BEGIN
    UPDATE thread_groups SET
        thread_count = thread_count - 1,
        entry_count = entry_count - old.size,
        main_count = main_count - (old.subagent = '')
    WHERE (project, folder, cwd, machine, engine) = (old.project, old.folder, old.cwd, old.machine, old.engine);
END;

CREATE TRIGGER thread_changed AFTER UPDATE OF project, folder, cwd, machine, engine, size, subagent ON threads BEGIN
    INSERT INTO thread_groups
    VALUES (new.project, new.folder, new.cwd, new.machine, new.engine, 1, new.size, new.subagent = '')
    ON CONFLICT (project, folder, cwd, machine, engine) DO UPDATE SET
        thread_count = thread_count + 1,
        entry_count = entry_count + new.size,
        main_count = main_count + (new.subagent = '');
    UPDATE thread_groups SET
        thread_count = thread_count - 1,
        entry_count = entry_count - old.size,
        main_count = main_count - (old.subagent = '')
    WHERE (project, folder, cwd, machine, engine) = (old.project, old.folder, old.cwd, old.machine, old.engine);
END;

-- So that nothing is left of a project that was forgotten.
CREATE TRIGGER thread_group_emptied AFTER UPDATE ON thread_groups WHEN new.thread_count = 0 BEGIN
    DELETE FROM thread_groups
    WHERE (project, folder, cwd, machine, engine) = (new.project, new.folder, new.cwd, new.machine, new.engine);
END;
