"""`compare`, and the folder that it writes."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bandrig.analysis.comparison.changes import Overlay
from bandrig.analysis.comparison.series import Comparison, compared, in_order_of_capture
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.formats.output import PathLike, check_output
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.selection import Region
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.rendering import band_look, look_of, offered
from bandrig.analysis.rendering.areas import Spots, given_areas
from bandrig.analysis.rendering.scales import CORRECTED
from bandrig.report.figures.spectra import area_colours
from bandrig.report.multivariate.folder import REPORT, Results, results
from bandrig.report.multivariate.images import class_palette
from bandrig.report.multivariate.images import overlay as over_grey
from bandrig.report.multivariate.plots import KEYED_PX, spread
from bandrig.report.plots import Plot
from bandrig.report.series_plots import add_series

_MOST_MAPS = 16
_LIGHTER, _DARKER, _UNSEEN = (230, 159, 0), (0, 114, 178), (190, 190, 200)


def compare(
    before: CubeLike,
    after: CubeLike | Sequence[CubeLike],
    output: PathLike | None = None,
    *,
    least_percent: float = 1.0,
    standard: Region = None,
    labels: ImageLike | None = None,
    spots: Spots = (),
    unmoved: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Comparison:
    """Align two cubes of one object, which may have been turned, shifted or zoomed, and find what changed.

    Args:
        before: The earlier cube. All results are in its geometry.
        after: The later one, or a list of later ones. The maps are then of the last.
        output: A folder for the report, `difference.h5` and the tables.
        least_percent: The least change of a band that is marked, however sure it is.
        standard: A region that cannot have changed. Each band of the later cubes is scaled to match it.
        labels: An image of the regions to follow. By default they are the largest patches of change.
        spots: Boxes in place of labels, as "leaf=100:120,300:320".
        unmoved: Do not align.
    """
    later: list[Any] = list(after) if isinstance(after, list | tuple) else [after]
    if not later:
        raise InputError("A comparison needs at least one later cube.")
    if output is not None:
        check_output(output, force, folder=True)
    with ExitStack() as stack:
        cubes = in_order_of_capture([stack.enter_context(usable_cube(each)) for each in (before, *later)])
        areas = given_areas(cubes[0], labels, spots)
        result, overlay = compared(cubes, areas, least_percent, standard, unmoved, progress)
        if output is None:
            return result
        subject = replace(overlay.before, provenance=result.difference.provenance)
        with results(
            output, "compare", "Change", subject, force, progress, [labels, *(c.source for c in cubes)]
        ) as folder:
            _add_summary(folder, result, cubes, standard is not None)
            _add_pictures(folder, result, overlay)
            _add_regions(folder, result)
            if len(cubes) > 2:
                add_series(folder, result, cubes)
            _add_bands(folder, result)
    return replace(result, report=Path(os.fspath(output)) / REPORT)


def _add_summary(folder: Results, result: Comparison, cubes: Sequence[Cube], matched: bool) -> None:
    page, first, last = folder.page, cubes[0], cubes[-1]
    page.text(f"From {_dated(first)} to {_dated(last)}.")
    page.notice(str(result))
    if len(ids := {cube.provenance.object_id for cube in cubes} - {""}) > 1:
        page.notice(f"The cubes name different objects: {', '.join(sorted(ids))}.", "warn")
    if result.elapsed_s and result.elapsed_s[-1] < 0:
        page.notice("The second cube was captured before the first, so every sign is reversed.", "warn")
    if not matched and result.changed_share > 0.5:
        page.notice(
            "Most of the picture changed, which another light or white would also explain. If part of it cannot have "
            "changed, give that as `--standard`.",
            "warn",
        )
    elif not matched and first.quantity not in CORRECTED:
        page.notice(
            "These cubes are not corrected by a white, so a change of the light shows as one of the object.", "warn"
        )
    if blur_px := result.placing.blur_px:
        page.text(
            f"The {'earlier' if blur_px > 0 else 'later'} cube was blurred by {abs(blur_px):.2f} px to match the other."
        )


def _dated(cube: Cube) -> str:
    return Path(cube.source).name + (f" ({cube.provenance.date})" if cube.provenance.date else "")


def _add_pictures(folder: Results, result: Comparison, overlay: Overlay) -> None:
    thin = np.s_[..., :: folder.step, :: folder.step]
    was = folder.preview
    now = replace(was, data=was.data + result.difference.data[thin])
    look = look_of(overlay.before) if "colour" in offered(was) else band_look(overlay.before, [was.shape[0] // 2])
    before = look.picture(was)
    folder.save_images("difference.h5", result.difference).close()
    folder.picture("changed.png", result.changed * np.uint8(255))
    # A mark of a few pixels must not fall between those of the preview.
    marked = np.asarray(Image.fromarray(result.changed * np.float32(1)).reduce(folder.step)) > 0
    lighter = np.nansum(result.difference.data[thin], axis=0) > 0
    shown = (_grey(before) // 2 + np.uint8(110))[..., None].repeat(3, axis=2)
    shown[~result.compared[thin]], shown[marked & lighter], shown[marked & ~lighter] = _UNSEEN, _LIGHTER, _DARKER
    pictures = {
        f"Before. {look.caption}": before,
        "After, aligned": look.picture(now),
        "Changed: lighter in orange, darker in blue. Flat grey could not be compared": shown,
    }
    if result.delta_e00 is not None:
        colour = replace(
            result.difference.take([0]),
            data=result.delta_e00[None],
            names=("CIEDE2000",),
            noise=None,
            quantity="unknown",
        )
        colour = replace(
            colour,
            wavelength_nm=None,
            fwhm_nm=None,
            flags=np.bitwise_or.reduce(np.asarray(result.difference.flags))[None],
        )
        folder.save_images("delta-e00.h5", colour).close()
        scale = band_look(colour, [0], limits=(0, 5))
        pictures["CIEDE2000 under D65, from 0 (violet) to 5 (yellow)"] = scale.colours(result.delta_e00[None][thin])
    folder.show(pictures)


def _grey(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(picture).convert("L"))


def _add_regions(folder: Results, result: Comparison) -> None:
    page, cube, colours = folder.page, result.difference, area_colours(result.areas)
    page.heading("Regions")
    palette = class_palette(colours)
    folder.picture("regions.png", result.areas.numbers, palette)
    numbers = result.areas.numbers[:: folder.step, :: folder.step]
    if "unmarked" in result.areas.names:
        numbers = numbers * (numbers != result.areas.names.index("unmarked") + 1)
    plain = cube.plain_bands or range(cube.shape[0])
    ground = band_look(folder.cube, [plain[len(plain) // 2]]).picture(folder.preview)
    folder.show({"The regions, in the colours of the plot": over_grey(_grey(ground), numbers, palette)})
    by_wavelength = cube.wavelength_nm is not None and len(cube.plain_bands) == cube.shape[0]
    x = (
        cube.wavelength_nm
        if by_wavelength and cube.wavelength_nm is not None
        else np.arange(cube.shape[0], dtype=float)
    )
    plot, order = Plot("Wavelength, nm" if by_wavelength else "Band", "Change, % of before", KEYED_PX), np.argsort(x)
    plot.x.ticks = None if by_wavelength else {band: cube.names[band][:14] for band in spread(len(x), _MOST_MAPS)}
    plot.rule(y=0)
    for region, colour in zip(result.regions, colours, strict=True):
        plot.line(x[order], region.percent[order], region.name, colour, marker="dot" if len(x) <= 20 else None)
    page.pictures({"The change of each region's mean": plot})
    size_um = cube.pixel_size_um
    rows = [
        [
            each.name,
            each.pixels,
            size_um and each.pixels * size_um**2 / 1e6,
            each.left_out,
            each.delta_e00,
            *each.percent,
        ]
        for each in result.regions
    ]
    header = ["Region", "Pixels", "Area, mm²", "Left out", "CIEDE2000", *(f"{name}, %" for name in cube.names)]
    folder.table("regions.csv", header, rows, show=False)
    page.table(header[:5], ([*row[:4], np.array(row[4], float).round(2).item()] for row in rows))
    page.text("regions.csv also has each region's change in every band.")


def _add_bands(folder: Results, result: Comparison) -> None:
    cube, bands = result.difference, spread(result.difference.shape[0], _MOST_MAPS)
    folder.page.heading("Bands")
    small = np.asarray(cube.data[bands, :: folder.step, :: folder.step])
    known = np.abs(small[:, result.compared[:: folder.step, :: folder.step]])
    reach = float(f"{np.nanpercentile(known, 98) * 2 if known.size else 0:.1g}") or 1
    folder.page.text(f"After less before, from {-reach:g} (blue) to {reach:g} (red). Black was not seen again.")
    look = band_look(cube, [0], limits=(-reach, reach))
    folder.show({cube.names[band]: look.colours(plane[None]) for band, plane in zip(bands, small, strict=True)})
    rows = ([each.name, each.mean_before, each.mean_change, each.least_percent] for each in result.bands)
    folder.table("bands.csv", ["Band", "Mean before", "Mean change", "Least change that is marked, %"], rows)
