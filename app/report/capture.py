"""The report of a capture."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.capture.result import CaptureResult, read_capture
from bandrig.acquire.develop.checks.grading import grouped
from bandrig.analysis.cube import Cube, thinning_step
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.native import read_native
from bandrig.analysis.formats.output import new_file
from bandrig.analysis.multivariate.components import pca
from bandrig.analysis.rendering import band_look, look_of, offered
from bandrig.analysis.rendering.colour_maps import colour_table
from bandrig.report.page import Page
from bandrig.report.pictures import PALETTE, PREVIEW_PX, image_png, to_bytes
from bandrig.report.plots import Plot

MOST_PICTURES = 24
MOST_CURVES = len(PALETTE)


def write_capture_report(cube_path: Path, path: Path) -> None:
    """One page on a complete capture: its verdict first, then its pictures and figures."""
    result = read_capture(cube_path)
    session = result.session
    page = Page(session.object_id or cube_path.name, f"Captured {session.started} on the rig {session.rig}", "capture")
    _verdict(page, result)
    with read_native(cube_path) as cube:
        field_um = cube.pixel_size_um and cube.pixel_size_um * cube.shape[2]
        # A failed verdict is said above, and an analysis would log it again.
        preview = replace(cube.thinned(thinning_step(cube.shape, PREVIEW_PX)), verdict=None)
        _pictures(page, preview, field_um)
        _heights(page, cube)
        _figures(page, result, cube, np.asarray(preview))
        _scores(page, preview, field_um)
    _checks(page, result)
    _details(page, result)
    with new_file(path, force=True) as staged:
        page.save(staged)


def _verdict(page: Page, result: CaptureResult) -> None:
    passed = sum(band.verdict == "pass" for band in result.bands)
    page.notice(f"Verdict: {result.verdict}. {passed} of {len(result.bands)} bands pass.", result.verdict)
    for line in result.findings:
        page.notice(line, "fail" if line.startswith("FAIL") else "warn")
    if simulated := result.session.conditions.simulated:
        page.notice(f"Simulated: {', '.join(simulated)}. This is no picture of a real object.")
    for remark in result.session.remarks:
        page.notice(remark)


def _some(count: int, most: int) -> list[int]:
    return [int(index) for index in np.linspace(0, count - 1, min(count, most)).round()]


def _pictures(page: Page, cube: Cube, field_um: float | None) -> None:
    """From the preview, on the fixed scales of `bandrig figure`."""
    count = cube.shape[0]
    looks = [look_of(cube, show) for show in offered(cube)]
    looks = looks or [band_look(cube, [count - 1, count // 2, 0] if count > 1 else [0])]
    pictures = {look.caption: look.picture(cube) for look in looks}
    if (flagged := np.bitwise_or.reduce(np.asarray(cube.flags))).any():
        marked = pictures[looks[0].caption] // 3 + np.uint8(150)
        marked[flagged > 0] = (0, 114, 178)
        marked[flagged & (Flag.CLIPPED | Flag.GLARE).value > 0] = (213, 94, 0)
        pictures["Flagged pixels: clipped or glare in orange, others in blue"] = marked
    page.pictures({caption: image_png(picture) for caption, picture in pictures.items()}, 520, field_um)
    page.heading("Bands")
    page.text(f"All are on one scale, on which white is {cube.full_scale if cube.quantity == 'counts' else 1:g}.")
    small = replace(cube, data=cube.data[:, ::2, ::2], flags=None)
    greys = {cube.names[band]: band_look(small, [band]).picture(small)[..., 0] for band in _some(count, MOST_PICTURES)}
    page.pictures({name: image_png(grey) for name, grey in greys.items()}, 176, field_um)


def _heights(page: Page, cube: Cube) -> None:
    if cube.height_um is None:
        return
    step, unit = thinning_step(cube.shape, 512), "mm" if cube.pixel_size_um else "px"
    height_um = np.asarray(cube.height_um[::step, ::step])
    high, wide = (size * (cube.pixel_size_um or 1000) / 1000 for size in cube.shape[1:])
    low_um, high_um = np.nanmin(height_um), np.nanmax(height_um) + 1
    plot, colours = Plot(unit, unit, (620, round(60 + 480 * min(high / wide, 1.5)))), colour_table("sequential")
    shades = np.nan_to_num(255 * (height_um[::-1] - low_um) / (high_um - low_um)).astype(int)
    plot.image(colours[shades], (0, wide), (0, high))
    plot.colour_bar(colours, (float(low_um), float(high_um)))
    page.heading("Heights")
    page.pictures({"In µm above where the focus was left. Bare areas and glints are filled in from around them.": plot})


def _figures(page: Page, result: CaptureResult, cube: Cube, bands: NDArray[np.float32]) -> None:
    header = ("Band", "nm", "Exposure, ms", "Frames", "SNR of white", "SNR of object", "Lamp level", "Verdict")
    centres_nm = [None] * len(bands) if cube.wavelength_nm is None else list(cube.wavelength_nm)
    rows = [
        (band.name, nm, band.exposure_ms, band.frames, band.white_snr, band.object_snr, band.lamp_level, band.verdict)
        for band, nm in zip(result.bands, centres_nm, strict=True)
    ]
    page.table(header, rows)
    page.text("SNR is a pixel's value over its noise, that of the references included. The object's is its median's.")
    plot = Plot(cube.quantity.capitalize(), "Pixels in the preview", (700, 320))
    top = cube.full_scale if cube.quantity == "counts" and cube.full_scale else 1.05
    plot.y.log, plot.y.low = True, 0.7
    for band in _some(len(bands), MOST_CURVES):
        counts, edges = np.histogram(bands[band].clip(0, top), 128, (0, top))
        plot.line(edges.repeat(2)[1:-1], counts.repeat(2).clip(0.5), cube.names[band], width_px=1)
    page.pictures({"Histograms": plot})


def _scores(page: Page, preview: Cube, field_um: float | None) -> None:
    page.heading("First score images")
    try:
        model = pca(preview)
    except InputError as error:
        page.text(f"There are none. {error}")
        return
    count = min(len(model.loadings), 3)
    captions = [f"T{index + 1}, {model.explained_percent[index]:.3g}% of the variance" for index in range(count)]
    images = (image_png(to_bytes(scores)) for scores in model.scores(preview, count))
    page.pictures(dict(zip(captions, images, strict=True)), 360, field_um)
    page.text("These come from the preview's pixels. `bandrig pca` uses all, and gives the loadings.")


def _checks(page: Page, result: CaptureResult) -> None:
    page.heading("Checks")
    checks = {band.name: band.checks for band in result.bands}
    rows = []
    for names, check in grouped(checks, "fail", "warn", "not checked", "pass"):
        details = {each.detail for name in names for each in checks[name] if each.name == check.name}
        finding = check.detail if len(details) == 1 else f"In {names[0]}: {check.detail}"
        rows.append((check.name, check.result, "all" if len(names) == len(checks) else ", ".join(names), finding))
    page.table(("Check", "Result", "Bands", "Finding"), rows)


def _details(page: Page, result: CaptureResult) -> None:
    session, conditions = result.session, result.session.conditions
    page.heading("Details")
    rows = {
        "Object": session.object_id,
        "Operator": session.operator,
        "Notes": session.notes,
        "Lit time": f"{result.lit_s:.3g} s",
        "References": {"own": "taken for this object"}.get(session.references, session.references),
        "Set-up": conditions.setup,
        "Frame": f"{conditions.size_px[1]} × {conditions.size_px[0]} px, {conditions.bit_depth} bits",
        "Pixel size": conditions.pixel_size_um and f"{conditions.pixel_size_um:g} µm",
        **{
            kind.capitalize(): ", ".join(text if key == "identity" else f"{key} {text}" for key, text in said.items())
            for kind, said in session.devices.items()
        },
    }
    page.table((), [(title, text) for title, text in rows.items() if text])
