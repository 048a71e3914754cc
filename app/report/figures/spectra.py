"""The plots of `figure --show spectra`."""

from typing import Any

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.spectra_files import read_spectra
from bandrig.analysis.progress import Progress
from bandrig.analysis.rendering.areas import Areas
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.report.multivariate.images import class_palette
from bandrig.report.plots import Plot, css


def area_colours(areas: Areas) -> tuple[str, ...]:
    """The colours of the areas' own image, or else the standard ones."""
    return areas.colours or tuple(css(colour / 255) for colour in class_palette([None] * len(areas.names))[1:])


def listed_spectra(source: Any) -> tuple[Plot, str]:
    """The curves of `Spectra` or of a file, and their caption."""
    spectra = source if isinstance(source, Spectra) else read_spectra(source)
    plot = Plot("Wavelength, nm", "Value")
    plot.y.low = min(0, float(np.nanmin(spectra.values)))
    for name, values in zip(spectra.names, spectra.values, strict=True):
        plot.line(spectra.wavelength_nm, values, name)
    return plot, f"Spectra of {spectra.source}"


def area_spectra(cube: Cube, areas: Areas, progress: Progress) -> tuple[Plot, str]:
    """Each area's mean with its standard deviation, over the plain bands, and the caption."""
    if not cube.plain_bands:
        raise InputError(f"{cube.source} has no band of plain reflectance, so it has no spectra. Show its bands.")
    cube, slots = cube.take(cube.plain_bands), len(areas.names) + 1
    moments, inside = [], np.flatnonzero(areas.numbers)
    for band in range(cube.shape[0]):
        values = np.asarray(cube.data[band]).ravel()[inside].astype(np.float64)
        fit = np.isfinite(values) & (cube.flags is None or np.asarray(cube.flags[band]).ravel()[inside] == 0)
        numbers = areas.numbers.ravel()[inside][fit]
        moments.append([np.bincount(numbers, values[fit] ** power, slots)[1:] for power in range(3)])
        progress("Reading", band + 1, cube.shape[0])
    counts, sums, squares = np.moveaxis(np.array(moments), 0, -1)
    means = sums / np.where(counts > 0, counts, np.nan)
    spreads = np.sqrt((squares / np.maximum(counts, 1) - means**2).clip(0))
    x = np.arange(1.0, cube.shape[0] + 1) if cube.wavelength_nm is None else cube.wavelength_nm
    unit = "Value" if cube.quantity == "unknown" else cube.quantity.rpartition("_")[2].capitalize()
    plot, order = Plot("Band" if cube.wavelength_nm is None else "Wavelength, nm", unit), np.argsort(x)
    plot.x.whole, plot.y.low = True, 0 if not (means < 0).any() else None
    for name, mean, spread, colour in zip(
        areas.names, means[:, order], spreads[:, order], area_colours(areas), strict=True
    ):
        plot.between(x[order], mean - spread, mean + spread, colour)
        plot.line(x[order], mean, name, colour, marker="dot" if len(x) <= 20 else None)
    left_out = len(inside) - int(counts.sum(axis=0).min())
    note = f"; up to {left_out:,} flagged or NaN pixels of {len(inside):,} are left out" if left_out else ""
    return plot, f"Mean spectra, shaded to one standard deviation among the pixels{note}"
