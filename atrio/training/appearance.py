"""Random changes that make one scanner's images look like another's."""

import cv2
import numpy as np
from numpy.random import Generator

from atrio.arrays import Floats
from atrio.inference.window import SIZE, normalise
from atrio.training.examples import Example


def restyle(window: Floats, rng: Generator) -> Floats:
    """A normalised window with other shading, contrast, sharpness, artefacts and noise."""
    image = normalise(window[None])[0]
    for chance, change in (
        (0.6, _shade),
        (0.3, _dull_blood),
        (0.15, _band),
        (0.2, _equalise),
        (0.75, _bend_contrast),
        (0.25, _blur),
        (0.45, _sharpen),
        (0.15, _ghost),
        (0.5, _add_noise),
    ):
        if rng.random() < chance:
            image = np.maximum(change(image, rng), 0).astype(np.float32)
    return np.asarray(normalise(image[None])[0] * np.float32(rng.uniform(0.88, 1.12)))


def smooth_noise(rng: Generator, cells: int) -> Floats:
    """A (SIZE, SIZE) field of about unit spread, with `cells` bumps a side."""
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC).astype(np.float32)


def not_hearts() -> list[Example]:
    """Noise and blobs of every grain, some inside a round outline like a head's."""
    rng = np.random.default_rng(0)
    radius = np.hypot(*np.mgrid[:SIZE, :SIZE] - SIZE / 2) / SIZE
    examples = []
    for _ in range(300):
        grains = [smooth_noise(rng, int(2 ** rng.uniform(1.5, 6.5))) for _ in range(3)]
        pixels = np.clip(np.tensordot(rng.random(3), grains, 1), *rng.uniform([-3, 0.2], [0, 3]))
        pixels = (pixels - pixels.min()) * (radius < rng.uniform(0.25, 0.8))
        examples.append(Example(pixels.astype(np.float32), "other"))
    return examples


def _smoothed(image: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(image, (0, 0), sigma).astype(np.float32)


def _shade(image: Floats, rng: Generator) -> Floats:
    return np.asarray(
        image * np.exp(smooth_noise(rng, int(rng.integers(2, 5))) * rng.uniform(0.05, 0.3))
    )


def _dull_blood(image: Floats, rng: Generator) -> Floats:
    """Flow darkens blood in patches, most of all at 3 T."""
    patches = np.maximum(smooth_noise(rng, int(rng.integers(8, 24))), 0)
    return np.asarray(image * (1 - np.clip(image - 0.4, 0, 0.5) * patches * rng.uniform(0.1, 0.5)))


def _band(image: Floats, rng: Generator) -> Floats:
    """Off-resonance draws dark bands across balanced steady-state images."""
    phase = smooth_noise(rng, 3) + rng.uniform(-1.5, 1.5)
    return np.asarray(
        image * (1 - rng.uniform(0.2, 0.7) * np.exp(-((phase / rng.uniform(0.04, 0.15)) ** 2)))
    )


def _equalise(image: Floats, rng: Generator) -> Floats:
    levels = (np.minimum(image, 1.6) * 159).astype(np.uint8)
    return np.asarray(cv2.createCLAHE(rng.uniform(1, 3), (3, 3)).apply(levels) / np.float32(159))


def _bend_contrast(image: Floats, rng: Generator) -> Floats:
    levels = np.linspace(0, 1.6, 7)
    bent = np.r_[0, np.exp(rng.normal(0, 0.35, 6)).cumsum()]
    mapped: Floats = np.interp(image, levels, bent / bent[4]) ** np.exp(rng.uniform(-0.35, 0.5))
    return mapped


def _blur(image: Floats, rng: Generator) -> Floats:
    return _smoothed(image, rng.uniform(0.4, 1.2))


def _sharpen(image: Floats, rng: Generator) -> Floats:
    sigma = rng.uniform(0.8, 3.5)
    return np.asarray(
        image + rng.uniform(0.3, 2.2) / np.sqrt(sigma) * (image - _smoothed(image, sigma))
    )


def _ghost(image: Floats, rng: Generator) -> Floats:
    return image + rng.uniform(0.03, 0.15) * np.roll(image, rng.integers(8, 88), rng.integers(2))


def _add_noise(image: Floats, rng: Generator) -> Floats:
    spread = rng.uniform(0.005, 0.08)
    cells = int(rng.integers(SIZE // 2, SIZE + 1))
    return np.hypot(image + spread * smooth_noise(rng, cells), spread * smooth_noise(rng, cells))
