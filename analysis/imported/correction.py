"""Darks and whites from other software, applied to a cube of counts."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.convert import Converted
from bandrig.analysis.formats.cubes import CubeLike, open_cube, refuse_replacing_cubes, save_cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.frames.correction import GLARE_REFLECTANCE, STARVED_SHARE
from bandrig.analysis.imported.checks import FULL_SCALES, NEVER_CHECKED, Finding, SampledRows, graded, image_findings
from bandrig.analysis.imported.matching import CORRECTED, Reference, exposure_ratio, fitted
from bandrig.analysis.imported.opening import open_reference
from bandrig.analysis.imported.tile import band_reflectances
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance, worst
from bandrig.analysis.spectral.spectra import Spectra

log = logging.getLogger(__name__)

SURVEYED_VALUES = 4_000_000
LINE_SCAN_SPREAD = (0.02, 0.1)
"""How far the rows of a line scan's reference may differ, over the white, before it warns and is refused."""


def correct_imported(
    cube: CubeLike,
    output: PathLike,
    *,
    white: CubeLike,
    dark: CubeLike | None = None,
    white_dark: CubeLike | None = None,
    white_reflectance: float | PathLike | Spectra | None = None,
    full_scale: float | None = None,
    force: bool = False,
    progress: Progress = silent,
    **reading: Any,
) -> Converted:
    """Turn counts from other software into reflectance, by their dark and white, and judge it. Any formats serve.

    Args:
        cube: The counts.
        output: The cube to write.
        white: The white. One with another number of rows is averaged as a line scan. `FILE#NAME` picks an array of a
            MAT file, and `FOLDER#PATTERN` some images of a folder.
        dark: The dark, for each band or as one image. Leave it out only if it has been subtracted from both.
        white_dark: The white's own dark, if it had another exposure, or "none" if that has been subtracted from it.
        white_reflectance: What the white tile reflects: a number, or its certified curve.
        full_scale: The count at which the camera saturates, where neither the files nor their values show it.
        force: Replace `output`, once the new cube is complete.
        progress: Told of the rows written.
        reading: Options of `open_cube`. They also settle what the references' files leave open.
    """
    subtracted = isinstance(white_dark, str) and white_dark.lower() == "none"
    with ExitStack() as stack:
        counts = stack.enter_context(open_cube(cube, **reading))
        counts.require_usable()
        whites, darks, own_darks = (
            None if each is None else stack.enter_context(open_reference(each, cube, reading))
            for each in (white, dark, None if subtracted else white_dark)
        )
        assert whites is not None
        refuse_replacing_cubes(output, [each.source for each in (counts, whites, darks, own_darks) if each])
        reflectances = np.array(band_reflectances(1.0 if white_reflectance is None else white_reflectance, counts))
        corrected = corrected_cube(counts, darks, whites, reflectances, full_scale, "none" if subtracted else own_darks)
        save_cube(corrected, output, force=force, progress=progress)
    return Converted.of_cube(corrected, output)


def corrected_cube(
    cube: Cube,
    dark: Cube | None,
    white: Cube,
    white_reflectance: float | NDArray[np.float64] = 1.0,
    full_scale: float | None = None,
    white_dark: Cube | Literal["none"] | None = None,
) -> Cube:
    """`white_reflectance` × (cube - dark) / (white - its dark), at equal exposure, worked out as it is read."""
    if cube.quantity in CORRECTED:
        raise InputError(f"{cube.source} holds {cube.quantity} already. If that is wrong, give --quantity counts.")
    if full_scale is not None and not full_scale > 0:
        raise InputError(f"The full scale cannot be {full_scale:g}. Give the highest count, such as 4095 for 12 bits.")
    whites, darks = fitted(white, cube, "white"), None if dark is None else fitted(dark, cube, "dark")
    under = darks if white_dark is None else None if white_dark == "none" else fitted(white_dark, cube, "white's dark")
    ratio, findings = _exposures(cube, whites, darks, under, own=white_dark is not None)
    zeros = np.broadcast_to(np.float32(0), cube.shape)
    layers = [cube.data, *(zeros if each is None else each.counts for each in (darks, whites, under)), whites.peaks]
    step = max(1, min(np.prod(cube.shape).item() // SURVEYED_VALUES, cube.shape[1] // 16))
    surveys = {key: SampledRows.of(layer, step) for key, layer in {id(layer): layer for layer in layers}.items()}
    counts, dark_rows, white_rows, under_rows, peaks = (surveys[id(layer)] for layer in layers)
    span = white_rows.rows - under_rows.rows
    _require_lit(cube, whites, span, subtracted=under is None)
    findings += [
        each for reference in (whites, darks, under) if reference for each in _line_scan(reference, span, cube)
    ]
    full_scale = full_scale or _full_scale(cube, white, [counts, peaks])
    least = STARVED_SHARE * (full_scale or np.percentile(np.nan_to_num(span), 99, axis=(1, 2)).max())
    reflectances = np.broadcast_to(white_reflectance, cube.shape[0]).astype(np.float64)
    factors = np.broadcast_to((reflectances / ratio).astype(np.float32)[:, None, None], cube.shape)
    correction = _Correction(cube.flags, (*layers, factors), float(least), full_scale)

    values, flags = correction.of(*(surveys[id(layer)].rows for layer in layers), factors[:, ::step])
    if np.count_nonzero(flags & np.uint8(Flag.GLARE)) > np.count_nonzero(flags & np.uint8(Flag.STARVED) == 0) / 2:
        raise InputError(
            f"Most of {cube.source} is far brighter than the white, {white.source}. Check that the two are not "
            "swapped and have the same exposure. For a grey tile, give --white-reflectance."
        )
    findings += image_findings(cube.names, values, flags, span, dark_rows.rows if darks else None, reflectances)
    lacking = {
        "band order": not all(each.named for each in (whites, darks) if each) and cube.shape[0] > 1,
        "exposure": any(each.exposure_ms is None for each in (cube, white)),
        "overexposure": full_scale is None and cube.data.dtype.kind == "f",
        "black level": darks is None,
        "hot pixels": darks is None,
    }
    past = _judged(cube, {"white": white, "dark": dark}, findings, [name for name in lacking if lacking[name]])
    data, marks = (_Layer(correction, index, np.dtype(dtype)) for index, dtype in enumerate((np.float32, np.uint8)))
    return replace(
        cube,
        data=data,
        flags=marks,
        noise=None,
        quantity="reflectance",
        full_scale=None,
        on_close=None,
        provenance=past,
    )


def _judged(cube: Cube, parts: dict[str, Cube | None], findings: list[Finding], unchecked: list[str]) -> Provenance:
    """The provenance of the corrected cube. Its findings are logged."""
    known = {role: each.provenance for role, each in parts.items() if each and each.provenance.to_dict()}
    past = cube.provenance.derive("correct", **known)
    lines = dict.fromkeys([*past.findings, *map(str, sorted(findings, key=lambda each: each.result))])
    for line in lines:
        log.warning("%s", line)
    verdict = worst([past.verdict, *(each.result for each in findings)])
    unchecked = [*past.unchecked, *unchecked, *NEVER_CHECKED]
    return replace(past, verdict=verdict, findings=tuple(lines), unchecked=tuple(dict.fromkeys(unchecked)))


def _exposures(
    cube: Cube, white: Reference, dark: Reference | None, under: Reference | None, own: bool
) -> tuple[NDArray[np.float64], list[Finding]]:
    """What the white must be multiplied by to have the cube's exposure. `under` is its dark, perhaps its `own`."""
    findings = []
    if dark is None:
        words = ": There is no dark, so it is taken to have been subtracted from the cube. If not, give --dark."
        findings.append(Finding("warn", "dark", words))
    elif difference := exposure_ratio(cube, dark.cube)[1]:
        raise InputError(f"The dark does not fit: {difference}. Use a dark of the cube's exposure.")
    ratio, difference = exposure_ratio(cube, white.cube)
    if difference and under is not None and not own:
        raise InputError(
            f"The white needs a dark of its own: {difference}. Give that with --white-dark, and the white is scaled."
        )
    if difference:
        log.info("%s, so the white is scaled.", difference)
    if under is not None and (difference := exposure_ratio(white.cube, under.cube)[1]):
        words = f": {difference}. The result is off by the dark current between them. Take a dark like the white."
        findings.append(Finding("warn", "dark", words))
    return ratio, findings


def _require_lit(cube: Cube, white: Reference, span: NDArray[np.float32], subtracted: bool) -> None:
    """Refuse a white that is no brighter than its dark or, in any band, clearly darker."""
    levels = np.median(np.nan_to_num(span), axis=(1, 2))
    if np.median(levels) <= 0:
        raise InputError(f"{white.cube.source} is no brighter than the dark. Check that the two are not swapped.")
    # An unlit band scatters about its dark, and a sensor's offset wanders by a count or two.
    under = ((span < 0).mean(axis=(1, 2)) > 0.95) & (levels < -0.002 * levels.max())
    if under.any() and not subtracted:
        band = int(under.argmax())
        raise InputError(
            f"In band {cube.names[band]}, {white.cube.source} lies {-levels[band]:.3g} counts under the dark, which a "
            "raw white cannot. If the dark has been subtracted from it, give --white-dark none."
        )


def _line_scan(reference: Reference, span: NDArray[np.float32], cube: Cube) -> Iterator[Finding]:
    """The rows of a line scan all show the same line. Those of a picture of another size do not."""
    if reference.row_levels is None:
        return
    levels = np.nan_to_num(span).mean(axis=(1, 2), dtype=np.float64)
    low, high = np.percentile(reference.row_levels, [2, 98], axis=1)
    # The bands with little light are mostly noise.
    spread = np.where(levels > 0.2 * levels.max(), (high - low) / np.maximum(levels, 1e-30), 0)
    if np.median(spread[levels > 0.2 * levels.max()]) > LINE_SCAN_SPREAD[1]:
        whole = np.ptp(reference.row_levels, axis=1) / np.abs(reference.row_levels).max(axis=1).clip(1e-30)
        raise InputError(
            f"{reference.cube.source} has {reference.cube.shape[1]} rows and {cube.source} has {cube.shape[1]}, but it "
            f"is no line scan: its rows differ by {whole[spread.argmax()]:.0%}. Use one of the cube's size or, if "
            "the tile fills only some lines of a scan, cut those out."
        )
    remedy = "If it is no line scan, use one of the cube's size."
    detail = f"The rows of {reference.cube.source.replace('{', '{{').replace('}', '}}')} differ by {{}}."
    yield from graded("line scan", cube.names, spread, (LINE_SCAN_SPREAD[0], np.inf), detail, remedy)


def _full_scale(cube: Cube, white: Cube, surveys: list[SampledRows]) -> float | None:
    """As a file states it, unless the values pass that, as those shifted to fill 16 bits do. Else as they show it."""
    stated, top = cube.full_scale or white.full_scale, max(surveys, key=lambda survey: survey.highest)
    stated = stated if stated and top.highest <= stated else None
    if top.highest != stated and (top.piled_up() or (stated is None and top.highest in FULL_SCALES)):
        log.info("The values end at %g, which is taken for the camera's full scale. See --full-scale.", top.highest)
        return top.highest
    return stated


@dataclass(frozen=True)
class _Correction:
    """`layers` are the arguments of `of`, each in the shape of the cube."""

    flags: Sliceable | None
    layers: tuple[Sliceable, ...]
    least: float
    full_scale: float | None

    def at(self, key: Any) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        read = {place: np.asarray(layer[key], np.float32) for place, layer in {id(e): e for e in self.layers}.items()}
        values, flags = self.of(*(read[id(layer)] for layer in self.layers))
        return values, flags if self.flags is None else flags | np.asarray(self.flags[key], np.uint8)

    def of(self, *layers: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        counts, dark, white, white_dark, peaks, factors = layers
        span = white - white_dark
        starved = ~(span >= self.least)
        values = (counts - dark) * factors / np.where(starved, np.float32(np.nan), span)
        flags = starved * np.uint8(Flag.STARVED) | (values > GLARE_REFLECTANCE) * np.uint8(Flag.GLARE)
        if self.full_scale:
            flags |= (np.fmax(counts, peaks) >= self.full_scale) * np.uint8(Flag.CLIPPED)
        return np.asarray(values), np.asarray(flags)


@dataclass(frozen=True)
class _Layer:
    correction: _Correction
    index: int
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.correction.layers[0].shape

    def __getitem__(self, key: Any) -> Any:
        return self.correction.at(key)[self.index]
