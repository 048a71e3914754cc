"""Aligning the bands of a whole cube, from any program."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.cubes import (
    CubeLike,
    open_cube,
    output_format,
    refuse_replacing_cubes,
    save_cube,
    usable_cube,
)
from bandrig.analysis.formats.output import PathLike, check_output
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance, worst
from bandrig.analysis.registration.known import Known
from bandrig.analysis.registration.measure import LEAST_SIDE_PX
from bandrig.analysis.registration.placing import Placed, Placer, band_label
from bandrig.analysis.registration.resample import Image, align_layers
from bandrig.analysis.wording import cube_size

log = logging.getLogger(__name__)

IN_MEMORY_VALUES = 1 << 26


@dataclass(frozen=True)
class AlignedCube:
    """What `align` did.

    Attributes:
        bands: Where each band lay, by its name.
        reference: The name of the band that the others were laid on.
        findings: A line for each band that is not surely within 0.3 px of it.
        cube: The aligned cube, if it was not written to a file.
    """

    bands: dict[str, Placed]
    reference: str
    findings: tuple[str, ...]
    cube: Cube | None = None


def align(
    cube: CubeLike,
    output: PathLike | None = None,
    *,
    reference: str | float | None = None,
    target: CubeLike | None = None,
    force: bool = False,
    progress: Progress = silent,
    **reading: Any,
) -> AlignedCube:
    """Lay the bands of a cube on each other. A band that cannot be placed is left as it is, and the verdict is `warn`.

    Args:
        cube: Anything that `open_cube` takes.
        output: The cube to write, in any format. Without it, the result holds the cube in memory.
        reference: The name or wavelength of the band that stays put. By default it is the first, or the middle one if
            most bands cannot be laid on the first.
        target: A cube of a flat target through the same optics. It places the bands that the scene cannot.
        force: Replace `output`, once the new cube is complete.
        progress: Told of the bands measured and resampled.
        reading: Options of `open_cube`.
    """
    with ExitStack() as stack:
        given, on_target = _opened(cube, reading, stack), None if target is None else _opened(target, reading, stack)
        _require_alignable(given, on_target)
        if output is not None:
            refuse_replacing_cubes(output, [each.source for each in (given, on_target) if each])
            check_output(output, force, folder=output_format(output) == "folder")
        placed = _placed(given, 0 if reference is None else _index_of(reference, given), on_target, progress)
        if reference is None and 2 * sum(each.aligned for each in placed) < len(placed):
            other = _placed(given, len(placed) // 2, on_target, progress)
            placed = max(placed, other, key=lambda bands: sum(each.aligned for each in bands))
        bands = dict(zip(_distinct(given.names), placed, strict=True))
        findings = tuple(
            f"WARN, alignment, {band_label(name)}: {each.doubt()}" for name, each in bands.items() if not each.aligned
        )
        fixed = next((name for name, each in bands.items() if each.basis == "reference"), given.names[0])
        past = _provenance(given.provenance, fixed, findings, on_target)
        aligned = replace(_resampled(given, placed, output, stack, progress), provenance=past)
        if output is not None:
            save_cube(aligned, output, force=force, progress=progress)
    for line in findings:
        log.warning("%s", line.removeprefix("WARN, "))
    return AlignedCube(bands, fixed, findings, aligned if output is None else None)


def _opened(cube: CubeLike, reading: dict[str, Any], stack: ExitStack) -> Cube:
    if any(value is not None for value in reading.values()):
        cube = stack.enter_context(open_cube(cube, **reading))
    return stack.enter_context(usable_cube(cube))


def _require_alignable(cube: Cube, target: Cube | None) -> None:
    if cube.shape[0] < 2:
        raise InputError(f"{cube.source} has one band, so there is nothing to align. Give a cube or a folder of bands.")
    if min(cube.shape[1:]) < LEAST_SIDE_PX:
        raise InputError(
            f"{cube.source} has {cube_size(cube.shape)}, but aligning needs {LEAST_SIDE_PX} pixels each way. "
            "If its axes were mistaken, give --band-axis."
        )
    if target and target.shape != cube.shape:
        raise InputError(
            f"The target, {target.source}, has {cube_size(target.shape)}, and {cube.source} has "
            f"{cube_size(cube.shape)}. Take both with the same bands and the same frame."
        )


def _distinct(names: Sequence[str]) -> list[str]:
    return [name if names.count(name) == 1 else f"{name} ({index + 1})" for index, name in enumerate(names)]


def _index_of(band: str | float, cube: Cube) -> int:
    names = [name.casefold() for name in cube.names]
    text = f"{band:g}" if isinstance(band, float) else str(band).strip().casefold()
    for name in (text, f"{text} nm", f"band {text}"):
        if name in names:
            return names.index(name)
    wavelengths = [] if cube.wavelength_nm is None else [f"{nm:g}" for nm in cube.wavelength_nm]
    if text in wavelengths:
        return wavelengths.index(text)
    raise InputError(f"{cube.source} has no band {band!r}. {suggest(str(band), cube.names)}")


def _band(cube: Cube, index: int) -> tuple[Image, NDArray[np.uint8]]:
    """A band's values and flags. Clipping is flagged now, because resampling hides it."""
    values = np.asarray(cube.data[index], np.float32)
    flags = np.zeros(values.shape, np.uint8) if cube.flags is None else np.array(cube.flags[index], np.uint8)
    if cube.full_scale and cube.quantity in ("counts", "unknown"):
        flags[values >= cube.full_scale] |= np.uint8(Flag.CLIPPED)
    return values, flags


def _placed(cube: Cube, reference: int, target: Cube | None, progress: Progress) -> list[Placed]:
    """Each band's place, working outwards from the reference so that neighbours can link those far from it."""
    names, count, placed = _distinct(cube.names), cube.shape[0], dict[int, Placed]()
    known: dict[int, Known] = {}
    for index, each in enumerate(_placed(target, reference, None, progress) if target else []):
        if each.seen and each.aligned:
            known[index] = replace(each.seen, source="target", fresh=True)
    if target and not known:
        raise InputError(
            f"The bands of the target, {target.source}, cannot be aligned. Use a flat one with sharp detail."
        )

    def picture(index: int) -> tuple[str, Image, NDArray[np.bool_]]:
        values, flags = _band(cube, index)
        return names[index], values, flags == 0

    def place(index: int, placer: Placer) -> Placed:
        return placer.place(*picture(index), known=known.get(index))

    def going_by(indices: Sequence[int]) -> Placer:
        placer = Placer()
        for index in indices:
            placer.go_by(*picture(index), placed[index])
        return placer

    placer = Placer()
    for index in [*range(reference, count), *reversed(range(reference))]:
        if index == reference - 1:
            placer = going_by([each for each in placed if placed[each].basis == "reference"])
        placed[index] = place(index, placer)
        progress("Measuring bands", len(placed), count)
    # A band may look like one that came after it.
    for index in [each for each in placed if not placed[each].aligned]:
        sure = [each for each in placed if placed[each].aligned and placed[each].basis == "scene"]
        if nearest := sorted(sure, key=lambda each: abs(each - index))[:2]:
            placed[index] = min(
                placed[index], place(index, going_by(nearest)), key=lambda each: each.edge_uncertainty_px
            )
    return [placed[index] for index in range(count)]


def _resampled(
    cube: Cube, placed: Sequence[Placed], output: PathLike | None, stack: ExitStack, progress: Progress
) -> Cube:
    """The aligned cube. Writers take rows and resampling takes bands, so one for a file passes through the disk."""

    def layer(dtype: type) -> NDArray[Any]:
        if output is None or np.prod(cube.shape) < IN_MEMORY_VALUES:
            return np.zeros(cube.shape, dtype)
        return np.memmap(
            stack.enter_context(tempfile.TemporaryFile(dir=Path(output).parent)), dtype, "w+", 0, cube.shape
        )

    data, flags, noise = layer(np.float32), layer(np.uint8), None if cube.noise is None else layer(np.float32)
    for index, each in enumerate(placed):
        own_noise = None if cube.noise is None else np.asarray(cube.noise[index], np.float32)
        data[index], flags[index], own_noise = align_layers(*_band(cube, index), own_noise, each.alignment)
        if noise is not None:
            noise[index] = own_noise
        progress("Resampling bands", index + 1, len(placed))
    height_um = None if cube.height_um is None else np.array(cube.height_um[:])
    return replace(
        cube, data=data, flags=flags if flags.any() else None, noise=noise, height_um=height_um, on_close=None
    )


def _provenance(before: Provenance, reference: str, findings: tuple[str, ...], target: Cube | None) -> Provenance:
    past = before.derive(f"align on {band_label(reference)}", target=target.provenance if target else None)
    return replace(past, verdict=worst([past.verdict, "warn"]), findings=past.findings + findings) if findings else past
