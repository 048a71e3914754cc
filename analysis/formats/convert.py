"""Converting a cube or spectra from one format to another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import open_cube, output_format, refuse_replacing_cubes, save_cube, stored_format
from bandrig.analysis.formats.curves.scale import SamplesIn, Unit
from bandrig.analysis.formats.envi_header import read_header
from bandrig.analysis.formats.output import PathLike, check_output, new_file, refuse_replacing
from bandrig.analysis.formats.reading import refuse_unused, refusing_damage
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance, Verdict
from bandrig.analysis.wording import cube_size

_COPY_BYTES = 16 << 20


@dataclass(frozen=True)
class Converted:
    """What `convert` or `correct_imported` wrote.

    Attributes:
        kind: What the file holds.
        output: Where it is.
        shape: (bands, rows, columns) of a cube, or (samples, wavelengths) of spectra.
        wavelength_nm: The wavelengths, or None where they are unknown.
        names: Of the bands, or of the samples.
        provenance: Its past, with its findings and what was not checked.
    """

    kind: Literal["cube", "spectra"]
    output: Path
    shape: tuple[int, ...]
    wavelength_nm: tuple[float, ...] | None
    names: tuple[str, ...]
    provenance: Provenance = field(default_factory=Provenance)

    @classmethod
    def of_cube(cls, cube: Cube, output: PathLike) -> Self:
        """For a cube that was written to `output`."""
        centres = None if cube.wavelength_nm is None else tuple(cube.wavelength_nm.tolist())
        return cls("cube", Path(output), cube.shape, centres, cube.names, cube.provenance)

    @property
    def verdict(self) -> Verdict | None:
        """That of its provenance."""
        return self.provenance.verdict

    def __str__(self) -> str:
        nm = self.wavelength_nm
        size = cube_size(self.shape) if self.kind == "cube" else "{} spectra at {} wavelengths".format(*self.shape)
        span = f"{min(nm):g}-{max(nm):g} nm" if nm else "wavelengths unknown (--wavelengths gives them)"
        return f"{self.output}: {size}, {span}"


def convert(
    source: PathLike,
    output: PathLike,
    *,
    force: bool = False,
    salvage: bool = False,
    progress: Progress = silent,
    unit: Unit | None = None,
    samples_in: SamplesIn | None = None,
    sheet: str | None = None,
    **reading: Any,
) -> Converted:
    """Write a cube or spectra in the format that the extension of `output` names.

    `unit`, `samples_in` and `sheet` are those of `read_spectra`; other options are those of `open_cube`.
    A cube file of ours that goes to `.h5` keeps everything that it holds beside the cube, so it alone may replace
    itself. `salvage` takes the cube from such a file although its checksums fail, and records which do.
    """
    path, listing = Path(source), {"unit": unit, "samples_in": samples_in, "sheet": sheet}
    refuse_unused(
        f"{path} is no cube file of ours.", salvage=None if stored_format(path) == "HDF5" else salvage or None
    )
    if not _holds_a_cube(path, Path(output)):
        from bandrig.analysis.formats.spectra_files import read_spectra, save_spectra

        refuse_replacing(Path(output), [source, str(source).rpartition("#")[0]])
        nm = reading.pop("wavelength_nm", None)
        spectra = read_spectra(source, unit=unit, samples_in=samples_in, sheet=sheet, wavelength_nm=nm)
        refuse_unused(f"{source} holds spectra, and no cube.", **reading)
        save_spectra(spectra, output, force=force)
        grid = tuple(spectra.wavelength_nm.tolist())
        return Converted("spectra", Path(output), spectra.values.shape, grid, spectra.names, spectra.provenance)
    refuse_unused(f"{source} is a cube, and no table of spectra.", **listing)
    if salvage:
        from bandrig.analysis.formats.salvage import salvaged

        with salvaged(path) as stored, open_cube(stored, **reading) as cube:
            refuse_replacing_cubes(output, [cube.source])
            save_cube(cube, output, force=force, progress=progress)
            return Converted.of_cube(cube, output)
    with open_cube(path, **reading) as cube:
        kind = output_format(output)
        ours = kind == stored_format(Path(cube.source)) == "HDF5"
        if not ours:
            # Whatever we do not read, such as a vendor's keys or the other time points, would be lost.
            refuse_replacing_cubes(output, [cube.source])
        check_output(output, force, folder=kind == "folder")
        if ours:
            _copy_ours(Path(cube.source), Path(output), cube, reading, force, progress)
        else:
            save_cube(cube, output, force=force, progress=progress)
        return Converted.of_cube(cube, output)


def _holds_a_cube(path: Path, output: Path) -> bool:
    kind = stored_format(path) if path.exists() else None
    if kind is None and path.is_file():
        from bandrig.analysis.formats.spectra_files import SPECTRA_OUTPUTS, SPECTRA_SUFFIXES

        # Where a cube is wanted, a file that is not one is best explained by `open_cube`.
        return output.suffix.lower() not in SPECTRA_OUTPUTS and path.suffix.lower() not in SPECTRA_SUFFIXES
    if kind != "ENVI":
        return kind is not None
    with refusing_damage(path, "an ENVI file"):
        return not read_header(path).is_library


def _copy_ours(
    path: Path, output: Path, cube: Cube, reading: Mapping[str, Any], force: bool, progress: Progress
) -> None:
    from bandrig.analysis.formats.native import redescribe
    from bandrig.analysis.formats.salvage import damaged_parts

    given = [key for key in ("wavelength_nm", "fwhm_nm", "pixel_size_um", "quantity") if reading.get(key) is not None]
    given += ["provenance"] if reading.get("object_id") is not None or reading.get("fields") else []
    if given and cube.status != "complete":
        cube.require_usable()
    cube.close()
    for error in damaged_parts(path, progress) or ():
        raise error
    with new_file(output, force) as staged:
        with path.open("rb") as old, staged.open("wb") as new:
            while new.write(old.read(_COPY_BYTES)):
                progress("Copying MB", old.tell() >> 20, path.stat().st_size >> 20)
        if given:
            redescribe(staged, **{key: getattr(cube, key) for key in (*given, "names")})
