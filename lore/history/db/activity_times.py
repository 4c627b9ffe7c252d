"""The times of the activity that the index has seen, which tell whether the clock was set back."""

import sqlite3


def all_seen(db: sqlite3.Connection) -> list[int]:
    """Return when each thread last spoke, and when each transcript that was left out was last changed."""
    times = [at for (at,) in db.execute("SELECT last_at FROM threads")]
    for (stamp,) in db.execute("SELECT stamp FROM bookmarks WHERE NOT thread"):
        fields = stamp.split()  # the inode, the size, and two times in nanoseconds
        if len(fields) == 4 and fields[2].isdecimal():
            times.append(int(fields[2]) // 1_000_000)
    return times
