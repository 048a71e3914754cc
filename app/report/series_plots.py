"""The part of a comparison's report that follows each region through a series of captures."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.comparison.series import Comparison
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.report.figures.spectra import area_colours
from bandrig.report.multivariate.folder import Results
from bandrig.report.plots import Plot

_UNITS_S = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def add_series(folder: Results, result: Comparison, cubes: Sequence[Cube]) -> None:
    """Add the plots against time and light, and write their figures."""
    names, steps = result.difference.names, result.series
    elapsed_s = None if result.elapsed_s is None else np.array([0, *result.elapsed_s])
    light_s = _light_before_s(cubes)
    # (region, cube, ...), where the first cube has not changed by definition.
    percent = np.pad([[each.percent for each in step] for step in steps], ((1, 0), (0, 0), (0, 0))).swapaxes(0, 1)
    colour = np.pad([[each.delta_e00 for each in step] for step in steps], ((1, 0), (0, 0))).T
    most = np.nan_to_num(np.abs(percent[:, -1])).argmax(axis=1)
    across = {"Capture": np.arange(1.0, len(cubes) + 1)}
    if elapsed_s is not None and elapsed_s.any():
        unit = next((name for name, size in _UNITS_S.items() if elapsed_s.max() >= 3 * size), "seconds")
        across = {f"Time, {unit}": elapsed_s / _UNITS_S[unit]}
    across |= {} if light_s is None else {"Light received since the first capture, s": light_s}
    ups = {
        "Change, % of before": [
            (f"{each.name}, {names[band]}", percent[at, :, band])
            for at, (each, band) in enumerate(zip(result.regions, most, strict=True))
        ]
    }
    if np.isfinite(colour[:, 1:]).any():
        ups["CIEDE2000"] = list(zip(result.areas.names, colour, strict=True))
    folder.page.heading("Through the series")
    folder.page.text(
        "Each region is shown in the band in which it changed most. Light is the time for which the object was lit."
    )
    for y_label, curves in ups.items():
        plots = {}
        for x_label, x in across.items():
            plot = plots[f"{y_label.partition(',')[0]} against {x_label.split()[0].strip(',').lower()}"] = Plot(
                x_label, y_label, (400, 320)
            )
            plot.x.whole = x_label == "Capture"
            for (label, y), ink in zip(curves, area_colours(result.areas), strict=True):
                plot.line(x, y, label, ink, marker="dot")
        folder.page.pictures(plots)
    rows = (
        [
            name,
            Path(cube.source).name,
            *(None if each is None else each[step] for each in (elapsed_s, light_s)),
            colour[at, step],
            *percent[at, step],
        ]
        for at, name in enumerate(result.areas.names)
        for step, cube in enumerate(cubes)
    )
    folder.table(
        "series.csv",
        ["Region", "Cube", "Time, s", "Light, s", "CIEDE2000", *(f"{name}, %" for name in names)],
        rows,
        show=False,
    )


def _light_before_s(cubes: Sequence[Cube]) -> NDArray[np.float64] | None:
    """From the end of the first capture to the end of each, or None unless all are captures of ours."""
    from bandrig.acquire.capture.result import read_capture
    from bandrig.acquire.capture.series import SERIES_FIELD

    try:
        lit_s = np.array([read_capture(cube.source).lit_s for cube in cubes])
    except InputError:
        return None
    # Within a series, each cube's figure includes that of the one before.
    series = [cube.provenance.fields.get(SERIES_FIELD, "").partition(",")[0] for cube in cubes]
    carried = np.array([bool(one) and one == other for one, other in pairwise(series)])
    return np.concatenate([[0], np.cumsum(lit_s[1:] - carried * lit_s[:-1])])
