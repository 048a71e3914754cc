"""A procedural piece of painted porcelain, after the famille verte saucer of Geladi et al."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bandrig.simulation.enamels import enamels
from bandrig.simulation.painting import Canvas, Path, disc, normal, spline, stroke
from bandrig.simulation.scene import Painted

FIELD_MM = 7.168
"""The width of the picture at any size: 14 µm a pixel at 512 columns."""
SCALE_START_MM = 0.084
"""From the left edge to the scale's first mark."""
KEPT_PIXELS = 1 << 16


def chinaware(rows: int, columns: int, seed: int = 0, ruled: bool = True) -> Painted:
    """A peony among leaves on a white glaze, under a millimetre scale if it is `ruled`.

    The upper right leaf is one enamel and the lower left leaf a mixture. The seed changes brushwork and wear, but not
    the layout. `bright red` crosses the middle rows and the middle columns.
    """
    # A small one is kept, since a test suite opens the same rig again and again.
    return (_kept if rows * columns <= KEPT_PIXELS else _chinaware)(rows, columns, seed, ruled)


def _chinaware(rows: int, columns: int, seed: int, ruled: bool) -> Painted:
    brush = _Brush(Canvas(rows, columns, enamels()), np.random.default_rng(seed))
    _ground(brush)
    _stems(brush)
    _leaves(brush)
    _ribbons(brush)
    _peony(brush, brush.at(46 + 53j))
    _blossom(brush, brush.at(16 + 24j), 7.5)
    _blossom(brush, brush.at(88 + 66j), 5.5)
    _wear(brush)
    if ruled:
        _scale(brush.canvas)
    return brush.canvas.finish()


_kept = lru_cache(16)(_chinaware)


class _Brush:
    """Places are percentages of the width and the height. Lengths are in `unit`, so shapes keep their proportions."""

    def __init__(self, canvas: Canvas, rng: np.random.Generator) -> None:
        self.canvas, self.rng, self.paint = canvas, rng, canvas.paint
        short, long = sorted((canvas.rows, canvas.columns))
        self.unit = short**0.75 * long**0.25 / 100

    def at(self, place: complex) -> complex:
        return complex(place.real * self.canvas.columns, place.imag * self.canvas.rows) / 100

    def curve(self, *places: complex) -> Path:
        """A curve through the places, with the small tremor of a hand."""
        return spline([self.at(place + complex(*self.rng.normal(0, 0.2, 2))) for place in places])

    def lines(self, paths: Sequence[Path], width: float, taper: float = 0.6) -> list[Path]:
        return [stroke(path, width * self.unit * self.rng.uniform(0.85, 1.15), taper) for path in paths]

    def draw(self, paths: Sequence[Path], width: float, material: str = "black", taper: float = 0.35) -> None:
        self.paint(material, self.lines(paths, width, taper), self.canvas.mottle(self.rng, 40, 0.85, 1.1))


def _ground(brush: _Brush) -> None:
    whole = np.array([brush.at(corner) for corner in (0, 100, 100 + 100j, 100j)])
    brush.paint("grey", [whole], brush.canvas.mottle(brush.rng, 7, 0.0, 0.07))
    # Ripples that were once black, and have faded.
    ripples = [
        brush.curve(*(start + step * 7 + 1.1j * (-1) ** step for step in range(steps)))
        for start, steps in [(66 + 47j, 6), (70 + 50.5j, 5), (74 + 54j, 5), (-2 + 40j, 4), (-3 + 43.5j, 4),
                             (38 + 91j, 5), (42 + 94.5j, 5), (36 + 98j, 6)]
    ]  # fmt: skip
    brush.paint("grey", brush.lines(ripples, 0.75), brush.canvas.mottle(brush.rng, 25, 0.8, 1.15))


def _stems(brush: _Brush) -> None:
    stems = [
        brush.curve(46 + 53j, 33 + 40j, 25 + 30j, 16 + 24j),
        brush.curve(46 + 53j, 45 + 36j, 41 + 27j, 42 + 21j),
        brush.curve(46 + 53j, 66 + 62j, 78 + 62j, 88 + 66j),
        brush.curve(46 + 53j, 56 + 72j, 63 + 79j, 70 + 82j),
    ]
    brush.paint("black", brush.lines(stems, 1.7, 0.2))
    brush.paint("aubergine", brush.lines(stems, 1.0, 0.2))


def _leaf(brush: _Brush, rib: Path, width: float, lobes: int) -> tuple[Path, list[Path]]:
    """A leaf's outline and its veins."""
    along = np.linspace(0, 1, 161)
    rib = np.asarray(np.interp(along, np.linspace(0, 1, rib.size), rib))
    blade = normal(rib) * width * brush.unit / 2 * np.abs(np.sin(np.pi * along**0.72)) ** 0.95
    edges, veins = [], [rib[:152]]
    for side, phase in ((1, 0.0), (-1, 0.4)):
        edges.append(rib + side * blade * (0.87 + 0.13 * np.abs(np.sin(np.pi * (lobes * along + phase))) ** 0.8))
        for start in np.linspace(6 + 14 * phase, 116 + 14 * phase, lobes + 1).astype(int):
            reach = start + np.array([0, 9, 17, 27])
            veins.append(spline(rib[reach] + side * blade[reach] * np.array([0, 0.33, 0.56, 0.76]), 6))
    return np.concatenate([edges[0], edges[1][::-1]]), veins


def _leaves(brush: _Brush) -> None:
    mottle, rng = brush.canvas.mottle, brush.rng
    plain = _leaf(brush, brush.curve(57 + 42j, 69 + 30j, 82 + 23j, 96 + 14j), 27, 6)
    mixed = _leaf(brush, brush.curve(35 + 65j, 25 + 74j, 16 + 85j, 4 + 95j), 26, 5)
    small = [
        _leaf(brush, brush.curve(42 + 25j, 44 + 19j, 50 + 14j, 57 + 12j), 9, 3),
        _leaf(brush, brush.curve(27 + 32j, 29 + 25j, 29 + 19j, 32 + 12j), 8, 3),
        _leaf(brush, brush.curve(66 + 80j, 76 + 83j, 85 + 89j, 96 + 93j), 16, 4),
    ]
    brush.paint("green", [plain[0]], mottle(rng, 14, 0.96, 1.02))
    brush.paint("turquoise", [mixed[0]])
    brush.paint("green", [mixed[0]], mottle(rng, 11, -0.3, 1.1))
    brush.paint("yellow", [mixed[0]], mottle(rng, 13, -0.9, 0.9))
    for (outline, _), enamel in zip(small, ("yellow", "turquoise", "turquoise"), strict=True):
        brush.paint(enamel, [outline], mottle(rng, 18, 0.9, 1.05))
    brush.draw([mixed[0][8:156]], 2.0, "gold", 0.5)
    for outline, veins in (plain, mixed, *small):
        brush.paint("black", brush.lines(veins[1:], 0.36) + brush.lines(veins[:1], 0.65), 0.93)
        brush.draw([outline[:161], outline[161:]], 0.45, taper=0.2)


def _scroll(brush: _Brush, lead: Sequence[complex], radius: float, turn: int) -> Path:
    """A stroke through the places of `lead` that ends in a curl, clockwise if `turn` is 1."""
    path = brush.curve(*lead)
    outwards = -turn * normal(path)[-1] * radius * brush.unit
    angle = np.linspace(0, 2.7 * np.pi, 48)[1:]
    curl = path[-1] - outwards + outwards * np.exp((1j * turn - 0.17) * angle)
    return np.concatenate([path, curl])


def _ribbons(brush: _Brush) -> None:
    bright = [
        _scroll(brush, [34 + 55j, 24 + 60j, 13 + 60j, 6 + 56j], 5.0, 1),
        _scroll(brush, [50 + 66j, 50 + 76j, 46 + 84j, 38 + 88j], 5.0, 1),
        _scroll(brush, [60 + 50j, 72 + 43j, 84 + 42j, 93 + 39j], 4.6, -1),
    ]
    dark = [
        _scroll(brush, [58 + 62j, 66 + 67j, 72 + 73j, 79 + 77j], 3.4, -1),
        _scroll(brush, [50 + 40j, 52 + 32j, 53 + 27j, 55 + 22j], 3.6, 1),
        _scroll(brush, [53 + 70j, 55 + 79j, 57 + 86j, 62 + 91j], 3.4, -1),
    ]
    brush.paint("bright red", brush.lines(bright, 2.6, 1.1), brush.canvas.mottle(brush.rng, 45, 0.95, 1.03))
    brush.paint("dark red", brush.lines(dark, 2.0, 1.1), brush.canvas.mottle(brush.rng, 45, 0.95, 1.03))


def _petals(brush: _Brush, centre: complex, count: int, length: float, frill: float) -> list[Path]:
    """A ring of petals, each from the centre and back to it."""
    across = np.linspace(-1, 1, 61)
    reach = (1 - np.abs(across) ** 3.2) ** 0.42 * (1 - frill + frill * np.abs(np.cos(2.2 * np.pi * across)))
    first = brush.rng.uniform(0, 1)
    return [
        centre
        + reach * length * brush.unit * brush.rng.uniform(0.94, 1.04)
        * np.exp(2j * np.pi * (first + index + 0.56 * across) / count)
        for index in range(count)
    ]  # fmt: skip


def _peony(brush: _Brush, centre: complex) -> None:
    for count, length, enamel in ((8, 20.5, "bright red"), (7, 14.5, "dark red"), (5, 9.5, "bright red")):
        petals = _petals(brush, centre, count, length, 0.07)
        brush.paint(enamel, petals, brush.canvas.mottle(brush.rng, 30, 0.96, 1.02))
        # The painter leaves fine lines of bare glaze in each petal, and gilds its rim.
        rays = [centre + (tip - centre) * np.linspace(0.6, 0.88, 8) for petal in petals for tip in petal[18:43:8]]
        brush.paint("porcelain", brush.lines(rays, 0.25), 0.55)
        brush.paint("porcelain", brush.lines([centre + (petal - centre) * 0.985 for petal in petals], 0.8, 0.8), 0.9)
        brush.draw(petals, 0.5, "gold")
    brush.paint("gold", [disc(centre, 4.7 * brush.unit)])
    seeds = np.arange(1, 22)
    places = centre + 0.8 * brush.unit * np.sqrt(seeds) * np.exp(1j * seeds * math.pi * (3 - math.sqrt(5)))
    brush.paint("black", [disc(place, 0.24 * brush.unit) for place in places], 0.85)
    brush.draw([disc(centre, 4.7 * brush.unit)], 0.3, taper=0)


def _blossom(brush: _Brush, centre: complex, radius: float) -> None:
    petals = _petals(brush, centre, 5, radius, 0.0)
    brush.paint("aubergine", petals, brush.canvas.mottle(brush.rng, 22, 0.85, 1.05))
    brush.paint("porcelain", [disc(centre, 0.5 * radius * brush.unit)], 0.8, 0.14 * radius * brush.unit)
    brush.draw(petals, 0.36)
    brush.paint("gold", [disc(centre, 0.27 * radius * brush.unit)])
    brush.draw([disc(centre, 0.27 * radius * brush.unit)], 0.22, taper=0)


def _wear(brush: _Brush) -> None:
    rng = brush.rng

    def specks(count: int, radius: float) -> list[Path]:
        places = [brush.at(complex(*place)) for place in rng.uniform(0, 100, (count, 2))]
        return [place + disc(0, radius * brush.unit)[::4] * rng.lognormal(0, 0.4) * rng.uniform(0.6, 1.3, 9)
                for place in places]  # fmt: skip

    starts = rng.uniform(5, 95, (7, 2)) @ np.array([1, 1j])
    ways = rng.uniform(3, 8, 7) * np.exp(1j * rng.normal(-0.6, 0.5, 7))
    scratches = [brush.curve(start, start + way, start + 2 * way) for start, way in zip(starts, ways, strict=True)]
    brush.paint("porcelain", specks(150, 0.16) + brush.lines(scratches, 0.1), brush.canvas.mottle(rng, 30, 0.2, 0.8))
    brush.paint("black", specks(45, 0.08), 0.35)


def _scale(canvas: Canvas) -> None:
    """A rule with a long mark each millimetre and a short one each tenth."""
    px_per_mm, depth = canvas.columns / FIELD_MM, 0.065 * canvas.rows

    def bar(left: float, right: float, top: float, bottom: float) -> Path:
        return np.array([left + 1j * top, right + 1j * top, right + 1j * bottom, left + 1j * bottom])

    canvas.paint("porcelain", [bar(0, canvas.columns, 0, depth)])
    marks = [bar(0, canvas.columns, depth, 1.04 * depth)]
    for tenth in range(71):
        half_mm, length = (0.014, 0.8) if tenth % 10 == 0 else (0.007, 0.55 if tenth % 5 == 0 else 0.33)
        at_mm = SCALE_START_MM + tenth / 10
        marks.append(bar((at_mm - half_mm) * px_per_mm, (at_mm + half_mm) * px_per_mm, 0, length * depth))
    canvas.paint("black", marks)
