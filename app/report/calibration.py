"""The report of a calibration."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from bandrig.analysis.reflectance.calibrating import FADGI_MEAN, FADGI_P90, Calibrated
from bandrig.analysis.reflectance.charts import Chart
from bandrig.analysis.reflectance.lighting import ChartLighting
from bandrig.analysis.reflectance.validation import Errors
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.report.page import Page
from bandrig.report.pictures import image_png, to_bytes
from bandrig.report.spectra_plots import MAX_PANELS, error_table, overlays

_MAX_ROWS = 500
_MAX_LIGHT_ROWS = 40


def verdict(result: Calibrated) -> str:
    """How the colour error stands against FADGI's thresholds."""
    figures = result.patch_errors.summary()
    if np.isnan(figures["delta_e00"]):
        return "The spectra do not span the visible, so they have no colour to judge."
    where = " on the second chart" if result.verification else "" if result.chart else " in the rig's model"
    return (
        f"{'Meets' if result.meets_fadgi else 'Misses'} FADGI's colour thresholds{where}: the CIEDE2000 of whole "
        f"patches has a mean of {figures['delta_e00']:.2f} (under {FADGI_MEAN:g} is wanted) and a 90th percentile of "
        f"{figures['delta_e00_p90']:.2f} (under {FADGI_P90:g})."
    )


def findings(result: Calibrated) -> list[str]:
    """What the second chart gave, what was corrected, and what no calibration can see: a sentence each."""
    lines = []
    if second := result.verification:
        lines.append(
            f"The second chart's {len(second.spectra)} patches are off by {second.errors.rms_percent.mean():.2f}% RMS, "
            f"and {second.within_interval:.0%} of their values lie within the stated 95% interval."
            + f" {second.gloss:.1%} of gloss was taken off its reference too."
            * bool(second.gloss)
        )
    lines += result.diagnosis.notes()
    if result.drift_errors:
        colour = not np.isnan(result.calibration.delta_e00)
        sizes = (
            f"{errors.delta_e00.mean():.2f} for {label}" if colour else f"{errors.rms_percent.mean():.2f} for {label}"
            for label, errors in result.drift_errors.items()
        )
        since = "changes after the chart" if result.chart else "is not as its file says"
        lines.append(
            f"If the rig {since}, results move by this {'CIEDE2000' if colour else 'RMS %'}: {', '.join(sizes)}."
        )
    return lines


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
    for line in findings(result):
        page.notice(line)
    page.text(f"Bands: {', '.join(np.array(result.calibration.signature.names)[result.calibration.used])}.")

    if second := result.verification:
        page.heading("The second chart")
        error_table(page, "Of", {f"whole patches of {second.spectra.source}": second.errors})
        _overlays(page, second.spectra, second.estimates, second.errors)
        page.pictures({"The areas that were read": _png(second.chart)})

    page.heading("Cross-validated error")
    page.text(f"Method: {validation.method.label}. Each patch is judged by a fit, and a choice, that never saw it.")
    error_table(page, "Of", {"single pixels": validation.errors, "whole patches": validation.mean_errors})
    rms, colour = validation.mean_errors.rms_percent, validation.mean_errors.delta_e00
    worst_first = np.argsort(-rms)
    _overlays(page, spectra, validation.estimates, validation.mean_errors)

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


def _overlays(page: Page, spectra: Spectra, estimates: NDArray[np.float64], errors: Errors) -> None:
    rms, colour, (low, high) = errors.rms_percent, errors.delta_e00, spectra.range_nm
    shown = np.arange(len(spectra))
    if len(spectra) > MAX_PANELS:
        shown = np.argsort(-rms)[np.linspace(0, len(spectra) - 1, MAX_PANELS).astype(int)]
    which = "Each patch" if len(shown) == len(spectra) else "Patches from the worst to the best, at even steps"
    notes = [f"{rms[index]:.1f}%, ΔE {colour[index]:.1f}" for index in shown]
    caption = f"{which}: reference (black) and estimate (orange), {low:g}-{high:g} nm, reflectance 0 to 1."
    page.pictures({caption: overlays(spectra.take(shown), estimates[shown], notes)})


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


def _light(page: Page, result: Calibrated, lighting: ChartLighting) -> None:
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
