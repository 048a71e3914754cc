"""OME-XML, the description inside an OME-TIFF (schema 2016-06)."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import tifffile
from defusedxml.ElementTree import fromstring

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.description import describe, storable
from bandrig.analysis.formats.images.raw import write_bands
from bandrig.analysis.formats.wavelengths import nm_per
from bandrig.analysis.progress import Progress

MAX_PLANES = 2_000_000
CLASSIC_TIFF_BYTES = 0xF000_0000
OUR_NAMESPACE = "bandrig/cube"
TIFF_TYPES = "u1 i1 u2 i2 u4 i4 f4 f8"
_SCHEMA = "http://www.openmicroscopy.org/Schemas/OME/2016-06"


def parse_ome(xml: str, path: Path) -> Element:
    """The description, unless it claims so many planes that listing them would fill the memory."""
    root: Element = fromstring(xml)
    sizes = [[int(pixels.get(f"Size{axis}", 1)) for axis in "CZT"] for pixels in root.iterfind(".//{*}Pixels")]
    counts = [int(data.get("PlaneCount", 0)) for data in root.iterfind(".//{*}TiffData")]
    if (planes := max(sum(c * z * t for c, z, t in sizes), sum(counts))) > MAX_PLANES:
        raise InputError(f"{path} has a wrong header: it claims {planes:,} planes. Export it again.")
    return root


def our_values(root: Element) -> dict[str, Any]:
    """The description that `write_ome` added, or nothing."""
    entries = root.iterfind(f".//{{*}}MapAnnotation[@Namespace='{OUR_NAMESPACE}']//{{*}}M")
    return {entry.attrib["K"]: json.loads(entry.text or "") for entry in entries}


def ome_fields(root: Element, image: int, channels: int | None) -> dict[str, Any]:
    """An image's pixel size and, where its `channels` are the bands, their names and wavelengths."""
    every = root.findall(".//{*}Pixels")
    if not every:
        return {}
    pixels = every[min(image, len(every) - 1)]
    fields: dict[str, Any] = {}
    width, height = (_length_nm(pixels, f"PhysicalSize{axis}", "µm") for axis in "XY")
    if width and height in (None, width):
        fields["pixel_size_um"] = round(width / 1e3, 9)
    listed = pixels.findall("{*}Channel")
    if len(listed) == channels:
        if all(names := tuple(channel.get("Name", "") for channel in listed)):
            fields["names"] = names
        # With the filters in the illumination, only the excitation differs from band to band.
        kinds = [
            [_length_nm(each, f"{kind}Wavelength", "nm") for each in listed] for kind in ("Emission", "Excitation")
        ]
        known = [nm for nm in kinds if all(nm)]
        if known:
            fields["wavelength_nm"] = max(known, key=lambda nm: len(set(nm)))
    return fields


def _length_nm(element: Element, key: str, default_unit: str) -> float | None:
    factor = nm_per(element.get(f"{key}Unit", default_unit))
    return float(element.attrib[key]) * factor if factor and key in element.attrib else None


def write_ome(path: Path, cube: Cube, progress: Progress) -> None:
    """Write one uncompressed grey page a band. Flags are a second image in the same file."""
    layers = [(layer, storable(layer.dtype, TIFF_TYPES)) for layer in (cube.data, cube.flags) if layer is not None]
    size = sum(np.prod(cube.shape, dtype=np.int64) * dtype.itemsize for _, dtype in layers)
    xml: bytes | None = _xml(cube, [dtype for _, dtype in layers])
    offsets = []
    with tifffile.TiffWriter(path, bigtiff=bool(size > CLASSIC_TIFF_BYTES), byteorder="<", ome=False) as file:
        for _, dtype in layers:
            offsets.append(reserve_pages(file, cube.shape, dtype, cube.pixel_size_um, xml))
            xml = None
    for offset, (layer, dtype) in zip(offsets, layers, strict=True):
        write_bands(path, offset, layer, dtype, progress)


def reserve_pages(
    file: Any, shape: tuple[int, int, int], dtype: np.dtype[Any], pixel_size_um: float | None, text: bytes | None
) -> int:
    """Add empty grey pages to a TIFF file, and return the offset of their pixels."""
    scale = {"resolution": (1e4 / pixel_size_um,) * 2, "resolutionunit": "CENTIMETER"} if pixel_size_um else {}
    offset, _ = file.write(
        shape=shape,
        dtype=dtype,
        photometric="minisblack",
        rowsperstrip=max(1, (1 << 18) // (shape[2] * dtype.itemsize)),
        description=text,
        metadata=None,
        software="bandrig",
        returnoffset=True,
        **scale,
    )
    return int(offset)


def _xml(cube: Cube, dtypes: list[np.dtype[Any]]) -> bytes:
    bands, rows, columns = cube.shape
    root = Element("OME", xmlns=_SCHEMA, Creator="bandrig")
    for index, dtype in enumerate(dtypes):
        image = SubElement(root, "Image", ID=f"Image:{index}", Name=("cube", "flags")[index])
        pixel_type = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
        pixels = SubElement(image, "Pixels", ID=f"Pixels:{index}", DimensionOrder="XYCZT", Type=pixel_type)
        pixels.attrib.update(SizeX=str(columns), SizeY=str(rows), SizeC=str(bands), SizeZ="1", SizeT="1")
        pixels.set("BigEndian", "false")
        for axis in "XY" if cube.pixel_size_um else "":
            pixels.attrib.update({f"PhysicalSize{axis}": str(cube.pixel_size_um), f"PhysicalSize{axis}Unit": "µm"})
        for band, name in enumerate(cube.names):
            legal = re.sub("[\x00-\x1f\ufffe\uffff]", " ", name)
            channel = SubElement(pixels, "Channel", ID=f"Channel:{index}:{band}", Name=legal, SamplesPerPixel="1")
            if cube.wavelength_nm is not None and cube.wavelength_nm[band] > 0:
                channel.attrib.update(EmissionWavelength=str(cube.wavelength_nm[band]), EmissionWavelengthUnit="nm")
        SubElement(pixels, "TiffData", IFD=str(index * bands), PlaneCount=str(bands))
        if index == 0:
            SubElement(image, "AnnotationRef", ID="Annotation:0")
    annotations = SubElement(root, "StructuredAnnotations")
    entries = SubElement(SubElement(annotations, "MapAnnotation", ID="Annotation:0", Namespace=OUR_NAMESPACE), "Value")
    for key, value in describe(cube).items():
        SubElement(entries, "M", K=key).text = json.dumps(value)
    return b'<?xml version="1.0" encoding="UTF-8"?>' + bytes(tostring(root, encoding="us-ascii", xml_declaration=False))
