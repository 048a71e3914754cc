"""The options that turn files and ranges into a catalogue of parts."""

from dataclasses import dataclass, replace
from pathlib import Path

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.wavelengths import parse_wavelengths
from bandrig.cli.inputs import SpectraOptions
from bandrig.cli.spectral_options import numbers
from bandrig.simulation import design
from bandrig.simulation.design.catalogue import IDEAL_PARTS


@Parameter(name="*", group="The catalogue")
@dataclass(frozen=True, kw_only=True)
class CatalogueOptions:
    """How to make parts of a catalogue.

    Attributes:
        centres: For `bandpasses` and `leds`, in nm, as 450,500 or 400-720:10, which is the default.
        widths: Their widths (FWHM) in nm. By default 12,40,70, 25 for LEDs, or 100 to 300 for a colour camera.
        leds: The files hold the emission of LEDs, which take the lamp's place.
        glass_data: The files hold the internal transmittance of glasses, and this table has the name, the reference
            thickness in mm and the reflection factor of each.
        thickness_mm: The thicknesses of glass to try. By default 1,2,3.
        stack: Try every stack of two as well.
    """

    centres: str | None = None
    widths: str | None = None
    leds: bool = False
    glass_data: Path | None = None
    thickness_mm: str | None = None
    stack: bool = False

    def build(self, sources: tuple[str, ...], reading: SpectraOptions, colour: bool) -> design.Catalogue:
        """The parts of these files and built-in names together."""
        sources = sources or ("bandpasses",)
        ideal = [source for source in sources if source in IDEAL_PARTS]
        if ((self.centres or self.widths) and not ideal) or (self.thickness_mm and not self.glass_data):
            raise InputError(
                "--centres and --widths need `bandpasses` or `leds`, and --thickness-mm needs --glass-data."
            )
        found = []
        for source in sources:
            if source in ideal:
                centres = parse_wavelengths(self.centres) if self.centres else None
                widths = numbers(self.widths, "--widths", "12,40,70") if self.widths else None
                found.append(design.bandpasses(centres, widths, self.leds or source == "leds", colour))
            elif self.glass_data:
                thickness_mm = numbers(self.thickness_mm or "1,2,3", "--thickness-mm", "1,2,3")
                found.append(design.glasses(reading.read(source), self.glass_data, thickness_mm))
            else:
                curves = (replace(reading, unit="relative") if self.leds else reading).read(source)
                found.append(design.measured(curves, self.leds))
        catalogue = sum(found[1:], found[0])
        return design.stacked(catalogue) if self.stack else catalogue


AS_CATALOGUED = CatalogueOptions()
