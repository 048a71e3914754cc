"""The report that compares calibration sets, after Mohammadi et al.'s Tables II and III and Figures 3 to 6."""

import numpy as np

from bandrig.report.page import Page
from bandrig.report.plots import Plot
from bandrig.report.spectra_plots import counts_axis, drift_in_words, responses_plot, spectra_plot
from bandrig.simulation.design import Evaluation
from bandrig.simulation.design.evaluation import Row

_MEASURES = {"rms_percent": "Mean RMS, %", "delta_e00": "Mean CIEDE2000"}
_OVERLAP = "* Some of these spectra were seen by the fit or by the choice of its patches, so the figure flatters."


def _mark(row: Row, verified: str) -> str:
    return " *" if row.overlap[verified] else ""


def _own_rows(result: Evaluation) -> list[Row]:
    return [*result.rows, *filter(None, [result.pooled])]


def evaluation_text(result: Evaluation) -> str:
    """A line for each calibration set and verification set."""
    pairs = [(row, name) for row in _own_rows(result) for name in result.verified]
    first = max(len("Calibration"), *(len(row.name) for row, _ in pairs))
    second = max(len("Verified on"), *map(len, result.verified))
    lines = [f"{'Calibration':<{first}}  {'Verified on':<{second}}  RMS %  CIEDE2000  Drifted"]
    for row, name in pairs:
        figures = "{rms_percent:5.2f}  {delta_e00:9.2f}".format(**row.errors[name].summary())
        drifted = "{rms_percent:.2f} / {delta_e00:.2f}".format(**row.drifted[name].summary())
        lines.append(f"{row.name:<{first}}  {name:<{second}}  {figures}  {drifted}{_mark(row, name)}")
    lines.append(f"Drifted: the same two once the rig has moved by {drift_in_words(result.drift)}.")
    return "\n".join(lines + [_OVERLAP] * any(_mark(*pair) for pair in pairs))


def evaluation_page(result: Evaluation) -> Page:
    """Every calibration against every verification set, with the paper's own targets beside them."""
    low, high = next(iter(result.verified.values())).spectra.range_nm
    page = Page("Calibration sets compared", f"Per pixel, {low:g}-{high:g} nm, {result.optics.noise.model} noise, D65")
    for warning in result.warnings:
        page.notice(warning, "warn")
    rows = [*_own_rows(result), *filter(None, [result.random]), *result.clusters]
    header = [
        "Calibration",
        "Patches",
        "Estimator",
        *(f"{name} ({len(each)})" for name, each in result.verified.items()),
    ]
    page.text("The random and clustered targets are drawn from all the calibration sets together.")
    for key, label in _MEASURES.items():
        page.heading(label)
        cells = (
            [f"{getattr(each, key).mean():.2f}{_mark(row, name)}" for name, each in row.errors.items()] for row in rows
        )
        page.table(
            header,
            ([row.name, row.patches, row.estimators[0].label, *each] for row, each in zip(rows, cells, strict=True)),
        )
        if any(any(row.overlap.values()) for row in rows):
            page.text(_OVERLAP)
    page.heading("If the rig drifts")
    page.text(f"Mean RMS % / CIEDE2000 once it has moved after its calibration, by {drift_in_words(result.drift)}.")
    both = "{rms_percent:.2f} / {delta_e00:.2f}".format_map
    drifted = ([row.name, *(both(each.summary()) for each in row.drifted.values())] for row in _own_rows(result))
    page.table(["Calibration", *result.verified], drifted)
    if result.clusters:
        page.heading("Error against the size of a clustered target")
        known = {key: label for key, label in _MEASURES.items() if np.isfinite(rows[0].cells()[0][key])}
        page.pictures({label: _series_plot(result, key, label) for key, label in known.items()})

    page.heading("Single spectra")
    compared = [*_own_rows(result), *(row for row in result.clusters if row.patches == 24)]
    names = [result.verified[name].spectra.names[index] for name, index in result.examples]
    figures = (
        [name, row.name, row.patches, *(getattr(row.errors[verified], key)[index].round(2) for key in _MEASURES)]
        for name, (verified, index) in zip(names, result.examples, strict=True)
        for row in compared
    )
    page.table(["Spectrum", "Calibration", "Patches", "RMS, %", "CIEDE2000"], figures)
    page.pictures({name: _example_plot(result, compared, *at) for name, at in zip(names, result.examples, strict=True)})
    page.heading("The bands, and the four most different spectra")
    four = {"The patches when clustering may choose only four": spectra_plot(result.four)} if result.four else {}
    page.pictures({"The bands, with lamp, common filters and sensor": responses_plot(result.optics)} | four)
    return page


def _series_plot(result: Evaluation, key: str, label: str) -> Plot:
    plot, counts = Plot("Patches", label), [row.patches for row in result.clusters]
    for name in result.verified:
        errors = [getattr(row.errors[name], key).mean() for row in result.clusters]
        plot.line(counts, errors, name, marker="dot")
    counts_axis(plot, counts)
    # Fewer patches than bands can be off by so much that the rest would lie flat.
    settled = [row for row in result.clusters if row.patches > len(result.optics.names)] or result.clusters
    worst, usual = (max(cell[key] for row in rows for cell in row.cells()) for rows in (result.clusters, settled))
    plot.y.low, plot.y.high = 0, min(1.05 * worst, 3 * usual)
    return plot


def _example_plot(result: Evaluation, rows: list[Row], verified: str, index: int) -> Plot:
    plot, samples = Plot("Wavelength, nm", "Reflectance"), result.verified[verified]
    grid = samples.spectra.wavelength_nm
    plot.line(grid, samples.spectra.values[index], "true", "black", width_px=2.5)
    for row in rows:
        plot.line(grid, row.estimators[0](samples.readings[index]), f"{row.name} ({row.patches})")
    return plot
