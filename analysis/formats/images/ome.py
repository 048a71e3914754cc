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
from bandrig.analysis.formats.images.choice import Choice
from bandrig.analysis.formats.images.description import companions, describe, storable
from bandrig.analysis.formats.images.ome_pyramid import LARGE_SIDE_PX, any_of_four, mean_of_four, write_pyramid
from bandrig.analysis.formats.images.raw import write_bands
from bandrig.analysis.formats.wavelengths import ms_per, nm_per
from bandrig.analysis.progress import Progress
from bandrig.analysis.provenance import Provenance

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


def ome_fields(root: Element, image: int, channels: int | None, choice: Choice) -> dict[str, Any]:
    """An image's date, depth and pixel size and, where its `channels` are the bands, what it says of them."""
    every = root.findall(".//{*}Pixels")
    if not every:
        return {}
    pixels = every[min(image, len(every) - 1)]
    fields: dict[str, Any] = {}
    width, height = (_length_nm(pixels, f"PhysicalSize{axis}", "µm") for axis in "XY")
    if width and height in (None, width):
        fields["pixel_size_um"] = round(width / 1e3, 9)
    if 8 < (depth := int(pixels.get("SignificantBits", 0))) < 16 and pixels.get("Type") == "uint16":
        fields["full_scale"] = 2.0**depth - 1
    dates = root.findall(".//{*}AcquisitionDate")
    if len(dates) == len(every):
        fields["provenance"] = Provenance(date=dates[min(image, len(every) - 1)].text or "")
    listed = pixels.findall("{*}Channel")
    if len(listed) == channels:
        if all(names := tuple(channel.get("Name", "") for channel in listed)):
            fields["names"] = names
        place = {"TheT": str((choice.time or 1) - 1), "TheZ": str((choice.z or 1) - 1)}
        exposures = {
            int(plane.get("TheC", 0)): float(plane.attrib["ExposureTime"]) * ms_per(plane.get("ExposureTimeUnit", "s"))
            for plane in pixels.iterfind("{*}Plane[@ExposureTime]")
            if all(plane.get(key, value) == value for key, value in place.items())
        }
        if all(exposures.get(channel) for channel in range(len(listed))):
            fields["exposure_ms"] = [exposures[channel] for channel in range(len(listed))]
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
    """Write one uncompressed grey page a band. Flags and height are further images in the same file.

    A large cube is tiled, and has a pyramid of smaller copies.
    """
    layers = {"cube": cube.data, **companions(cube)}
    dtypes = [storable(layer.dtype, TIFF_TYPES) for layer in layers.values()]
    size = sum(np.prod(cube.shape, dtype=np.int64) * dtype.itemsize for dtype in dtypes)
    xml: bytes | None = _xml(cube, dict(zip(layers, dtypes, strict=True)))
    if max(cube.shape[1:]) > LARGE_SIDE_PX:
        with tifffile.TiffWriter(path, bigtiff=True, byteorder="<", ome=False) as file:
            for (name, layer), dtype in zip(layers.items(), dtypes, strict=True):
                halve = any_of_four if name == "flags" else mean_of_four
                write_pyramid(file, layer, dtype, halve, progress, **_tags(cube.pixel_size_um, xml))
                xml = None
        return
    offsets = []
    with tifffile.TiffWriter(path, bigtiff=bool(size > CLASSIC_TIFF_BYTES), byteorder="<", ome=False) as file:
        for layer, dtype in zip(layers.values(), dtypes, strict=True):
            offsets.append(reserve_pages(file, layer.shape, dtype, cube.pixel_size_um, xml))
            xml = None
    for offset, layer, dtype in zip(offsets, layers.values(), dtypes, strict=True):
        write_bands(path, offset, layer, dtype, progress)


def reserve_pages(
    file: Any, shape: tuple[int, ...], dtype: np.dtype[Any], pixel_size_um: float | None, text: bytes | None
) -> int:
    """Add empty grey pages to a TIFF file, and return the offset of their pixels."""
    offset, _ = file.write(
        shape=shape,
        dtype=dtype,
        photometric="minisblack",
        rowsperstrip=max(1, (1 << 18) // (shape[2] * dtype.itemsize)),
        metadata=None,
        returnoffset=True,
        **_tags(pixel_size_um, text),
    )
    return int(offset)


def _tags(pixel_size_um: float | None, text: bytes | None) -> dict[str, Any]:
    scale = {"resolution": (1e4 / pixel_size_um,) * 2, "resolutionunit": "CENTIMETER"} if pixel_size_um else {}
    return {"description": text, "software": "bandrig", **scale}


def _legal(text: str) -> str:
    return re.sub("[\x00-\x09\x0b-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def _xml(cube: Cube, dtypes: dict[str, np.dtype[Any]]) -> bytes:
    (_, rows, columns), past, first = cube.shape, cube.provenance, 0
    root = Element("OME", xmlns=_SCHEMA, Creator="bandrig")
    for index, (layer, dtype) in enumerate(dtypes.items()):
        names = ("height, µm",) if layer == "height" else cube.names
        image = SubElement(root, "Image", ID=f"Image:{index}", Name=layer)
        if index == 0 and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:[\d.:+Z-]+", past.date):
            SubElement(image, "AcquisitionDate").text = past.date
        if index == 0:
            SubElement(image, "Description").text = _legal("\n".join(past.lines()))
        pixel_type = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
        pixels = SubElement(image, "Pixels", ID=f"Pixels:{index}", DimensionOrder="XYCZT", Type=pixel_type)
        pixels.attrib.update(SizeX=str(columns), SizeY=str(rows), SizeC=str(len(names)), SizeZ="1", SizeT="1")
        pixels.set("BigEndian", "false")
        for axis in "XY" if cube.pixel_size_um else "":
            pixels.attrib.update({f"PhysicalSize{axis}": str(cube.pixel_size_um), f"PhysicalSize{axis}Unit": "µm"})
        for band, name in enumerate(map(_legal, names)):
            channel = SubElement(pixels, "Channel", ID=f"Channel:{index}:{band}", Name=name, SamplesPerPixel="1")
            if layer != "height" and cube.wavelength_nm is not None and cube.wavelength_nm[band] > 0:
                channel.attrib.update(EmissionWavelength=str(cube.wavelength_nm[band]), EmissionWavelengthUnit="nm")
        SubElement(pixels, "TiffData", IFD=str(first), PlaneCount=str(len(names)))
        first += len(names)
        if index == 0:
            SubElement(image, "AnnotationRef", ID="Annotation:0")
    annotations = SubElement(root, "StructuredAnnotations")
    entries = SubElement(SubElement(annotations, "MapAnnotation", ID="Annotation:0", Namespace=OUR_NAMESPACE), "Value")
    for key, value in describe(cube).items():
        SubElement(entries, "M", K=key).text = json.dumps(value)
    return b'<?xml version="1.0" encoding="UTF-8"?>' + bytes(tostring(root, encoding="us-ascii", xml_declaration=False))
