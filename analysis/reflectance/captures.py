"""What a calibration is made from: a chart in one cube, one cube a patch, or the rig's description alone."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, open_cube, usable_cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.selection import Bands
from bandrig.analysis.progress import Progress
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.reflectance.band_fit import Curves
from bandrig.analysis.reflectance.charts import Chart, pair_captures, read_chart, read_whole_frame
from bandrig.analysis.reflectance.choosing import used_bands
from bandrig.analysis.reflectance.layouts import possible_layouts
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.scene import Flare, scene_light
from bandrig.analysis.signature import Signature
from bandrig.analysis.spectral.spectra import Spectra


@dataclass(frozen=True, eq=False)
class ChartCaptures:
    """All that is kept of the cubes once they are closed.

    Attributes:
        signature: Of the whole cubes.
        used: The indices of the bands that go into spectra. All below has those bands alone.
        cube: The description of the first cube, with the best curves that are known.
        curves: What its bands may be, on the reference's grid.
        chart: The patches as read, or None without cubes.
        scenes: (patch, band), the mean of the picture that each patch that could be read came from.
        trap: The flare, where a trap was given.
        provenance: That of a calibration made from these.
    """

    signature: Signature
    used: NDArray[np.intp]
    cube: Cube
    curves: Curves
    chart: Chart | None
    scenes: NDArray[np.float64]
    trap: Flare | None
    provenance: Provenance

    @classmethod
    def read(
        cls,
        cubes: list[CubeLike],
        reference: Spectra,
        *,
        rig: RigModel | None,
        grid: tuple[int, int] | None,
        corners: ArrayLike | None,
        layout: PathLike | None,
        bands: Bands,
        trap: CubeLike | None,
        reading: Mapping[str, Any] | None,
        progress: Progress,
    ) -> Self:
        """The arguments are those of `bandrig.calibrate`."""
        if len(cubes) != 1 and (grid or layout or corners is not None):
            raise InputError(
                "A grid, corners or layout describe a chart in one cube. Give one cube, or leave them out."
            )
        if not cubes and rig is None:
            raise InputError(
                "There is nothing to calibrate from. Give a chart's cube, or --rig to use the rig's model."
            )
        with nullcontext(rig.whole_description()) if rig and not cubes else opened(cubes[0], reading) as whole:
            signature, plain = Signature.of(whole), _plain_part(whole, rig)
            used = used_bands(whole, plain.optics, bands, reference.range_nm)
            cube, chart, scenes = plain.take(np.searchsorted(whole.plain_bands, used)), None, np.empty((0, len(used)))
            curves = Curves.of(reference.wavelength_nm, cube)
            if len(cubes) == 1:
                layouts = possible_layouts(reference, grid, layout)
                chart = read_chart(cube, curves.near @ reference.values.T, layouts, corners, progress)
                scenes = np.tile(scene_light(cube), (len(chart.patches), 1))
            elif cubes:
                chart, scenes, past = _read_captures(cubes, reading, signature, used, reference, curves, progress)
                cube = replace(cube, provenance=past)
        if chart:
            chart, scenes = replace(chart, cube=cube), scenes[[patch is not None for patch in chart.patches]]
        if trap is None:
            return cls(signature, used, cube, curves, chart, scenes, None, cube.provenance.derive("calibrate"))
        with opened(trap, reading) as trapped:
            signature.require_match(trapped, "the calibration")
            # A rig's description is neither real nor simulated, so it goes with its trap.
            past = cube.provenance if chart else replace(cube.provenance, simulated=trapped.simulated)
            past = past.derive("calibrate", trap=trapped.provenance)
            flare = Flare.from_trap(trapped.take(used))
        doubt = flare.doubt(cube) if chart else None
        return cls(signature, used, cube, curves, chart, scenes, flare, past.warned(doubt) if doubt else past)


@contextmanager
def opened(cube: CubeLike, reading: Mapping[str, Any] | None) -> Iterator[Cube]:
    """Files are opened one at a time, since there may be one for each of many patches."""
    source = open_cube(cube, **reading or {}) if isinstance(cube, str | os.PathLike) else nullcontext(cube)
    with source as whole, usable_cube(whole) as usable:
        yield usable


def _plain_part(cube: Cube, rig: RigModel | None) -> Cube:
    """The cube's bands of plain reflectance, with the best curves that are known of them."""
    if cube.quantity == "spectral_reflectance":
        raise InputError(f"{cube.source} holds reconstructed spectra. Calibrate on the cube as it was captured.")
    if not cube.plain_bands:
        raise InputError(f"{cube.source} has no band of plain reflectance, so it gives no spectra.")
    plain = cube.take(cube.plain_bands)
    if rig is None:
        return replace(plain, optics=None) if cube.wavelength_nm is None else plain
    # An imported cube has its own quantity, and may know neither its bands' names nor their wavelengths.
    ours = rig.require_curves()
    stated = replace(Signature.of(cube), wavelength_nm=ours.wavelength_nm, fwhm_nm=ours.fwhm_nm, kinds=ours.kinds)
    (stated if len(ours.names) == len(cube.names) else replace(stated, names=ours.names)).require_match(cube, "the rig")
    return replace(plain, optics=rig.optics)


def _read_captures(
    cubes: list[CubeLike],
    reading: Mapping[str, Any] | None,
    signature: Signature,
    used: NDArray[np.intp],
    reference: Spectra,
    curves: Curves,
    progress: Progress,
) -> tuple[Chart, NDArray[np.float64], Provenance]:
    """The chart, each capture's `scene_light`, and the past of the one that is most in doubt."""
    patches, sources, scenes, pasts = [], [], [], []
    for each in cubes:
        with opened(each, reading) as cube:
            signature.require_match(cube, "the first patch's capture")
            patches.append(read_whole_frame(cube.take(used)))
            scenes.append(scene_light(cube)[used])
            sources.append(cube.source)
            pasts.append(cube.provenance)
        progress("Reading patches", len(patches), len(cubes))
    past = max(pasts, key=lambda each: (each.verdict == "fail", bool(each.simulated), each.verdict == "warn"))
    return pair_captures(patches, sources, reference, curves.near @ reference.values.T), np.array(scenes), past
