"""Which shots a stack or a mosaic is made of, in the order of taking."""

from collections.abc import Iterator, Sequence

import numpy as np

from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.parts import Parts, Place
from bandrig.analysis.relief.autofocus import Seen, walk


def planes_of(file: CaptureFile, parts: Parts, tile: int) -> Iterator[float]:
    """A tile's planes. Those of a stack by hand follow from the pictures so far, and end at the first one missing."""
    coverage = file.session.coverage
    assert coverage
    start_um, *others = coverage.tiles[tile].planes_um
    if coverage.walk_step_um is None:
        yield from (start_um, *others)
        return
    band, seen = len(file.bands) // 2, list[float]()

    def look(position_um: float) -> Seen:
        average = parts.raw(band, Place(tile, seen.index(position_um)), variance=False).average
        clipped = np.zeros(average.mean.shape, bool) if average.clipped is None else average.clipped > 0
        return lambda: (average.mean, clipped)

    low_um, high_um = coverage.walk_limits_um
    for position_um in walk(look, coverage.walk_step_um, (low_um - start_um, high_um - start_um)):
        seen.append(position_um)
        yield start_um + position_um
        if lacks(parts, file.bands, [Place(tile, len(seen) - 1)]):
            return


def lacks(parts: Parts, bands: Sequence[int], places: Sequence[Place]) -> bool:
    """Whether any of these bands is still to be taken at any of these places."""
    return any(parts.take(band, place) is None for band in bands for place in places)


def is_whole(file: CaptureFile) -> bool:
    """Whether a capture has every shot that its cube needs."""
    parts, coverage = Parts(file), file.session.coverage
    if lacks(parts, file.bands, [Place()]):
        return False
    tiles = range(len(coverage.tiles) if coverage else 0)
    places = [Place(tile, plane) for tile in tiles for plane, _ in enumerate(planes_of(file, parts, tile))]
    return not lacks(parts, file.bands, places)
