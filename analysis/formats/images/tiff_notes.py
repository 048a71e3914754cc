"""What ImageJ, Micro-Manager and GDAL note in a TIFF file: names, wavelengths, exposures and scales."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from defusedxml.ElementTree import fromstring

from bandrig.analysis.formats.images.lazy import LazyArray, rescaled
from bandrig.analysis.formats.wavelengths import in_nm, nm_per


def imagej_fields(file: Any, pages: list[int] | None) -> dict[str, Any]:
    """The pixel size, and the labels of the pages with these numbers."""
    values, fields = file.imagej_metadata or {}, dict[str, Any]()
    unit_nm, (across, down) = nm_per(str(values.get("unit", ""))), file.pages.first.resolution
    if unit_nm and across == down > 0:
        fields["pixel_size_um"] = round(unit_nm / across / 1e3, 6)
    labels = values.get("Labels", [])
    if isinstance(labels, list) and pages and max(pages) < len(labels):
        names = tuple(labels[page].partition("\n")[0].strip() for page in pages)
        # Bio-Formats labels each page with its place, such as "c:1/6 t:1/12", which names nothing.
        if all(names) and len(set(names)) == len(names) and not re.match(r"[czt]:\d+/", names[0]):
            fields["names"] = names
    return fields


def micromanager_fields(file: Any, pages: list[Any], channels: bool) -> dict[str, Any]:
    """The pixel size and, where the `pages` are `channels`, their names. NDTiff has the exposures too."""
    summary = (file.micromanager_metadata or {}).get("Summary") or {}
    fields: dict[str, Any] = {"pixel_size_um": size} if (size := summary.get("PixelSize_um")) else {}
    if channels and summary.get("ChNames"):
        fields["names"] = tuple(map(str, summary["ChNames"]))
    index = Path(file.filehandle.path).with_name("NDTiff.index")
    if not (file.is_ndtiff and index.is_file()):
        return fields
    entries = {(entry[1], entry[2]): entry for entry in tifffile.read_ndtiff_index(index)}
    names, exposures = [], []
    for page in pages:
        axes, name, *_, start, length, _ = entries[page.parent.filehandle.name, page.dataoffsets[0]]
        with index.with_name(name).open("rb") as stack:
            stack.seek(start)
            notes = json.loads(stack.read(length) or "{}")
        names.append(axes.get("channel"))
        exposures.append(notes.get("Exposure-ms", notes.get("Exposure")))
    if channels and all(isinstance(name, str) for name in names):
        fields["names"] = tuple(names)
    return fields | ({"exposure_ms": np.array(exposures, float)} if all(exposures) else {})


def with_gdal_tags(data: LazyArray, tags: Any) -> tuple[LazyArray, dict[str, Any]]:
    """Apply GDAL's no-data value, scales and offsets, and find its names and wavelengths."""
    items = fromstring(tags.valueof("GDAL_METADATA", "<none/>"))

    def listed(name: str, default: str = "") -> list[str]:
        found = {item.get("sample"): item.text for item in items if item.get("name", "").lower() == name}
        return [found.get(str(band)) or default for band in range(len(data))]

    fields: dict[str, Any] = {"names": tuple(listed("description"))} if all(listed("description")) else {}
    if all(listed("wavelength")):
        fields["wavelength_nm"] = in_nm(np.array(listed("wavelength"), float), listed("wavelength_units")[0])
    gains, offsets = np.array(listed("scale", "1"), float), np.array(listed("offset", "0"), float)
    return rescaled(data, float(tags.valueof("GDAL_NODATA", "nan")), gains, offsets), fields
