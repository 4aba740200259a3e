"""Options that more than one subcommand takes."""

from pathlib import Path

import click

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)

models_option = click.option(
    "--models",
    "models_folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that `atrio train` wrote, instead of the shipped models.",
)
