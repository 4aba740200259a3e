"""`atrio train`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from atrio.training.examples import Example

_PHANTOM_SEEDS = range(1000, 1120)
"""Far from the seeds that `atrio sample` and the tests use."""


@click.command("train")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The folder with labels.json, sunnybrook/, dsb/ and wholeheart/.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="runs/cine",
    show_default=True,
    help="Where models and checkpoints go. A stopped run goes on from here.",
)
@click.option(
    "--effort",
    type=click.FloatRange(0, 100, min_open=True),
    default=1.0,
    show_default=True,
    help="Training steps, as a multiple of the shipped model's.",
)
def command(data: Path, out: Path, effort: float) -> None:
    """Train the cine networks and write them as ONNX."""
    try:
        from atrio.training.recipe import train
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"Training needs {error.name}. Install Atrio with its `server` extra."
        ) from error

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("atrio").setLevel(logging.INFO)
    train(data, out, phantoms(_PHANTOM_SEEDS), effort=effort)
    click.echo(f"Wrote the models to {out}. Score them with `atrio evaluate --models {out}`.")


def phantoms(seeds: range) -> list["Example"]:
    """Frames of the sample heart, which the library itself may not import."""
    import numpy as np

    from atrio.geometry.outline import Outline
    from atrio.training.examples import Example
    from sample_data import render

    rng = np.random.default_rng(0)
    examples = []
    for seed in seeds:
        for view in ("2ch", "4ch"):
            for phase in (rng.random(), rng.random(), *rng.uniform(0.3, 0.55, 2)):
                frame = render(seed, view, phase)
                assert frame.outline is not None
                curve = Outline.through(frame.outline).curve
                examples.append(Example(frame.pixels, view, curve, True, float(frame.valve_open)))
        for decoy, name in (("3ch", "3ch"), ("rv2ch", "other"), ("sax", "other")):
            examples.append(Example(render(seed, decoy, rng.random()).pixels, name))
    return examples
