"""Figures as files. A picture keeps every pixel where it was, and all that is added stands below it."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.rendering.look import stored
from bandrig.analysis.rendering.profiles import Profile, icc
from bandrig.report.drawing import Drawing, Raster
from bandrig.report.figures.margin import ColourKey, add_caption, add_scale, credit
from bandrig.report.pictures import image_png
from bandrig.report.plots import Plot

_BITS = {".tif": 16, ".tiff": 16, ".png": 8, ".pdf": 8}
_PAGE_PX = 480.0
"""A picture's sheet is this wide: 169 mm of a PDF, a journal's two columns."""
_PAGE_INCHES = _PAGE_PX / 72
_PLOT_ZOOM = 4


def bits_of(path: PathLike, profile: Profile = "srgb") -> int:
    """The depth that a figure of this name is stored in."""
    suffix = Path(path).suffix.lower()
    if suffix not in _BITS:
        raise InputError(f"A figure cannot be written as {path}. End its name in .tif, .png or .pdf.")
    if profile != "srgb" and _BITS[suffix] != 16:
        raise InputError(f"The wide gamut of {profile} needs 16 bits, or it shows steps. End the name in .tif.")
    return _BITS[suffix]


def save_picture(
    path: PathLike,
    picture: NDArray[Any],
    caption: str,
    past: Provenance,
    pixel_size_um: float | None = None,
    key: ColourKey = None,
    *,
    profile: Profile = "srgb",
    bare: bool = False,
    force: bool = False,
) -> None:
    """Write a picture with its scale bar, key and caption.

    Args:
        path: A .tif, .png or .pdf file.
        picture: (row, column, 3), either 8-bit sRGB or, for a TIFF, 16 bits in `profile`.
        caption: What it shows.
        past: Of the cube. Its main facts are printed, and all of it goes into the file's metadata.
        pixel_size_um: The side of one of the picture's pixels. Without it the bar counts pixels.
        key: What its colours mean.
        profile: The colour space of a TIFF.
        bare: Leave out all but the picture. The caption is still in the metadata.
        force: Replace an existing file.
    """
    bits, (rows, columns, _) = bits_of(path, profile), picture.shape
    if Path(path).suffix.lower() == ".pdf":
        width_px = _PAGE_PX * min(1, 1.3 * columns / rows)
        sheet = Drawing(width_px if bare else _PAGE_PX, width_px * rows / columns)
        sheet.marks.append(Raster(picture, (0, 0, width_px, sheet.height_px)))
        if not bare:
            add_scale(sheet, width_px, columns, pixel_size_um, key)
            add_caption(sheet, caption, credit(past))
        _save_pdf(path, sheet, caption, past, force)
        return
    picture = stored(picture, bits, profile) if picture.dtype == np.uint8 else picture
    if not bare:
        from bandrig.report.figures.printing import pixels

        zoom = max(columns / _PAGE_PX, 1)
        sheet = Drawing(max(columns / zoom, 360), 0)
        add_scale(sheet, columns / zoom, columns, pixel_size_um, key)
        add_caption(sheet, caption, credit(past))
        margin = stored(pixels(sheet, zoom), bits, profile)
        whole = np.full((rows + len(margin), margin.shape[1], 3), 2**bits - 1, margin.dtype)
        whole[:rows, :columns], whole[rows:] = picture, margin
        picture = whole
    _save_pixels(path, picture, caption, past, pixel_size_um, profile, force)


def save_plot(
    path: PathLike,
    plot: Plot,
    caption: str,
    past: Provenance,
    *,
    profile: Profile = "srgb",
    bare: bool = False,
    force: bool = False,
) -> None:
    """Write a plot with its caption: as lines and text in a PDF, or else as some 2,400 pixels across."""
    bits, sheet = bits_of(path, profile), plot.drawing()
    if not bare:
        add_caption(sheet, caption, credit(past))
    if Path(path).suffix.lower() == ".pdf":
        _save_pdf(path, sheet, caption, past, force)
        return
    from bandrig.report.figures.printing import pixels

    _save_pixels(path, stored(pixels(sheet, _PLOT_ZOOM), bits, profile), caption, past, None, profile, force)


def _save_pdf(path: PathLike, sheet: Drawing, caption: str, past: Provenance, force: bool) -> None:
    from bandrig.report.figures.printing import write_pdf

    with new_file(path, force) as staged:
        write_pdf(staged, sheet, caption, past.to_json())


def _save_pixels(
    path: PathLike,
    picture: NDArray[Any],
    caption: str,
    past: Provenance,
    pixel_size_um: float | None,
    profile: Profile,
    force: bool,
) -> None:
    description = json.dumps({"caption": caption, "pixel_size_um": pixel_size_um, "provenance": past.to_dict()})
    page_dpi = max(picture.shape[1] / _PAGE_INCHES, 72)
    with new_file(path, force) as staged:
        if picture.dtype == np.uint16:
            import tifffile

            # An archive's TIFF states its sampling on the object, and measuring programs read that as the scale.
            dpi = 25400 / pixel_size_um if pixel_size_um else page_dpi
            tags: dict[str, Any] = {"description": description, "software": "bandrig", "iccprofile": icc(profile)}
            tifffile.imwrite(staged, picture, photometric="rgb", resolution=(dpi, dpi), metadata=None, **tags)
        else:
            chunks = {
                b"iCCP": b"sRGB\0\0" + zlib.compress(icc(profile)),
                b"pHYs": round(page_dpi / 0.0254).to_bytes(4) * 2 + b"\1",
                b"tEXt": b"Description\0" + description.encode("ascii"),
            }
            staged.write_bytes(image_png(picture, chunks))
