"""The `atrio` command. Each public module here defines one subcommand, named `command`.

Modules import what they need inside their function, so that `atrio --help` answers at once.
"""

import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from atrio import __version__
from atrio.errors import AtrioError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(
            sys.stdout, io.TextIOWrapper
        ):  # Not every code page has ² or a name's letters.
            sys.stdout.reconfigure(errors="replace")
        try:
            return super().invoke(ctx)
        except (AtrioError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(__version__)
def main() -> None:
    """Measure the left atrium on cardiac MR. Research use: not a medical device."""
