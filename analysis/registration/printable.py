"""A registration target to print: black dots of many sizes, scattered so that they never repeat."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike, new_file

DPI = 600
SHEET_MM = 210, 279
"""As wide as A4 and as high as Letter, so that it prints on both without shrinking."""
SQUARES_MM = ((15, 28, 150, 3.0), (15, 194, 66, 1.0), (100, 194, 30, 0.35))
"""The left, top and side of each square of dots, and the dots' pitch."""
LEAST_DOTS = 12
"""So many dots should span the field."""
RULE_MM = 100, 246, 50


def scattered_dots(height: float, width: float, pitch: float) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    """The centres (right + 1j × down) and the radii of one dot somewhere in each square of a grid."""
    rng = np.random.default_rng(0)
    cells = np.add.outer(1j * np.arange(height / pitch), np.arange(width / pitch)).ravel()
    centres = (cells + rng.uniform(0, 1, (cells.size, 2)) @ np.array([1, 1j])) * pitch
    return centres, rng.uniform(0.15, 0.48, cells.size) * pitch


def write_target(path: PathLike, *, force: bool = False) -> None:
    """Write a sheet of registration targets for fields from 4 to 150 mm, as PDF, PNG or TIFF."""
    from PIL import Image, ImageDraw, ImageFont

    if Path(path).suffix.lower() not in (".pdf", ".png", ".tif", ".tiff"):
        raise InputError(f"A target cannot be written as {path}. Use .pdf, .png or .tif.")
    dots_per_mm = DPI / 25.4
    sheet = Image.new("1", (round(SHEET_MM[0] * dots_per_mm), round(SHEET_MM[1] * dots_per_mm)), 1)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(3.5 * dots_per_mm)

    def at(*millimetres: float) -> tuple[float, ...]:
        return tuple(each * dots_per_mm for each in millimetres)

    def write(left_mm: float, top_mm: float, text: str) -> None:
        pen.text((left_mm * dots_per_mm, top_mm * dots_per_mm), text, 0, font)

    write(
        15,
        10,
        "bandrig registration target. Print it at 100% on a laser printer: most inkjet inks vanish in the infrared.",
    )
    write(15, 15, "Lay it flat at the object's height, and fill the field with the dots of one square.")
    for left, top, side, pitch in SQUARES_MM:
        write(left, top - 6, f"Fields of {LEAST_DOTS * pitch:.0f} to {side} mm")
        for centre, radius in zip(*scattered_dots(side, side, pitch), strict=True):
            x, y = left + centre.real, top + centre.imag
            pen.ellipse(at(x - radius, y - radius, x + radius, y + radius), 0)
    left, top, length = RULE_MM
    for mark in range(length + 1):
        pen.rectangle(at(left + mark - 0.05, top, left + mark + 0.05, top + (2 if mark % 5 else 4)), 0)
    write(left, top + 6, f"{length} mm. Check it with a rule before you trust it.")
    with new_file(path, force) as staged:
        sheet.save(staged, dpi=(DPI, DPI))
