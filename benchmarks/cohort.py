"""Peak memory and speed of `atrio batch` as a cohort grows through SIZES."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from shutil import make_archive

import click

from benchmarks.figures import Figure, report, resident_mb
from sample_data import write_study

SIZES = (100, 1000)


def peak_mb(command: list[str | Path]) -> float:
    """The most that the command and its workers held at one time."""
    peak = 0.0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as batch:
        while batch.poll() is None:
            peak = max(peak, resident_mb(batch.pid))
            time.sleep(0.2)
    if batch.returncode:
        raise click.ClickException("The batch failed.")
    return peak


def figures(sizes: Sequence[int] = SIZES) -> Iterator[Figure]:
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        study = write_study(Path(scratch) / "study").folder
        archive = make_archive(str(study), "zip", study)
        for size in sizes:
            (cohort := Path(scratch) / str(size)).mkdir()
            for index in range(size):
                (cohort / f"{index}.zip").hardlink_to(archive)
            start = time.perf_counter()
            out = cohort.with_suffix(".csv")
            peaks.append(peak_mb([sys.executable, "-m", "atrio", "batch", cohort, "--out", out]))
            note = f"{(time.perf_counter() - start) / size:.2f} s a study"
            yield Figure(f"`atrio batch`, {size:,} studies", peaks[-1], "MB", note=note)
    what = f"Its memory's growth from {sizes[0]:,} to {sizes[-1]:,}"
    yield Figure(what, 100 * (peaks[-1] / peaks[0] - 1), "%", at_most=10)


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=click.IntRange(1))
def main(sizes: tuple[int, ...]) -> None:
    report(figures(sorted(set(sizes)) or SIZES))


if __name__ == "__main__":
    main()
