"""`stack`: one sharp cube from pictures that any program took at a series of focus positions."""

import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, stored_format
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.registration import Alignment
from bandrig.analysis.relief.depth import Depth, StackDetail
from bandrig.analysis.relief.detail import LEAST_SIDE_PX
from bandrig.analysis.relief.merging import merge_planes, unsharp_cells
from bandrig.analysis.relief.slide import stack_slide
from bandrig.analysis.series.layers import Layers, read_layers
from bandrig.analysis.series.opening import Member, members, require_alike, require_several
from bandrig.analysis.series.threads import in_threads, one_blas_thread
from bandrig.analysis.series.writing import Packed, check_destination, joined_file
from bandrig.analysis.wording import by

MOST_PLANES = 500
NOTABLE_UNSHARP_SHARE = 0.01


@dataclass(frozen=True)
class Stacked:
    """What `stack` wrote.

    Attributes:
        unit: That of the heights and offsets: `um`, or `planes` where the step is unknown.
        height_range: The lowest and the highest of the surface, but for a hundredth at each end. The first plane is 0.
        focus_offsets: How much further each band is sharp than the first.
        slide_px: The most that any pixel moved between the first plane and the last.
        measured_share: Of the picture, where the height was measured and not filled in from around.
        unsharp_share: Where no plane was sharp, in the worst band. Those pixels are flagged.
    """

    path: Path
    planes: int
    unit: str
    height_range: tuple[float, float]
    focus_offsets: NDArray[np.float64]
    slide_px: float
    measured_share: float
    unsharp_share: float


@one_blas_thread()
def stack(
    planes: Iterable[CubeLike] | PathLike,
    output: PathLike,
    *,
    step_um: float | None = None,
    force: bool = False,
    progress: Progress = silent,
    **reading: Any,
) -> Stacked:
    """Merge the planes of a focus stack by one depth map for all bands, and write the cube with its heights.

    Args:
        planes: Cubes, arrays or files in the order of their focus; or a folder of them; or one TIFF with z slices.
        output: A cube file. The heights are `/height_um`, or `/height_planes` where the step is unknown.
        step_um: How much higher each plane is focused than the one before. Negative if it is lower.
        reading: `open_cube`'s options, for each plane.
    """
    series = members(planes, "z", reading)
    require_several(series, "z", MOST_PLANES)
    if step_um is not None and not (math.isfinite(step_um) and step_um):
        raise InputError(f"The step between planes cannot be {step_um} µm. Correct --step-um.")
    path, step_um = check_destination(output, series, force), step_um or _stated_step_um(series[0])
    positions, scale = np.arange(len(series), dtype=np.float64), step_um or 1.0
    with ExitStack() as opened:
        cubes = [opened.enter_context(member.open()) for member in series]
        for cube in cubes:
            require_alike(cube, cubes[0])
        bands, rows, columns = cubes[0].shape
        if min(rows, columns) < LEAST_SIDE_PX:
            raise InputError(f"{cubes[0].source} is {by((rows, columns))} pixels, too small to show what is sharp.")
        depth, slide = _depth(cubes, positions, progress)

        unsharp = max(unsharp_cells(depth.position + each, positions, depth.tolerance).mean() for each in depth.offsets)

        def merged(band: int) -> Packed:
            def read(plane: int, part: slice) -> Layers:
                return read_layers(cubes[plane], band, part, noise=all(cube.noise is not None for cube in cubes))

            return Packed.of(merge_planes(read, (rows, columns), positions, slide, depth, band))

        with joined_file(output, cubes[0].shape, force, progress) as joined:
            for band, layers in enumerate(in_threads(merged, range(bands))):
                joined.write(band, 0, layers)
                progress("Merging", band + 1, bands)
            joined.file["height_um" if step_um else "height_planes"] = depth.in_pixels((rows, columns)) * np.float32(
                scale
            )
            joined.describe(cubes, "stack", _findings(depth, positions, unsharp))
    low, high = np.quantile(depth.position * scale, [0.01, 0.99])
    slide_px = slide[0].inverse().then(slide[-1]).worst_px((rows, columns))
    return Stacked(
        path, len(series), "um" if step_um else "planes", (float(low), float(high)), depth.offsets * scale + 0.0,
        slide_px, float(depth.measured.mean()), float(unsharp),
    )  # fmt: skip


def _depth(cubes: Sequence[Cube], positions: NDArray[np.float64], progress: Progress) -> tuple[Depth, list[Alignment]]:
    def read(plane: int, band: int) -> Layers:
        return read_layers(cubes[plane], band, noise=False)

    pictures = list(product(range(len(cubes)), range(cubes[0].shape[0])))
    with StackDetail(cubes[0].shape) as details:
        for done, _ in enumerate(in_threads(lambda each: details.add(*each, read(*each)), pictures), 1):
            progress("Finding what is sharp", done, len(pictures))
        guide = max(range(cubes[0].shape[0]), key=details.clarity)
        slide = stack_slide(details, guide, read, positions, positions[len(positions) // 2], progress=progress)
        return details.depth(positions, slide), slide


def _findings(depth: Depth, positions: NDArray[np.float64], unsharp_share: float) -> list[str]:
    if not depth.measured.any():
        return ["No plane is clearly sharper than another anywhere, so the heights are guesses."]
    coarse = ["The planes are so far apart that what lies between two is blurred. Take smaller steps."]
    findings = coarse * (0 < depth.width < 1)
    if unsharp_share < NOTABLE_UNSHARP_SHARE:
        return findings
    before = (depth.position + depth.offsets.min() < positions[0] - depth.tolerance).mean()
    after = (depth.position + depth.offsets.max() > positions[-1] + depth.tolerance).mean()
    sides = {"before the first": before, "after the last": after}
    where = " and ".join(side for side, share in sides.items() if share >= max(before, after) / 5)
    return [
        *findings,
        f"{unsharp_share:.0%} of the picture is sharp in no plane, and is flagged. Take more planes {where}.",
    ]


def _stated_step_um(first: Member) -> float | None:
    """The distance between slices that an OME or ImageJ TIFF states."""
    if first.path is None or stored_format(first.path) != "TIFF":
        return None
    from bandrig.analysis.formats.images.ome import parse_ome
    from bandrig.analysis.formats.images.tiff_pages import open_tiff
    from bandrig.analysis.formats.wavelengths import nm_per

    with open_tiff(first.path) as file:
        if file.is_ome and (pixels := parse_ome(file.ome_metadata, first.path).find(".//{*}Pixels")) is not None:
            step, unit = pixels.get("PhysicalSizeZ", 0), pixels.get("PhysicalSizeZUnit", "µm")
        else:
            step, unit = ((file.imagej_metadata or {}).get(key, 0) for key in ("spacing", "unit"))
    return float(step) * (nm_per(str(unit)) or 0) / 1e3 or None
