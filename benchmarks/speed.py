"""A whole study beside an nnU-Net-shaped network's forward pass: `python -m benchmarks.speed`.

Atrio is timed in a warm process from files to result, with view choice and quality control. The
network is timed on its forward pass alone, over the same frames, without mirroring.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import click
import torch
from monai.inferers.utils import sliding_window_inference
from monai.networks.nets.dynunet import DynUNet

from atrio.api import measure_study, segment_scan
from benchmarks.segment import cost, write_scan
from sample_data import write_study

_FULL_FIELD = (320, 320, 88)
"""400 × 400 × 110 mm at 1.25 mm."""


def nnunet(dimensions: int, filters: tuple[int, ...]) -> DynUNet:
    strides = [1] + [2] * (len(filters) - 1)
    return DynUNet(dimensions, 1, 2, [3] * len(filters), strides, strides[1:], filters).eval()


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


@torch.inference_mode()
def compare_cines(study: Path) -> None:
    tracings = measure_study(study).proposal.delineation.tracings.values()
    count = sum(len(tracing.cine.frames) for tracing in tracings)
    network = nnunet(2, (32, 64, 128, 256, 512, 512))
    frames = torch.randn(count, 1, 1, 256, 224)
    network(frames[0])
    theirs = seconds(lambda: [network(frame) for frame in frames], 1)
    ours = seconds(partial(measure_study, study), 7)
    _report(f"{study.name}, {count} frames", ours, theirs)
    cold_s, _, megabytes = min(cost("-m", "atrio", "measure", study) for _ in range(3))
    click.echo(f"  cold `atrio measure`: {cold_s:.2f} s, {megabytes:.0f} MB")


@torch.inference_mode()
def compare_scans(folder: Path) -> None:
    write_scan(folder)
    segment_scan(folder / "dicom")
    network, scan = nnunet(3, (32, 64, 128, 256, 320)), torch.randn(1, 1, *_FULL_FIELD)
    theirs = seconds(lambda: sliding_window_inference(scan, (96, 80, 96), 1, network, 0.5), 1)
    _report("640 × 640 × 88 scan", seconds(partial(segment_scan, folder / "dicom"), 3), theirs)


def _report(name: str, ours: float, theirs: float) -> None:
    click.echo(f"{name}: Atrio {ours:.3f} s, the network {theirs:.1f} s: {theirs / ours:.0f} times")


@click.command(help=__doc__)
@click.argument("studies", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--3d/--no-3d", "with_3d", default=True, help="The 3D network takes minutes.")
def main(studies: tuple[Path, ...], with_3d: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        sample = Path(name) / "sample"
        write_study(sample, seed=11)
        for study in (sample, *studies):
            compare_cines(study)
        if with_3d:
            compare_scans(Path(name))
    command = [sys.executable, "-m", "atrio", "--help"]
    help_s = seconds(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True), 5)
    click.echo(f"`atrio --help`: {help_s:.2f} s")


if __name__ == "__main__":
    main()
