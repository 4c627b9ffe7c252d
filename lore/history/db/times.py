"""The times of what the index has seen."""

import sqlite3


def seen(db: sqlite3.Connection) -> list[int]:
    """Return when each thread last spoke, and when each transcript that was left out was last changed."""
    times = [at for (at,) in db.execute("SELECT last_at FROM threads")]
    for (stamp,) in db.execute("SELECT stamp FROM bookmarks WHERE NOT thread"):
        words = stamp.split()  # the inode, the size, and two times in nanoseconds
        if len(words) == 4 and words[2].isdecimal():
            times.append(int(words[2]) // 1_000_000)
    return times
