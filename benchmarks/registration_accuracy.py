"""Print the accuracy table of docs/registration.md: `uv run python benchmarks/registration_accuracy.py [PAIRS]`."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import registration_support as planted

from bandrig import read_spectra
from bandrig.analysis.registration import Alignment, measure_alignment
from bandrig.simulation.chart import chart
from support import SHARED_DATA

CAVE = SHARED_DATA / "cubes" / "cave_chart_and_stuffed_toy"
BANDS_NM = (460, 500, 540, 580, 630, 680)


def china(rng, size, apart=1):
    first, seed = rng.integers(len(BANDS_NM) - apart), rng.integers(2)
    return [planted.china_band(size, BANDS_NM[index], seed) for index in rng.permutation([first, first + apart])]


def grid(rng, size):
    pitch = int(rng.integers(size // 12, size // 4))
    labels = planted.chart_labels(size, pitch, rng.choice([0, 1, 2, pitch // 6]), rng.integers(pitch))
    values = rng.uniform(0.03, 0.9, (2, labels.max() + 1))
    values[:, 0] = rng.choice([0.03, 0.2])
    return [each[labels] for each in values]


def colorchecker(rng, size):
    """The simulator's chart, in neighbouring bands."""
    scene, first = _colorchecker(planted.fine_side(size)), rng.integers(len(BANDS_NM) - 1)
    return [scene.weighted(1.0 * (scene.wavelength_nm == nm)) for nm in BANDS_NM[first : first + 2]]


_colorchecker = cache(lambda side: chart(read_spectra("colorchecker"), side, side))


def stripes(rng, size):
    along = np.arange(planted.fine_side(size))
    angle = rng.choice([0, np.pi / 4, rng.uniform(0, np.pi)])
    labels = np.digitize(np.add.outer(along * np.sin(angle), along * np.cos(angle)), np.sort(rng.choice(along, 12)))
    return [rng.uniform(0.03, 0.9, 13)[labels] for _ in range(2)]


def blank(rng, size):
    return [np.full((planted.fine_side(size),) * 2, level) for level in rng.uniform(0.03, 0.9, 2)]


@cache
def cave_band(number):
    return np.asarray(Image.open(CAVE / f"chart_and_stuffed_toy_ms_{number:02}.png")) / 65535


def cave(rng, size):
    """One real band twice, through a tone curve. Two real bands have an offset of their own, so no known truth."""
    image = cave_band(rng.integers(4, 32))
    return [image, (1 - image) * rng.uniform(0.3, 1)]


SCENES = {
    "Registration target, 256": (lambda rng, size: [planted.target(size)] * 2, 256, 4),
    "Chinaware, next band, 512": (china, 512, 4),
    "Chinaware, next band, 256": (china, 256, 4),
    "Chinaware, next band, 96": (china, 96, 4),
    "Chinaware, 3 bands apart, 256": (lambda rng, size: china(rng, size, 3), 256, 4),
    "ColorChecker, next band, 256": (colorchecker, 256, 4),
    "Endless grid, random colours, 256": (grid, 256, 4),
    "Edges one way, 128": (stripes, 128, 4),
    "Featureless, 128": (blank, 128, 4),
    "CAVE band, reversed, 200": (cave, 200, 2),
}


def spoil(image, rng, hot):
    """Faintness, noise, hot pixels and a glint."""
    image = planted.noisy(image * rng.choice([1, 1, 0.3]), rng, rng.choice([0, 0.002, 0.005, 0.02]))
    image.flat[hot] = 1.0
    if rng.random() < 0.3:
        row, column = rng.integers(0, len(image) - 5, 2)
        image[row : row + 4, column : column + 5] = 1.5
    return image


def trial(make, size, fine, rng, moved):
    """A measurement, with the alignment and the blur that were planted."""
    first, second = make(rng, size)
    truth, blur_px = (planted.random_alignment(rng), rng.choice([0, 0, 0.7, 1.5])) if moved else (Alignment(), 0)
    hot = rng.integers(0, size * size, rng.choice([0, 12]))
    reference = spoil(planted.photograph(first, size, fine=fine), rng, hot)
    band = spoil(planted.photograph(second, size, truth, blur_px, fine), rng, hot)
    return measure_alignment(reference, band), truth, blur_px


def main(pairs):
    print("| Scene, pixels | Refused | Bound within 0.1 px | Median error, px | Error over its bound | False alarms |")
    print("|---|---|---|---|---|---|")
    for name, (make, size, fine) in SCENES.items():
        if make is cave and not CAVE.exists():
            continue
        rng, shape = np.random.default_rng(2), (size, size)
        moved = [trial(make, size, fine, rng, True) for _ in range(pairs)]
        found = [(planted.error_px(got, truth, shape), got.uncertainty_px) for got, truth, _ in moved if got]
        errors, bounds = np.reshape(found, (-1, 2)).T
        still = [trial(make, size, fine, rng, False)[0] for _ in range(pairs)]
        alarms = sum(bool(got.least_displacement_px(shape) or got.least_blur_px) for got in still if got)
        median = f"{np.median(errors):.3f}" if found else ""
        print(
            f"| {name} | {1 - len(found) / pairs:.0%} | {(bounds <= 0.1).sum() / pairs:.0%} | {median} "
            f"| {(errors > bounds).sum()} of {pairs} | {alarms} of {pairs} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
