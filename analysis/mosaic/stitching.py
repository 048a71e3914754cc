"""`stitch`: one cube from overlapping tiles that any program took."""

import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.mosaic.blending import blend
from bandrig.analysis.mosaic.lens import MOST_ROUNDS, distortion
from bandrig.analysis.mosaic.placing import MOST_UNPLACED_TILES, Layout, Points, ReadTile, discover, place
from bandrig.analysis.mosaic.positions import read_positions
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.registration import Alignment
from bandrig.analysis.series.layers import Layers, read_layers
from bandrig.analysis.series.opening import Member, members, require_alike, require_several
from bandrig.analysis.series.shelf import HEIGHT, Shelf
from bandrig.analysis.series.threads import in_threads, one_blas_thread
from bandrig.analysis.series.writing import STRIP_ROWS, JoinedFile, Packed, check_destination, joined_file
from bandrig.analysis.wording import by, cube_size, listed

log = logging.getLogger(__name__)

MOST_TILES = 3000
LEAST_SIDE_PX = 32
MOST_EMPTY = 20
"""A mosaic this many times the area of its tiles comes from positions in the wrong unit."""
NOTABLE_MISFIT_PX = 1.0
NOTABLE_LEVEL_STEP = 0.02
KEPT_OPEN = 100
"""So few tiles stay open throughout, which spares unpacking a compressed one twice."""


@dataclass(frozen=True)
class Stitched:
    """What `stitch` wrote.

    Attributes:
        shape: (bands, rows, columns).
        corners_px: The (row, column) of each tile's top left pixel in the mosaic.
        overlaps: How many pairs of tiles overlap, and `matched` how many of those show where.
        by_stage: The tiles that were placed by the given positions alone.
        misfit_px: The most that an overlap disagrees with the others about a place.
        level_step: The largest difference in level across an overlap, as a share.
        distortion_px: How far the lens had moved a tile's worst corner. That was taken out.
    """

    path: Path
    shape: tuple[int, int, int]
    tiles: tuple[str, ...]
    corners_px: Points
    overlaps: int
    matched: int
    by_stage: tuple[str, ...]
    misfit_px: float
    level_step: float
    distortion_px: float


@one_blas_thread()
def stitch(
    tiles: Iterable[CubeLike] | PathLike,
    output: PathLike,
    *,
    positions: PathLike | ArrayLike | None = None,
    flat: CubeLike | None = None,
    dark: CubeLike | None = None,
    force: bool = False,
    progress: Progress = silent,
    **reading: Any,
) -> Stitched:
    """Place overlapping tiles in one solution for all bands, blend them, and write the cube.

    Args:
        tiles: Cubes, arrays or files; or a folder of them; or one TIFF with several positions.
        output: A cube file.
        positions: Roughly where the tiles lie: Fiji's TileConfiguration.txt, a table of x and y, or each tile's (x, y).
            Without them the layout is found from the pictures.
        flat: A picture of an even white. Each tile is divided by it, scaled to a mean of 1.
        dark: A picture with the lens capped. It is subtracted from each tile and from the flat.
        reading: `open_cube`'s options, for each tile.
    """
    series = members(tiles, "position", reading)
    require_several(series, "position", MOST_TILES)
    path, names = check_destination(output, series, force), tuple(member.name for member in series)
    with closing(_Tiles(series)) as source:
        first = source.described[0]
        bands, shape = first.shape[0], (first.shape[1], first.shape[2])
        if min(shape) < LEAST_SIDE_PX:
            raise InputError(f"{first.source} is {by(shape)} pixels, too small to match with its neighbours.")
        source.dark = None if dark is None else _like_tile(dark, "dark", first)
        source.gain = None if flat is None else _gain(_like_tile(flat, "flat", first), source.dark)
        layout = _layout(source.whole, names, shape, _given_px(positions, names, first), progress)
        lens = Alignment()
        for _ in range(MOST_ROUNDS):
            if (more := distortion(layout.seams, shape, NOTABLE_MISFIT_PX / 2)) is None:
                break
            source.straighten(lens := more.then(lens), path.parent, progress)
            layout = place(source.whole, shape, layout.corners_px, progress)
        # One tile keeps its own pixels, and the others are resampled to them.
        corners = layout.corners_px - layout.corners_px[0]
        corners -= np.ceil(corners.min(axis=0) - 0.5)
        rows, columns = (np.ceil(corners.max(axis=0) - 0.5).astype(int) + shape).tolist()
        _require_room((bands, rows, columns), source.described, path)
        with joined_file(output, (bands, rows, columns), force, progress) as joined:
            _blend_all(source, corners, joined, progress)
            joined.describe(source.described, "stitch", _findings(layout, names, flat is not None), mosaic=True)
    by_stage, step = tuple(names[tile] for tile in layout.by_stage), float(layout.level_steps().max(initial=0))
    matched = int(np.isfinite(layout.misfit_px).sum())
    return Stitched(
        path, (bands, rows, columns), names, corners, len(layout.seams), matched, by_stage, layout.worst_misfit_px,
        step, lens.worst_px(shape),
    )  # fmt: skip


class _Tiles:
    """The tiles' pixels. Of a large mosaic only a row of tiles is open at a time, since open files are limited."""

    def __init__(self, series: Sequence[Member]) -> None:
        self._series, self._open = series, dict[int, Cube]()
        self.dark: NDArray[np.float32] | None = None
        self.gain: NDArray[np.float32] | None = None
        self._straight: Shelf | None = None
        self.described: list[Cube] = []
        with ExitStack() as failing:
            failing.callback(self.close)
            for tile in range(len(series)):
                self.hold([0, tile])
                require_alike(self._open[tile], self._open[0])
                self.described.append(self._open[tile])
            failing.pop_all()
        self._noisy = all(cube.noise is not None for cube in self.described)
        self.have_heights = all(cube.height_um is not None for cube in self.described)

    def hold(self, tiles: Iterable[int]) -> None:
        """Have these open for `rows`."""
        wanted = set(tiles)
        for tile in set(self._open) - wanted if len(self._series) > KEPT_OPEN else ():
            self._open.pop(tile).close()
        for tile in wanted - set(self._open):
            self._open[tile] = self._series[tile].open()

    def rows(self, band: int | str, tile: int, rows: slice) -> Layers:
        """Of a band, or of the HEIGHT."""
        return self._straight.get((tile, band), rows) if self._straight else self._read(self._open[tile], band, rows)

    def whole(self, tile: int) -> list[Layers]:
        bands = range(self.described[0].shape[0])
        if self._straight:
            return [self._straight.get((tile, band), noise=False) for band in bands]
        with self._opened(tile) as cube:
            return [self._read(cube, band, noise=False) for band in bands]

    def straighten(self, lens: Alignment, folder: Path, progress: Progress) -> None:
        """Take a distortion out of all tiles, which from then on wait in this folder."""
        bands, rows, columns = self.described[0].shape
        self._straight = shelf = self._straight or Shelf(folder, (rows, columns))

        def straightened(tile: int) -> None:
            with self._opened(tile) as cube:
                for band in (*range(bands), *[HEIGHT] * self.have_heights):
                    shelf.put((tile, band), self._read(cube, band).aligned(lens))

        for done, _ in enumerate(in_threads(straightened, range(len(self._series))), 1):
            progress("Taking out the lens's distortion", done, len(self._series))

    def _opened(self, tile: int) -> AbstractContextManager[Cube]:
        return nullcontext(self._open[tile]) if tile in self._open else self._series[tile].open()

    def _read(self, cube: Cube, band: int | str, rows: slice = slice(None), noise: bool = True) -> Layers:
        if isinstance(band, str):
            assert cube.height_um is not None
            return Layers(np.asarray(cube.height_um[rows]))
        values, spread, flags = read_layers(cube, band, rows, noise and self._noisy)
        if self.dark is not None:
            values = values - self.dark[band % len(self.dark), rows]
        if self.gain is None:
            return Layers(values, spread, flags)
        gain = self.gain[band % len(self.gain), rows]
        return Layers(values * gain, None if spread is None else spread * gain, flags)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def _like_tile(given: CubeLike, name: str, tile: Cube) -> NDArray[np.float32]:
    with usable_cube(given) as cube:
        if cube.shape[1:] != tile.shape[1:] or cube.shape[0] not in (1, tile.shape[0]):
            raise InputError(f"The {name} has {cube_size(cube.shape)}, but a tile has {cube_size(tile.shape)}.")
        return np.asarray(cube.data[:], np.float32)


def _gain(flat: NDArray[np.float32], dark: NDArray[np.float32] | None) -> NDArray[np.float32]:
    values = flat if dark is None else flat - dark
    lit = np.where(values > 0, values, np.float32(np.nan))
    if np.isnan(lit).mean(axis=(1, 2)).max() > 0.5:
        raise InputError("The flat is mostly black. Give a picture of an even white.")
    return np.asarray(np.nanmean(lit, axis=(1, 2), keepdims=True) / lit)


def _given_px(positions: PathLike | ArrayLike | None, names: Sequence[str], tile: Cube) -> Points | None:
    if positions is None:
        return None
    if isinstance(positions, str | os.PathLike):
        return read_positions(Path(positions), names, tile.pixel_size_um)
    points = np.asarray(positions, np.float64)
    if points.shape != (len(names), 2) or not np.isfinite(points).all():
        raise InputError(f"The positions need an x and a y for each of the {len(names)} tiles.")
    return points[:, ::-1]


def _layout(
    read: ReadTile, names: Sequence[str], shape: tuple[int, int], given_px: Points | None, progress: Progress
) -> Layout:
    count = len(names)
    layout = None
    # Positions in millimetres would pile all tiles on each other, and every pair would be compared in full.
    if given_px is not None and np.ptp(given_px, axis=0).max() > 0.05 * min(shape) * np.sqrt(count):
        layout = place(read, shape, given_px, progress)
        if len(layout.by_stage) < count / 2 or count > MOST_UNPLACED_TILES:
            return layout
    found_px, joined = discover(read, count, shape, progress)
    if layout is not None and joined.sum() <= max(count - len(layout.by_stage), 2 if count > 2 else 1):
        return layout
    if given_px is not None and joined.sum() > 1:
        log.warning("The positions do not fit the pictures as pixels. Matching found their unit and directions.")
        found_px = _completed(found_px, joined, given_px, names)
    elif not joined.all():
        _refuse_unplaced(names, joined)
    return place(read, shape, found_px, progress)


def _completed(found_px: Points, joined: NDArray[np.bool_], given: Points, names: Sequence[str]) -> Points:
    """The found places, and for the other tiles those that the same relation to the given positions predicts."""
    terms = np.column_stack([given - given[joined].mean(axis=0), np.ones(len(given))])
    ranks = [np.linalg.matrix_rank(each[:, :2], 0.02 * np.ptp(given, axis=0).max()) for each in (terms[joined], terms)]
    if ranks[0] < ranks[1] or (not ranks[1] and not joined.all()):
        _refuse_unplaced(names, joined)
    return np.where(joined[:, None], found_px, terms @ np.linalg.lstsq(terms[joined], found_px[joined])[0])


def _refuse_unplaced(names: Sequence[str], joined: NDArray[np.bool_]) -> None:
    lost = [name for name, placed in zip(names, joined, strict=True) if not placed]
    raise InputError(
        f"No overlap with the other tiles shows where {_listed(lost)} should lie. Give every tile's place in pixels "
        "with --positions."
    )


def _listed(names: Sequence[str]) -> str:
    return listed([Path(name).name for name in names], 4)


def _require_room(shape: tuple[int, int, int], tiles: Sequence[Cube], path: Path) -> None:
    if shape[1] * shape[2] > MOST_EMPTY * len(tiles) * tiles[0].shape[1] * tiles[0].shape[2]:
        raise InputError(f"The positions spread the tiles over {by(shape[1:])} pixels, far apart. Check their unit.")
    needed = np.prod(shape, dtype=np.float64) * (4 if tiles[0].noise is None else 8)
    if needed > (free := shutil.disk_usage(path.parent).free):
        raise InputError(f"The mosaic needs {needed / 1e9:.1f} GB, but {path.parent} has {free / 1e9:.1f} GB free.")


def _blend_all(source: _Tiles, corners: Points, joined: JoinedFile, progress: Progress) -> None:
    bands, rows, columns = joined.file["cube"].shape
    shape = source.described[0].shape[1:]
    strips = [slice(top, min(top + STRIP_ROWS, rows)) for top in range(0, rows, STRIP_ROWS)]

    def blended(job: tuple[int, slice]) -> Packed:
        return Packed.of(blend(partial(source.rows, job[0]), corners, shape, job[1], columns))

    together = max(shape[0] // STRIP_ROWS, 1)
    for start in range(0, len(strips), together):
        some = strips[start : start + together]
        near = (corners[:, 0] < some[-1].stop) & (corners[:, 0] + shape[0] > some[0].start)
        source.hold(np.flatnonzero(near).tolist())
        jobs = [(band, strip) for band in range(bands) for strip in some]
        for (band, strip), layers in zip(jobs, in_threads(blended, jobs), strict=True):
            joined.write(band, strip.start, layers)
        for strip in some if source.have_heights else ():
            heights = joined.file.require_dataset("height_um", (rows, columns), np.float32)
            heights[strip] = blend(partial(source.rows, HEIGHT), corners, shape, strip, columns).values
        progress("Blending", some[-1].stop, rows)


def _findings(layout: Layout, names: Sequence[str], flattened: bool) -> list[str]:
    def between(seam: Any) -> str:
        return " and ".join(Path(names[tile]).name for tile in (layout.seams[seam].first, layout.seams[seam].second))

    findings = []
    if lost := [names[tile] for tile in layout.by_stage]:
        findings.append(f"No overlap shows where {_listed(lost)} should lie, so only the given positions say.")
    if layout.worst_misfit_px > NOTABLE_MISFIT_PX:
        findings.append(
            f"The overlap of {between(np.nanargmax(layout.misfit_px))} is {layout.worst_misfit_px:.1f} px from where "
            "the others put it. Did the object move?"
        )
    if (bent := layout.most_bent) and bent.bend_px > NOTABLE_MISFIT_PX:
        findings.append(
            f"Parts of the overlap of {between(layout.seams.index(bent))} lie {bent.bend_px:.1f} px apart, which no "
            "distortion of the lens explains. Has a tile turned, or is the object not flat?"
        )
    if (steps := layout.level_steps()).max(initial=0) > NOTABLE_LEVEL_STEP:
        remedy = "Did the light change?" if flattened else "If the light is uneven, give --flat and --dark."
        findings.append(
            f"{between(steps.max(axis=1).argmax())} differ by {steps.max():.0%} in level where they overlap. {remedy}"
        )
    return findings
