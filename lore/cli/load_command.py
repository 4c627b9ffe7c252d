"""Importing a command only when it is asked for."""

import importlib

import click


def load_command(module_name: str, name: str) -> click.Command:
    """Import a module, and return its command of this name."""
    module = importlib.import_module(module_name)
    commands = [member for member in vars(module).values() if isinstance(member, click.Command)]
    return next(command for command in commands if command.name == name)
