-- It has all that a search needs to choose among the threads (thread_sets.py), which then reads only a few rows.
CREATE INDEX threads_by_place ON threads (project, folder, cwd, machine, engine, size, subagent);
