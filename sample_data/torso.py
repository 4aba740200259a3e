"""The still body round the heart, painted in patient coordinates (left, posterior, superior)."""

import numpy as np

from sample_data.shapes import Canvas, Floats, blend, ellipsoid, mottle, tube
from sample_data.subject import Subject

_LUNG = 0.03


def paint_torso(canvas: Canvas, subject: Subject, points_mm: Floats) -> Floats:
    """Paint the torso at (3, n) points, and return the coils' sensitivity at each."""
    contrast = subject.contrast
    broad, coarse, fine = (mottle(points_mm, subject.seed, grain) for grain in (60, 19, 6))
    points = points_mm / subject.size
    x, y, z = points
    muscle = contrast.muscle * (0.85 + 0.08 * fine + 0.06 * coarse)
    fat = contrast.fat * (1 + 0.04 * fine + 0.04 * broad)
    # A long atrium gets a deeper chest, not a place inside the spine.
    spine_y = 32 + 0.62 * subject.la_length_mm / subject.size

    middle_y, half_depth = (spine_y - 44) / 2, (spine_y + 108) / 2
    ribcage = (np.abs(x / 124) ** 2.5 + np.abs((y - middle_y) / half_depth) ** 2.5) ** 0.4
    ribcage = (ribcage - 1) * 105 + (z - 20).clip(0) ** 2 / 420
    wall = ribcage - 17 - 2 * broad - (z - 20).clip(0) ** 2 / 600
    skin = wall - subject.skin_fat_mm * (1 + 0.15 * broad)
    canvas.paint(skin - 1.5, muscle)
    canvas.paint(skin, fat)
    canvas.paint(wall, muscle)
    fascia = np.abs(ribcage - 11 - 2.5 * broad) - 0.5 - 0.9 * coarse
    canvas.paint(np.maximum(fascia, wall), fat, 0.8)
    ribs = np.hypot(ribcage - 4, ((z - 0.35 * y) % 27 - 13.5) * 0.6) - 3.6
    canvas.paint(ribs - 1.3, _LUNG)
    canvas.paint(ribs, fat * 0.4)

    canvas.paint(ribcage - 1, fat * 0.6)
    canvas.paint(ribcage, _LUNG * (1 + 0.3 * coarse))
    vessels = np.hypot(fine - 1, coarse - 1.1) * 5 - 3.4 + np.hypot(np.abs(x) - 55, y - 30) / 45
    canvas.paint(np.maximum(vessels + np.abs(z - 15) / 70, ribcage + 12), 0.4, 0.5)
    mediastinum = ellipsoid(points, (2, 8, 60), (25, 70, 125)) + 1.5 * coarse
    canvas.paint(np.maximum(mediastinum, ribcage), muscle)
    streaks = 2.5 * np.abs(coarse + 0.35 * fine) - 0.4 - (z - 20).clip(-30, 60) / 45
    canvas.paint(np.maximum(np.maximum(mediastinum, ribcage) + 1, streaks), fat * 0.6)
    canvas.paint(tube(points, ((-4, 44, 62), (0, 40, 220)), 8), _LUNG)

    dome = np.minimum(np.hypot(x + 62, y - 5) ** 2 / 130 + 30, np.hypot(x - 50, y) ** 2 / 260 + 52)
    fat_pad = ellipsoid(points, (45, -62, -62), (62, 30, 24 + 3 * subject.heart_fat_mm))
    canvas.paint(np.maximum(fat_pad + 2 * coarse, ribcage + 1), fat * 0.85)
    abdomen = np.maximum((z + dome) * 0.8, ribcage)
    canvas.paint(abdomen, muscle)
    canvas.paint(abdomen + 3, fat * 0.85)
    bowel = 4 * (coarse + 0.7 * broad) - 1.5
    canvas.paint(np.maximum(abdomen + 6, bowel), contrast.muscle * (1.2 + 0.15 * fine))
    liver = np.maximum(ellipsoid(points, (-55, 0, -75), (108, 100, 78)) + 2 * broad, abdomen + 1)
    canvas.paint(liver, contrast.liver * (1 + 0.05 * fine + 0.04 * coarse))
    canvas.paint(np.maximum(liver + 12, np.hypot(fine, coarse + 1.2) * 5 - 2.4), 0.75, 0.7)
    stomach = np.maximum(ellipsoid(points, (66, 8, -104), (36, 42, 34)) + broad, abdomen + 4)
    canvas.paint(stomach, muscle)
    canvas.paint(stomach + 4, 0.45 + 0.03 * fine + 0.1 * np.tanh(y / 6))
    spleen = np.maximum(ellipsoid(points, (92, 68, -108), (34, 30, 50)), abdomen + 3)
    canvas.paint(spleen, contrast.liver * (1.4 + 0.04 * fine))

    vertebrae = np.hypot(x, (y - spine_y) * 1.15) - 17
    back = np.maximum(np.hypot(x * 0.7, y - spine_y - 40) - 27, wall)
    canvas.paint(np.maximum(blend(vertebrae - 2, back, 14), wall), muscle)
    canvas.paint(np.maximum(back + 4, 2 * np.abs(coarse) - 0.3), fat, 0.5)
    canvas.paint(vertebrae, _LUNG)
    canvas.paint(vertebrae + 1.5, 0.26 + 0.03 * fine)
    canvas.paint(np.maximum(vertebrae, np.abs(z % 26 - 13) - 2.2), 0.1)
    canal = np.hypot(x, y - spine_y - 25)
    canvas.paint(canal - 7.5, 0.95)
    canvas.paint(canal - 4, 0.3)

    arch = (
        (-6, -8, 84),
        (8, 22, 98),
        (24, spine_y - 16, 84),
        (29, spine_y - 9, 30),
        (25, spine_y - 14, -50),
        (10, spine_y - 28, -260),
    )
    aorta = tube(points, arch, 12.5, 0.5)
    canvas.paint(aorta - 4 - coarse, fat * 0.6)
    canvas.paint(aorta - 2, muscle)
    canvas.paint(aorta, 0.98 + contrast.flow * coarse)

    near_coil = np.exp(-(y - middle_y + half_depth).clip(0) / 70) + 0.6 * np.exp(
        (y - middle_y - half_depth).clip(None, 0) / 50
    )
    sensitivity: Floats = (1 + contrast.shading * (near_coil - 0.4) + 0.025 * broad) * np.exp(
        -((z / 230) ** 2) - (x / 330) ** 2
    )
    return sensitivity
