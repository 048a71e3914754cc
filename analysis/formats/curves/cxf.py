"""CxF3 (ISO 17972), the XML in which X-Rite's programs exchange measurements."""

from pathlib import Path

import numpy as np
from defusedxml import ElementTree

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import number_in
from bandrig.analysis.formats.curves.listing import Listing

_SPECTRA = ("ReflectanceSpectrum", "TransmittanceSpectrum")


def read_cxf(path: Path) -> Listing:
    """Every reflectance and transmittance spectrum. The standard makes them fractions."""
    root = ElementTree.parse(path).getroot()
    if root is None or not root.tag.endswith("CxF"):
        raise InputError(f"{path} holds no spectra: it is XML, but not CxF3.")
    ranges = {each.get("Id"): each.find(".//{*}WavelengthRange") for each in root.iterfind(".//{*}ColorSpecification")}
    names, grids, values = [], set(), []
    for sample in root.iterfind(".//{*}Object"):
        curves = [curve for tag in _SPECTRA for curve in sample.iterfind(f".//{{*}}{tag}")]
        for curve in curves:
            name, specification = sample.get("Name") or sample.get("Id", ""), curve.get("ColorSpecification")
            span = ranges.get(specification)
            if span is None or span.get("Increment") is None:
                raise InputError(f"{path} does not give the wavelength step of {name!r}. Export it again.")
            # One object may be measured under several conditions, such as M0 and M2.
            names.append(name if len(curves) == 1 else f"{name} ({specification})")
            values.append([number_in(item) for item in (curve.text or "").split()])
            start = curve.get("StartWL") or span.attrib["StartWL"]
            grids.add((float(start), float(span.attrib["Increment"]), len(values[-1])))
            if len(grids) > 1:
                raise InputError(f"{path}: {name!r} is on other wavelengths than {names[0]!r}. Export them apart.")
    if not names:
        raise InputError(f"{path} holds no spectra, only colour values. Export it with reflectance spectra.")
    first, step, count = grids.pop()
    return Listing(first + step * np.arange(count, dtype=np.float64), np.array(values), tuple(names), white=1.0)
