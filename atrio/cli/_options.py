"""Options that more than one subcommand takes."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path

import click

_Command = Callable[..., None]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)

models_option = click.option(
    "--models",
    "models_folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that `atrio train` wrote, instead of the shipped models.",
)


def method_options(command: _Command) -> _Command:
    """Adds --length, --length-rule and --bsa, and hands the command one `method`."""

    @_one_of("--length", "centre-of-mass", "perpendicular", "How each view's length is drawn.")
    @_one_of("--length-rule", "shorter", "mean", "Which length the volume is divided by.")
    @_one_of("--bsa", "mosteller", "du-bois", "The formula for body surface area.")
    @wraps(command)
    def with_method(*, length: str, length_rule: str, bsa: str, **others: object) -> None:
        from atrio.results import BsaFormula, LengthConstruction, LengthRule, Method

        method = Method(LengthConstruction(length), LengthRule(length_rule), BsaFormula(bsa))
        command(method=method, **others)

    return with_method


def _one_of(flag: str, default: str, other: str, meaning: str) -> Callable[[_Command], _Command]:
    choice = click.Choice([default, other], case_sensitive=False)
    return click.option(flag, type=choice, default=default, show_default=True, help=meaning)
