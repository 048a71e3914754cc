"""Print the accuracy tables of docs/registration.md: `uv run python benchmarks/registration_accuracy.py [PAIRS]`."""

import logging
import sys
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import registration_support as planted

from bandrig import Cube, align, read_spectra
from bandrig.analysis.registration import measure_alignment
from bandrig.analysis.registration.detail import detail_of
from bandrig.simulation.chart import chart
from support import SHARED_DATA

CAVE = SHARED_DATA / "cubes" / "cave_chart_and_stuffed_toy"
SEED = 31
"""No limit was set on this seed, nor on the chinaware that is drawn here."""
BANDS_NM = (460, 500, 540, 580, 630, 680)


def china(rng, size, apart=1):
    first, seed = rng.integers(len(BANDS_NM) - apart), rng.integers(2, 4)
    return [planted.china_band(size, BANDS_NM[index], seed) for index in rng.permutation([first, first + apart])]


def relief(rng, size):
    """Enamel that stands 1 px proud, under two lamps 120° apart."""
    first, azimuth, elevation = rng.integers(len(BANDS_NM) - 1), rng.uniform(0, 360), rng.uniform(20, 60)
    height = planted.enamel_height(size, 2, rng.choice([0.4, 1.0]))
    bands = (planted.china_band(size, nm, 2) for nm in BANDS_NM[first : first + 2])
    return [planted.lit(band, height, azimuth + turn, elevation) for band, turn in zip(bands, (0, 120), strict=True)]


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
    "Chinaware in relief, two lamps, 256": (relief, 256, 4),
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
    """A measurement, and its grades."""
    first, second = make(rng, size)
    still = planted.Lens(size)
    lens, blur_px = (planted.random_lens(rng, size), rng.choice([0, 0, 0.7, 1.5])) if moved else (still, 0)
    hot = rng.integers(0, size * size, rng.choice([0, 12]))
    reference = spoil(still.photograph(first, fine=fine), rng, hot)
    band = spoil(lens.photograph(second, blur_px, fine), rng, hot)
    found = measure_alignment(reference, band)
    return found, found and graded(found, lens, band)


def graded(found, lens, band):
    """The error in the worst corner, whether the edges pass, and whether each of the two bounds is exceeded."""
    error_px, detail = lens.error_px(found.alignment), detail_of(band)
    z = detail.points_px @ [1j, 1]
    left = z + found.alignment.displacement_px(detail.points_px) @ [1j, 1] - lens.moved(z)
    across_px = np.linalg.norm(detail.across @ np.column_stack([left.imag, left.real])[..., None], axis=1).max(
        initial=0
    )
    return (
        error_px,
        found.edge_uncertainty_px <= 0.3,
        error_px > found.uncertainty_px,
        across_px > found.edge_uncertainty_px,
    )


def pairs_table(pairs):
    print("| Scene, pixels | Refused | Edges within 0.3 px | Median error, px | Over the two bounds | False alarms |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (make, size, fine) in SCENES.items():
        if make is cave and not CAVE.exists():
            continue
        rng = np.random.default_rng(SEED)
        moved = [trial(make, size, fine, rng, True) for _ in range(pairs)]
        found = [grades for got, grades in moved if got]
        errors, passed, over, over_at_edges = np.reshape(found, (-1, 4)).T
        still = [trial(make, size, fine, rng, False)[0] for _ in range(pairs // 2)]
        alarms = sum(bool(got.least_displacement_px((size, size))) for got in still if got)
        median = f"{np.median(errors):.3f}" if found else ""
        print(
            f"| {name} | {1 - len(found) / pairs:.0%} | {passed.sum() / pairs:.0%} | {median} "
            f"| {over.sum():.0f} and {over_at_edges.sum():.0f} of {len(found)} | {alarms} of {len(still)} |",
            flush=True,
        )


def china_cube(rng, size):
    return [planted.china_band(size, nm, 2) for nm in BANDS_NM], 4


@cache
def manuscript():
    """The real bands lie up to 0.3 px apart. That is taken out on the whole page, at twice the size that is tried."""
    return align(planted.manuscript() / 255).cube.data


def manuscript_cube(rng, size):
    top, left = rng.integers(0, 690 - 2 * (size + 44), 2)
    return manuscript()[:, top : top + 2 * (size + 44), left : left + 2 * (size + 44)], 2


def cubes_table(cubes):
    print("| Cube, pixels | Bands that pass | Median error, px | Over the two bounds |")
    print("|---|--:|--:|--:|")
    scenes = {"Chinaware, 6 bands, 512": (china_cube, 512)}
    if CAVE.exists():
        scenes["Manuscript whose ink fades, 8 bands, 256"] = manuscript_cube, 256
    for name, (make, size) in scenes.items():
        rng, found = np.random.default_rng(SEED), []
        for _ in range(cubes):
            bands, fine = make(rng, size)
            lenses = [planted.Lens(size), *(planted.random_lens(rng, size) for _ in bands[1:])]
            taken = [lens.photograph(band, rng.uniform(0.3, 1), fine) for lens, band in zip(lenses, bands, strict=True)]
            taken = planted.noisy(np.array(taken), rng, 0.003)
            placed = align(Cube(taken), reference="1").bands.values()
            found += list(map(graded, placed, lenses, taken))[1:]
        errors, passed, over, over_at_edges = np.transpose(found)
        exceeded = f"{over.sum():.0f} and {over_at_edges.sum():.0f} of {len(found)}"
        print(f"| {name} | {passed.mean():.0%} | {np.median(errors):.3f} | {exceeded} |", flush=True)


def real_discs():
    bands = planted.llanos_discs()
    for name, each in {"before": bands, "after": align(bands).cube.data}.items():
        centroids = planted.disc_centroids(each)
        print(f"Real discs {name}: up to {np.linalg.norm(centroids[:, None] - centroids, axis=3).max():.2f} px apart.")


def main(pairs):
    logging.disable()
    pairs_table(pairs)
    print()
    cubes_table(max(pairs // 4, 1))
    if CAVE.exists():
        real_discs()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
