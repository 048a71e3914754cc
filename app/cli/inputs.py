"""The options that say how to read a cube or spectra where the file leaves it open."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cyclopts import Parameter

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import open_cube
from bandrig.analysis.formats.spectra_files import read_spectra
from bandrig.analysis.spectra import Spectra


@Parameter(name="*", group="Reading the cube")
@dataclass(frozen=True, kw_only=True)
class CubeOptions:
    """How to read a cube. A command takes `reading: CubeOptions = AS_STORED`.

    Attributes:
        wavelengths: The bands' wavelengths in nm, as 460,500,540.
    """

    wavelengths: str | None = None

    def open(self, path: Path) -> Cube:
        """Open the cube with these options."""
        wavelength_nm = [float(part) for part in self.wavelengths.split(",")] if self.wavelengths else None
        return open_cube(path, wavelength_nm=wavelength_nm)


@Parameter(name="*", group="Reading spectra")
@dataclass(frozen=True, kw_only=True)
class SpectraOptions:
    """How to read spectra. A command takes `spectra_reading: SpectraOptions = AS_LISTED`.

    Attributes:
        unit: Whether the values are fractions or percent, where the file leaves that open.
    """

    unit: Literal["fraction", "percent"] | None = None

    def read(self, source: str | Path) -> Spectra:
        """Read a file, `file#name` or a built-in set with these options."""
        return read_spectra(source, unit=self.unit)


AS_STORED = CubeOptions()
AS_LISTED = SpectraOptions()
