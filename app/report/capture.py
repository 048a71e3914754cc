"""The report of a capture."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.capture.result import CaptureResult, read_capture
from bandrig.acquire.develop.checks.grading import grouped
from bandrig.analysis.colorimetry import preview_srgb
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.native import read_native
from bandrig.analysis.formats.output import new_file
from bandrig.analysis.multivariate.components import pca
from bandrig.report.page import Page
from bandrig.report.pictures import PALETTE, image_png, stretch_limits, thinned, to_bytes
from bandrig.report.plots import new_axes, plot_png, plot_style

MOST_PICTURES = 24
MOST_CURVES = len(PALETTE)


def write_capture_report(cube_path: Path, path: Path) -> None:
    """One page on a complete capture: its verdict first, then its pictures and figures."""
    result = read_capture(cube_path)
    session = result.session
    page = Page(session.object_id or cube_path.name, f"Captured {session.started} on the rig {session.rig}", "capture")
    _verdict(page, result)
    with read_native(cube_path) as cube:
        assert cube.flags is not None
        bands, flags = thinned(cube.data), thinned(cube.flags)
        _pictures(page, cube, bands, flags)
        _figures(page, result, cube, bands)
        _scores(page, cube, bands, flags)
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


def _pictures(page: Page, cube: Cube, bands: NDArray[np.float32], flags: NDArray[np.uint8]) -> None:
    counts = cube.quantity == "counts"
    scaled = np.nan_to_num(bands) / np.float32(cube.full_scale or 1 if counts else 1)
    colour, caption = preview_srgb(scaled, cube.wavelength_nm), "Colour preview, estimated from the bands"
    if colour is None:
        shown = [len(bands) - 1, len(bands) // 2, 0]
        colour = np.dstack([to_bytes(bands[index]) for index in shown])
        caption = f"False colour: {', '.join(cube.names[index] for index in shown)} as red, green and blue"
    pictures = {caption: image_png(colour)}
    if (flagged := np.bitwise_or.reduce(flags)).any():
        marked = (colour // 3 + 150).astype(np.uint8)
        marked[flagged > 0] = (0, 114, 178)
        marked[flagged & (Flag.CLIPPED | Flag.GLARE).value > 0] = (213, 94, 0)
        pictures["Flagged pixels: clipped or glare in orange, others in blue"] = image_png(marked)
    page.pictures(pictures, 520)
    page.heading("Bands")
    limits = (0.0, stretch_limits(bands[:, ::4, ::4])[1])
    page.text(f"All are shown on one scale, from 0 (black) to {limits[1]:.3g} (white), in {cube.quantity}.")
    shown = _some(len(bands), MOST_PICTURES)
    page.pictures({cube.names[i]: image_png(to_bytes(bands[i, ::2, ::2], limits)) for i in shown}, 176)


@plot_style()
def _figures(page: Page, result: CaptureResult, cube: Cube, bands: NDArray[np.float32]) -> None:
    header = ("Band", "nm", "Exposure, ms", "Frames", "SNR of white", "SNR of object", "Lamp level", "Verdict")
    centres_nm = [None] * len(bands) if cube.wavelength_nm is None else list(cube.wavelength_nm)
    rows = [
        (band.name, nm, band.exposure_ms, band.frames, band.white_snr, band.object_snr, band.lamp_level, band.verdict)
        for band, nm in zip(result.bands, centres_nm, strict=True)
    ]
    page.table(header, rows)
    page.text("SNR is a pixel's value over its noise, that of the references included. The object's is its median's.")
    axes = new_axes(cube.quantity.capitalize(), "Pixels in the preview", (760, 320))
    top = cube.full_scale if cube.quantity == "counts" and cube.full_scale else 1.05
    edges = np.linspace(0, top, 129)
    shown = _some(len(bands), MOST_CURVES)
    curves = [axes.stairs(np.histogram(bands[i].clip(0, top), 128, (0, top))[0], edges) for i in shown]
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.legend(curves, [cube.names[i] for i in shown], loc="upper left", bbox_to_anchor=(1, 1), title="Band")
    page.pictures({"Histograms": plot_png(axes)})


def _scores(page: Page, cube: Cube, bands: NDArray[np.float32], flags: NDArray[np.uint8]) -> None:
    page.heading("First score images")
    preview = Cube(bands, names=cube.names, flags=flags, source="the preview")
    try:
        model = pca(preview)
    except InputError as error:
        page.text(f"There are none. {error}")
        return
    count = min(len(model.loadings), 3)
    captions = [f"T{index + 1}, {model.explained_percent[index]:.3g}% of the variance" for index in range(count)]
    page.pictures(dict(zip(captions, (image_png(to_bytes(s)) for s in model.scores(preview, count)), strict=True)), 360)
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
