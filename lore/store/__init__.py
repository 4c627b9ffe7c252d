"""The SQLite store: the op log, the state computed from it, and all SQL."""
