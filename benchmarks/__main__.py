"""Atrio's speed and memory, each figure beside its target. Name PARTS to run only those.

Exits with 1 if a target is missed. Leave the machine idle meanwhile.
"""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.figures import Figure, collect, report

PARTS = ("speed", "segment", "dicomweb", "browser", "server", "cohort")
"""Modules here, each with a function `figures`."""
_TAKE_STUDIES = ("speed", "dicomweb")


def run(parts: tuple[str, ...], studies: tuple[Path, ...]) -> Iterator[Figure]:
    """Each part has a process of its own, so that no part's threads or memory slow the next."""
    for part in parts:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            arguments = [studies] if part in _TAKE_STUDIES else []
            yield from process.submit(collect, part, *arguments).result()


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option(
    "--study",
    "studies",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A folder or ZIP to time beside the synthetic studies. May be repeated.",
)
def main(parts: tuple[str, ...], studies: tuple[Path, ...]) -> None:
    report(run(parts or PARTS, studies))


if __name__ == "__main__":
    main()
