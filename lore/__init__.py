"""The memory that coding agents share. The modules of this package are private; see docs/commands.md."""

__version__ = "0.1.0"
