"""What `segment`, `classify` and `match` all write of their classes: masks, labels, areas, spectra and objects."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.multivariate import ClassMap
from bandrig.analysis.multivariate.objects import MAX_LISTED
from bandrig.analysis.signature import Signature
from bandrig.report.multivariate.folder import Folder, Results
from bandrig.report.multivariate.plots import band_curves
from bandrig.report.pictures import Palette
from bandrig.report.plots import Plot


def mask_files(result: ClassMap) -> dict[str, str]:
    """Each class's file in the folder. Its number keeps alike names apart, on any file system."""
    stems = (re.sub(r"\W+", "-", f"{each.label}-{name[:40]}").strip("-") for name, each in result.classes.items())
    return {name: f"masks/{stem}.png" for name, stem in zip(result.classes, stems, strict=True)}


def class_data(result: ClassMap) -> dict[str, Any]:
    """The classes for --json."""
    return {
        "classes": result.counts,
        "flagged": {name: found.flagged for name, found in result.classes.items()},
        "area_mm2": {name: found.area_mm2 for name, found in result.classes.items()},
        "objects": {name: found.count for name, found in result.objects.items()},
        "masks": {name: Path(file) for name, file in mask_files(result).items()},
        "unclassified": result.unclassified,
        "overlapping": result.overlapping,
    }


def write_masks(folder: Results, result: ClassMap, palette: Palette) -> None:
    """Write each class's mask, and the labels. `palette` has a colour for each label."""
    for done, (name, file) in enumerate(mask_files(result).items(), 1):
        folder.finish_picture()
        mask = result.mask(name).view(np.uint8)
        mask *= 255
        folder.picture(file, mask)
        del mask
        folder.progress("Masks", done, len(result.classes))
    folder.picture("labels.png", result.labels, palette)


def add_class_table(folder: Results, result: ClassMap) -> None:
    """Add the areas, and write each class's objects."""
    page, pixels, files, objects = folder.page, result.shape[0] * result.shape[1], mask_files(result), result.objects
    page.text(
        f"{result.unclassified:,} pixels are in no class. {result.overlapping:,} are in several. These have the colour "
        "and the label of the last, and count in its share of the image alone. Flagged pixels get a class like any "
        "other, but stay out of the areas and the spectra."
    )
    if folder.cube.pixel_size_um is None:
        page.text("The cube has no pixel size. Give --pixel-size-um for areas.")
    header = [
        "Label",
        "Class",
        "Pixels",
        "% of the image",
        "Area, mm²",
        "Flagged pixels",
        "Mask",
        "Shared pixels",
        "Objects",
    ]
    rows = []
    for name, each in result.classes.items():
        sizes = [each.pixels, 100 * (each.pixels - each.shared) / pixels, each.area_mm2, each.flagged]
        rows.append([each.label, name, *sizes, files[name], each.shared, objects[name].count])
    folder.table("classes.csv", header, rows)
    tables = {name: each.table for name, each in objects.items()}
    listed = ([name, *row] for name, table in tables.items() for row in table.rows)
    folder.table("objects.csv", ["Class", *next((each.header for each in tables.values()), ())], listed, show=False)
    page.text(f"objects.csv lists the connected objects of each class, up to the {MAX_LISTED:,} largest.")


def add_class_spectra(folder: Results, result: ClassMap, palette: Palette) -> None:
    """Add and write each class's mean spectrum, and write its deviation."""
    spectra = {name: found.spectrum for name, found in result.classes.items()}
    means, colours = (
        {name: each.mean for name, each in spectra.items()},
        palette[[c.label for c in result.classes.values()]],
    )
    folder.page.heading("Mean spectra")
    folder.page.pictures({"The mean of each class": spectra_plot(folder.cube, means, colours / 255)})
    write_spectra(folder, folder.cube, "spectra.csv", means)
    write_spectra(folder, folder.cube, "spectra-std.csv", {name: each.std for name, each in spectra.items()})


def spectra_plot(cube: Cube, curves: dict[str, Any], colours: Any = None, bands: Sequence[int] | None = None) -> Plot:
    """Named values of a cube's bands, or of some of them."""
    quantity = "Value" if cube.quantity == "unknown" else cube.quantity.replace("_", " ").capitalize()
    return band_curves(Signature.of(cube), bands or range(cube.shape[0]), quantity, curves, colours)


def write_spectra(
    folder: Folder, cube: Cube, name: str, curves: dict[str, Any], bands: Sequence[int] | None = None
) -> None:
    """Write such values with a column each, as `read_spectra` takes them where the cube has wavelengths."""
    first, places = (
        ("Band", cube.names) if cube.wavelength_nm is None else ("wavelength_nm", cube.wavelength_nm.tolist())
    )
    rows = zip([places[band] for band in bands or range(cube.shape[0])], *curves.values(), strict=True)
    folder.table(name, [first, *curves], rows, show=False)
