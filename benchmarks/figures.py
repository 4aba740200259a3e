"""What the benchmarks share: a figure beside its target, and ways to take one."""

import importlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import click
import psutil

# A small process stands between, since a direct child inherits this one's peak memory.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        bounds = {"at most": self.at_most, "at least": self.at_least}
        target = ", ".join(f"{word} {n:,g}" for word, n in bounds.items() if n is not None)
        verdict = "MISSED" if self.missed else target and "met"
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.what} | {value} {self.unit} | {target} | {verdict} | {self.note} |"


def collect(part: str, *arguments: object) -> list[Figure]:
    return list(importlib.import_module(f"benchmarks.{part}").figures(*arguments))


def report(figures: Iterable[Figure]) -> None:
    """Print a Markdown table as the figures come, and exit with 1 if one misses its target."""
    click.echo("| What | Measured | Target | | Note |\n|---|---|---|---|---|")
    missed = False
    for figure in figures:
        click.echo(figure)
        missed |= figure.missed
    sys.exit(missed)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def cold(*arguments: object, repeats: int = 3) -> tuple[float, float]:
    """The median seconds and peak megabytes of `atrio` with these arguments, in a new process."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, "-m", "atrio", *map(str, arguments)]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(repeats)]
    wall_s, peak_mb = map(median, zip(*runs, strict=True))
    return wall_s, peak_mb


def resident_mb(pid: int) -> float:
    """What a process and its descendants hold now."""
    root, total = psutil.Process(pid), 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20
