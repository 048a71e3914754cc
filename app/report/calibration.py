"""The report of a calibration."""

import numpy as np
from PIL import Image, ImageDraw

from bandrig.analysis.reflectance.calibrating import FADGI_MEAN, FADGI_P90, Calibrated
from bandrig.analysis.reflectance.charts import Chart
from bandrig.analysis.reflectance.lighting import Lighting
from bandrig.report.page import Page
from bandrig.report.pictures import image_png, to_bytes
from bandrig.report.spectra_plots import MAX_PANELS, error_table, overlays

_MAX_ROWS = 500
_MAX_LIGHT_ROWS = 40


def verdict(result: Calibrated) -> str:
    """How the colour error stands against FADGI's thresholds."""
    figures = result.validation.mean_errors.summary()
    if np.isnan(figures["delta_e00"]):
        return "The spectra do not span the visible, so they have no colour to judge."
    return (
        f"{'Meets' if result.meets_fadgi else 'Misses'} FADGI's colour thresholds: the CIEDE2000 of whole patches has "
        f"a mean of {figures['delta_e00']:.2f} (under {FADGI_MEAN:g} is wanted) and a 90th percentile of "
        f"{figures['delta_e00_p90']:.2f} (under {FADGI_P90:g})."
    )


def calibration_page(result: Calibrated) -> Page:
    """The errors, the chart as it was read, and the estimates over the true spectra."""
    validation, spectra, chart = result.validation, result.samples.spectra, result.chart
    low, high = spectra.range_nm
    page = Page("Calibration", f"{len(spectra)} spectra of {spectra.source}, {low:g}-{high:g} nm")
    if chart and chart.cube:
        page.provenance(chart.cube)
    else:
        page.notice("Made from the rig's model, with no capture. The errors hold only as far as its curves are right.")
    page.notice(verdict(result), "pass" if result.meets_fadgi else "warn")
    for warning in result.warnings:
        page.notice(warning, "warn")

    page.heading("Cross-validated error")
    page.text(f"Method: {validation.method.label}. Each patch is judged by a fit, and a choice, that never saw it.")
    error_table(page, "Of", {"single pixels": validation.errors, "whole patches": validation.mean_errors})
    rms, colour = validation.mean_errors.rms_percent, validation.mean_errors.delta_e00
    worst_first = np.argsort(-rms)
    shown = np.arange(len(spectra))
    if len(spectra) > MAX_PANELS:
        shown = worst_first[np.linspace(0, len(spectra) - 1, MAX_PANELS).astype(int)]
    which = "Each patch" if len(shown) == len(spectra) else "Patches from the worst to the best, at even steps"
    notes = [f"{rms[index]:.1f}%, ΔE {colour[index]:.1f}" for index in shown]
    caption = f"{which}: reference (black) and estimate (orange), {low:g}-{high:g} nm, reflectance 0 to 1."
    page.pictures({caption: overlays(spectra.take(shown), validation.estimates[shown], notes)})

    if chart and chart.overview is not None:
        page.heading("The chart")
        page.pictures({"The areas that were read. The first patch is marked, and any left out are red.": _png(chart)})
    if result.uneven_light:
        _light(page, result, result.uneven_light)

    page.heading("Methods tried")
    error_table(page, "Single pixels", validation.candidates)
    page.heading("Patches, the worst first")
    rejected = [round(100 * patch.rejected_share, 1) for patch in chart.patches if patch] if chart else None
    page.table(
        ["Patch", "RMS %", "CIEDE2000", "Pixels rejected, %"],
        (
            [spectra.names[each], rms[each].round(2), colour[each].round(2), rejected[each] if rejected else None]
            for each in worst_first[:_MAX_ROWS]
        ),
    )
    return page


def _png(chart: Chart) -> bytes:
    assert chart.overview is not None and chart.outlines is not None
    picture = Image.fromarray(to_bytes(np.sqrt(np.median(chart.overview, axis=0).clip(0)))).convert("RGB")
    zoom = max(1, 640 // max(picture.size))
    picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(picture)
    for index, (patch, outline) in enumerate(zip(chart.patches, chart.outlines, strict=True)):
        points = ((outline / chart.overview_step + 0.5) * zoom).ravel().tolist()
        draw.polygon(points, outline="#00d090" if patch else "#ff3020", width=5 if index == 0 else 1)
    return image_png(np.asarray(picture))


def _light(page: Page, result: Calibrated, lighting: Lighting) -> None:
    (left, top), (right, bottom) = lighting.box
    corners = lighting.light(np.array([[left, top], [right, top], [left, bottom], [right, bottom]]))
    page.heading("Uneven light")
    page.text(f"The light at the chart's corners, in percent of that at its middle, fitted as a {lighting.surface}.")
    rows = [
        [name, *np.round(100 * row)] for name, row in zip(result.calibration.signature.names, corners.T, strict=True)
    ]
    page.table(
        ["Band", "Top left", "Top right", "Bottom left", "Bottom right"], rows[:: -(-len(rows) // _MAX_LIGHT_ROWS)]
    )
