"""Examples as randomly posed, warped and restyled windows, with their targets."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from atrio.arrays import Floats
from atrio.inference.maps import CLASSES
from atrio.inference.networks import Role
from atrio.inference.window import SIZE, Window
from atrio.training.appearance import restyle, smooth_noise
from atrio.training.examples import Example, Pool

UNKNOWN_VIEW = -1
_OVERSAMPLING = 8
_GRID = np.dstack(np.meshgrid(np.arange(SIZE), np.arange(SIZE))).astype(np.float32)


class Batch(NamedTuple):
    """Unknown hinges and valve states are NaN; without hinges, the mask means nothing."""

    windows: Tensor
    masks: Tensor
    hinges: Tensor
    views: Tensor
    valves: Tensor


def draw_batch(pools: Sequence[Pool], role: Role, size: int, rng: Generator) -> Batch:
    pools = [pool for pool in pools if any(pool.groups)]  # A weak teacher may label nothing.
    shares = np.array(
        [pool.finder_share if role is Role.FINDER else pool.outliner_share for pool in pools]
    )
    rows = []
    for index in rng.choice(len(pools), size, p=shares / shares.sum()):
        groups = pools[index].groups
        group = groups[rng.integers(len(groups))]
        rows.append(_augmented(group[rng.integers(len(group))], role, rng))
    columns = (torch.from_numpy(np.array(column, np.float32)) for column in zip(*rows, strict=True))
    return Batch(*columns)


def _augmented(
    example: Example, role: Role, rng: Generator
) -> tuple[Floats, Floats, Floats, int, float]:
    window = _field_window(example, rng) if role is Role.FINDER else _atrial_window(example, rng)
    strength = rng.uniform(0, 1.6 if role is Role.FINDER else 2.8)
    warp = np.dstack([smooth_noise(rng, 4), smooth_noise(rng, 4)]) * np.float32(strength)
    columns, rows = cv2.split(_GRID + warp)
    pixels = cv2.remap(
        window.cut(example.pixels),
        columns,
        rows,
        cv2.INTER_CUBIC,
        None,
        cv2.BORDER_REFLECT,
    )

    mask, hinges = np.zeros((SIZE, SIZE), np.float32), np.full((2, 2), np.nan)
    if example.curve is not None and example.exact:
        curve = _warped(window.from_image(example.curve), warp)
        mask, hinges = _coverage(curve), curve[[0, -1]]
    view = UNKNOWN_VIEW if example.view is None else CLASSES.index(example.view)
    known_valve = example.valve_open if role is Role.OUTLINER else None
    valve = np.nan if known_valve is None else known_valve
    return restyle(pixels.astype(np.float32), rng)[None], mask[None], hinges, view, valve


def _field_window(example: Example, rng: Generator) -> Window:
    window = Window.of_field(example.pixels.shape, example.spacing_mm)
    side = np.exp(rng.uniform(-0.42, 0.2))
    return _varied(window, rng, turn_deg=180, side=side, shift=7, mirror_chance=0.5)


def _atrial_window(example: Example, rng: Generator) -> Window:
    if example.curve is None:
        field = Window.of_field(example.pixels.shape, example.spacing_mm)
        side = rng.uniform(0.2, 0.5)
        return _varied(field, rng, turn_deg=180, side=side, shift=20, mirror_chance=0.5)
    window = Window.of_atrium(example.curve, example.spacing_mm)
    # A window is sized on the fullest atrium, so most frames fill less of it.
    side = np.exp(rng.uniform(-0.14, 0.3))
    if rng.random() < 0.12:  # The finder is sometimes far out; the outliner has to recover.
        return _varied(window, rng, turn_deg=60, side=side * 1.1, shift=10, mirror_chance=0.35)
    return _varied(window, rng, turn_deg=20, side=side, shift=4, mirror_chance=0)


def _varied(
    window: Window,
    rng: Generator,
    *,
    turn_deg: float,
    side: float,
    shift: float,
    mirror_chance: float,
) -> Window:
    stretch = np.exp(rng.normal(0, 0.06))
    mirror = -1 if rng.random() < mirror_chance else 1
    return window.varied(
        turn_deg=rng.uniform(-turn_deg, turn_deg),
        zoom=(mirror * side * stretch, side / stretch),
        shift=(rng.normal(0, shift), rng.normal(0, shift)),
    )


def _warped(points: Floats, warp: Floats) -> Floats:
    """Where points end up when each pixel takes its value from `warp` further on."""
    moved = points
    for _ in range(4):
        columns, rows = np.clip(np.rint(moved), 0, SIZE - 1).astype(int).T
        moved = points - warp[rows, columns]
    return moved


def _coverage(curve: Floats) -> Floats:
    """The share of each pixel inside the curve, which teaches an edge finer than a pixel."""
    fine = np.zeros((SIZE * _OVERSAMPLING,) * 2, np.uint8)
    corners = np.rint((curve + 0.5) * _OVERSAMPLING - 0.5).astype(np.int32)
    cv2.fillPoly(fine, [corners], (255,))
    cv2.polylines(fine, [corners], True, (128,))  # The edge's own pixels are half inside.
    return cv2.resize(fine, (SIZE, SIZE), interpolation=cv2.INTER_AREA) / np.float32(255)
