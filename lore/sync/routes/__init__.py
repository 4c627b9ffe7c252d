"""The ways to reach a remote. Each answers the same calls, and is loaded only when it is used."""
