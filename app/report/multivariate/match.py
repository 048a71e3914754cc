"""The folders of `bandrig match` and `bandrig spots`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.materials import Matches, Ranking, SpotSpectra
from bandrig.analysis.materials.pixel_matches import PixelMatches
from bandrig.analysis.multivariate.projection import merged_flags
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.classes import spectra_plot, write_spectra
from bandrig.report.multivariate.folder import Results, Written, results
from bandrig.report.multivariate.images import class_palette, cube_picture
from bandrig.report.multivariate.plots import MAX_NAMED
from bandrig.report.pictures import colour_table, to_bytes

TOP = 10

_MISFIT = {
    "level": "the RMS difference in reflectance, once the library's spectrum is scaled by up to a quarter",
    "angle": "the angle between the spectra in radians, which ignores brightness",
}


def write_matches(
    path: PathLike,
    cube: Cube,
    result: Matches,
    *,
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Written:
    """Write the report, the rankings and, where each pixel was matched, the labels."""
    matcher, library, table = result.matcher, result.matcher.library, result.table
    past = None if library.spectra is None else library.spectra.provenance
    with results(path, "match", "Library matches", cube, force, progress, inputs, past) as folder:
        folder.page.text(
            f"{len(library.names):,} spectra are compared in {len(library.bands)} bands, through {library.how}. The "
            f"misfit is {_MISFIT[matcher.metric]}. Above {matcher.limit:g}, beyond noise, nothing is named. A match "
            "says that the spectra are alike, and a material that the library lacks may be alike too."
        )
        folder.table("matches.csv", table.header, table.rows)
        for ranking in [*result.rankings.values(), *list(result.doubts.values())[:MAX_NAMED]]:
            if ranking.advice:
                folder.page.notice(ranking.advice)
        if result.each_pixel is not None:
            _add_pixels(folder, result, result.each_pixel)
        if result.rankings:
            _add_rankings(folder, result.rankings, library.bands)
            add_spots(folder, result.spots, library.bands)
    data: dict[str, Any] = {"metric": matcher.metric, "bands": [cube.names[band] for band in library.bands]}
    data["matches"] = {name: _ranking_data(each) for name, each in result.rankings.items()}
    if (found := result.each_pixel) is not None:
        data["classes"] = {library.names[index]: found.pixels[index + 1] for index in np.flatnonzero(found.pixels[1:])}
        data["unclassified"] = found.pixels[0]
    return Written(table, data)


def _ranking_data(ranking: Ranking) -> dict[str, Any]:
    return {
        "best": ranking.best,
        "candidates": ranking.candidates[:TOP],
        "misfit": ranking.misfit[:TOP],
        "cannot_tell_from": ranking.rivals,
        "further_band_nm": ranking.further_nm,
    }


def _add_pixels(folder: Results, result: Matches, found: PixelMatches) -> None:
    cube, library, thinned = folder.cube, result.matcher.library, np.s_[:: folder.step, :: folder.step]
    present = np.flatnonzero(found.pixels[1:])
    labels = (1 + present[np.argsort(-found.pixels[1:][present], kind="stable")]).tolist()
    palette = class_palette([None] * len(labels), labels)
    if found.labels.dtype == np.uint8:
        folder.picture("labels.png", found.labels, palette)
    else:
        Image.fromarray(found.labels).save(folder.file("labels.png"), compress_level=1)
    rows = ([label, library.names[label - 1], found.pixels[label], found.flagged[label]] for label in sorted(labels))
    folder.table("classes.csv", ["Label", "Class", "Pixels", "Flagged pixels"], rows, show=False)
    about: dict[str, Any] = {"pixel_size_um": cube.pixel_size_um, "provenance": folder.past}
    misfit = Cube(found.misfit[None], names=("misfit",), flags=merged_flags(cube, library.bands, 1), **about)
    folder.save_images("misfit.h5", misfit).close()
    limit = result.matcher.limit
    shown = {
        "The best match, in the colours of the spectra below. Black is none of these": palette[found.labels[thinned]],
        f"Its misfit, from 0 (violet) to {limit:g} (yellow)": colour_table("sequential")[
            to_bytes(found.misfit[thinned], (0, limit))
        ],
    }
    folder.show(cube_picture(cube, folder.preview) | shown)
    if commonest := labels[:MAX_NAMED]:
        curves = {library.names[label - 1]: library.values[label - 1] * found.gain[label] for label in commonest}
        plot = spectra_plot(cube, curves, palette[commonest] / 255, library.bands)
        folder.page.pictures({"The commonest matches, as these bands see them": plot})


def _add_rankings(folder: Results, rankings: Mapping[str, Ranking], bands: Sequence[int]) -> None:
    folder.page.heading("Candidates")
    plots = {}
    for name, each in list(rankings.items())[:MAX_NAMED]:
        curves = {"measured": each.spectrum} | dict(zip(each.candidates, each.fitted, strict=False))
        plots[name] = spectra_plot(folder.cube, curves, ["black", None, None, None], bands)
    folder.page.pictures(plots)
    rows = (
        [name, place, *row]
        for name, each in rankings.items()
        for place, row in enumerate(each.table.rows[: max(TOP, len(each.rivals) + 1)], 1)
    )
    folder.table("rankings.csv", ["Spot", "Rank", "Candidate", "Misfit", "As likely as the best"], rows, show=False)


def add_spots(folder: Results, found: SpotSpectra, bands: Sequence[int] | None = None) -> None:
    """Add the spots' sizes and colours, and write their spectra."""
    folder.page.heading("The spots")
    folder.page.text(
        "Flagged pixels stay out of the spectra and the areas. Outlying pixels, such as of dust, stay out of the "
        "spectra. The colour is CIELAB under D65, of a spectrum drawn through the bands."
    )
    folder.table("spots.csv", found.table.header, found.table.rows)
    for file, part in (("spectra.csv", "mean"), ("spectra-std.csv", "std")):
        curves = {name: getattr(each, part) for name, each in found.spots.items() if each.averaged}
        write_spectra(folder, folder.cube, file, curves, bands)


def write_spots(
    path: PathLike,
    cube: Cube,
    found: SpotSpectra,
    *,
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Written:
    """Write the report, the table and the spectra of some spots."""
    with results(path, "spots", "Spots", cube, force, progress, inputs) as folder:
        add_spots(folder, found)
        means = {name: each.mean for name, each in found.spots.items()}
        folder.page.pictures({"The mean of each spot": spectra_plot(cube, means)})
        folder.show(cube_picture(cube, folder.preview))
    return Written(
        found.table, {"bands": cube.names, "spots": {name: vars(each) for name, each in found.spots.items()}}
    )
