"""What the hook uses of `sqlite3` (light). Importing that package loads `datetime`, a tenth of a prompt's wait.

These are the very objects that `sqlite3` exports, so connections and errors pass between the two.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3 as driver
else:
    import _sqlite3 as driver

connect = driver.connect
Error = driver.Error
OperationalError = driver.OperationalError
CANNOT_MAKE_FILES = (driver.SQLITE_CANTOPEN, driver.SQLITE_READONLY, driver.SQLITE_IOERR, driver.SQLITE_FULL)
