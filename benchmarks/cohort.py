"""Peak memory and speed of `atrio batch` as a cohort grows: `python -m benchmarks.cohort [N...]`.

Exits with 1 if the largest cohort needs over 10% more memory than the smallest.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from shutil import make_archive

import click
import psutil

from sample_data import write_study

ALLOWED_GROWTH = 1.10


def peak_mb(command: list[str | Path]) -> float:
    """The most that the command and its workers held at one time."""
    peak = 0
    with psutil.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as batch:
        while batch.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (batch, *batch.children())))
            time.sleep(0.2)
    if batch.returncode:
        raise click.ClickException("The batch failed.")
    return peak / 1e6


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int)
def main(sizes: tuple[int, ...]) -> None:
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        study = write_study(Path(scratch) / "study").folder
        archive = make_archive(str(study), "zip", study)
        for size in sorted(sizes or (100, 1000)):
            (cohort := Path(scratch) / str(size)).mkdir()
            for index in range(size):
                (cohort / f"{index}.zip").hardlink_to(archive)
            start = time.perf_counter()
            out = cohort.with_suffix(".csv")
            peaks.append(peak_mb([sys.executable, "-m", "atrio", "batch", cohort, "--out", out]))
            each_s = (time.perf_counter() - start) / size
            click.echo(f"{size} studies: {peaks[-1]:.0f} MB at most, {each_s:.2f} s a study")
    sys.exit(peaks[-1] > ALLOWED_GROWTH * peaks[0])


if __name__ == "__main__":
    main()
