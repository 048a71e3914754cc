"""The options that say how to read a cube or spectra where the file leaves it open."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from bandrig.analysis.cube import Cube, Quantity
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import open_cube
from bandrig.analysis.formats.curves.scale import SamplesIn, Unit
from bandrig.analysis.formats.images.choice import BandAxis
from bandrig.analysis.formats.reading import where_they_apply
from bandrig.analysis.spectral.spectra import Spectra


@Parameter(name="*", group="Reading the cube")
@dataclass(frozen=True, kw_only=True)
class CubeOptions:
    """How to read a cube. A command takes `reading: CubeOptions = AS_STORED`.

    Attributes:
        wavelengths: The bands' wavelengths in nm, as 460,500,540 or 400-700:10.
        band_widths: The bands' widths (FWHM) in nm: one for all, or one for each.
        pixel_size_um: The side of a pixel on the object.
        quantity: What the values measure.
        variable: The array to take from a MAT file that holds several.
        band_axis: The axis of the bands: first, middle or last in an array; c, z or t in a TIFF stack.
        time: The time point to take from a TIFF stack, from 1.
        z: The z slice to take from a TIFF stack, from 1.
        position: The stage position or image to take from a TIFF stack, from 1.
        band_files: The images of a folder that are the bands, as a quoted pattern such as `object_*.tif`.
        bayer: The pattern of a colour camera's raw frames: RGGB, GRBG, GBRG or BGGR. Each gives three bands.
    """

    wavelengths: str | None = None
    band_widths: str | None = None
    pixel_size_um: float | None = None
    quantity: Quantity | None = None
    variable: str | None = None
    band_axis: BandAxis | None = None
    time: int | None = None
    z: int | None = None
    position: int | None = None
    band_files: str | None = None
    bayer: str | None = None

    def keywords(self) -> dict[str, Any]:
        """These options as `open_cube` takes them."""
        renamed = {"wavelengths": "wavelength_nm", "band_widths": "fwhm_nm"}
        return {renamed.get(key, key): value for key, value in asdict(self).items()}

    def open(self, path: Path) -> Cube:
        """Open the cube with these options."""
        return open_cube(path, **self.keywords())


@Parameter(name="*", group="Reading spectra")
@dataclass(frozen=True, kw_only=True)
class SpectraOptions:
    """How to read spectra. A command takes `spectra_reading: SpectraOptions = AS_LISTED`.

    Attributes:
        unit: How the values are meant, where the file leaves that open. `density` is optical density or
            absorbance, and `relative` keeps them as they are.
        samples_in: Whether a table has a sample in each row or in each column, where both could be.
        sheet: The sheet to take from a workbook that has spectra on several.
    """

    unit: Unit | None = None
    samples_in: SamplesIn | None = None
    sheet: str | None = None

    def keywords(self) -> dict[str, Any]:
        """These options as `read_spectra` takes them."""
        return {"unit": self.unit, "samples_in": self.samples_in, "sheet": self.sheet}

    def read(self, source: str | Path) -> Spectra:
        """Read a file, `file#name` or a built-in set with these options."""
        return _read_spectra(source, **self.keywords())

    def among(self, *sources: str | Path | None) -> "SpectraOptions":
        """These options for a command that reads all of `sources`. Each need apply to only one of them."""
        return _Shared(**self.keywords(), sources=tuple(filter(None, sources)))


@dataclass(frozen=True, kw_only=True)
class _Shared(SpectraOptions):
    sources: tuple[str | Path, ...]

    def read(self, source: str | Path) -> Spectra:
        spectra, unused = where_they_apply(_read_spectra, source, self.keywords())
        for key, error in unused.items():
            if not any(self._applies(key, other) for other in self.sources if other != source):
                raise error
        return spectra

    def _applies(self, key: str, source: str | Path) -> bool:
        try:
            return key not in where_they_apply(_read_spectra, source, self.keywords())[1]
        except InputError:
            # A file that cannot be read is refused in its turn. Other words, such as `none`, name no file.
            return Path(str(source).partition("#")[0]).is_file()


def _read_spectra(source: str | Path, **options: Any) -> Spectra:
    """Imported only here, since most commands read none."""
    from bandrig.analysis.formats.spectra_files import read_spectra

    return read_spectra(source, **options)


AS_STORED = CubeOptions()
AS_LISTED = SpectraOptions()
