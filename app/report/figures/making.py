"""`figure`: from a cube and what to show of it, to a file."""

import logging
import os
import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, stored_format, usable_cube
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.output import PathLike, check_output, refuse_replacing
from bandrig.analysis.materials.classification import NONE_OF_THESE
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.selection import Box, Region, region_box
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.rendering import Look, look_of
from bandrig.analysis.rendering.areas import Areas, Spots, given_areas
from bandrig.analysis.rendering.profiles import Profile
from bandrig.analysis.rendering.scales import White, sampled
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.report.figures.files import bits_of, save_picture, save_plot
from bandrig.report.figures.margin import ColourKey
from bandrig.report.figures.spectra import area_colours, area_spectra, listed_spectra
from bandrig.report.multivariate.images import class_palette

log = logging.getLogger(__name__)

_SCORES = re.compile(r"T\d+(,T\d+){0,2}")
_TAKEN_APART = {"irfc": "infrared", "uvfc": "ultraviolet"}
_OPTIONS = {
    "spectra": {"labels", "spot"},
    "classes": {"labels", "spot", "region"},
    "colour": {"region", "white", "illuminant"},
    "irfc": {"region", "white", "infrared"},
    "uvfc": {"region", "white", "ultraviolet"},
}


@dataclass(frozen=True)
class Figure:
    """A figure that was written, and the caption that it has."""

    path: Path
    caption: str


def figure(
    cube: CubeLike | Spectra,
    output: PathLike,
    show: str = "colour",
    *,
    region: Region = None,
    white: White = None,
    limits: tuple[float, float] | None = None,
    illuminant: str | None = None,
    infrared: CubeLike | None = None,
    ultraviolet: CubeLike | None = None,
    labels: ImageLike | None = None,
    spots: Spots = (),
    caption: str = "",
    profile: Profile = "srgb",
    bare: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Figure:
    """Write a picture of a cube at full size, or a plot of spectra, with a scale bar, key and caption.

    Args:
        cube: Any cube. For `spectra` it may also be `Spectra` or a file of them.
        output: A .tif (16 bits), .png or .pdf file.
        show: `colour`, `irfc`, `uvfc`, `luminescence`, `classes`, `spectra`, one band or three ("850,620,520"), or one
            score or three ("T1,T2,T3").
        region: The part to show: rows, then columns. Its colours are those that it has in the whole.
        white: The value to show as white, or the region of a white standard in the picture.
        limits: For bands or scores, the values at the ends of an even scale.
        illuminant: The light under which true colour is shown. By default D65.
        infrared, ultraviolet: A picture of that band that was taken apart. It is aligned with the cube.
        labels: An image of classes, or a folder that `segment`, `classify` or `match` wrote.
        spots: Boxes in place of labels, as "leaf=100:120,300:320".
        caption: Words to put before the caption.
        profile: The colour space of a TIFF: `srgb`, `adobe-rgb` or `prophoto`.
        bare: Write the picture alone.
    """
    bits, path, key = bits_of(output, profile), check_output(output, force), show.casefold().replace("color", "colour")
    refuse_replacing(path, [getattr(each, "source", each) for each in (cube, infrared, ultraviolet, labels)])
    options: dict[str, object] = {"region": region, "white": white, "limits": limits, "illuminant": illuminant}
    options |= {"infrared": infrared, "ultraviolet": ultraviolet, "labels": labels, "spot": spots or None}
    for name, value in options.items():
        if value is not None and name not in _OPTIONS.get(key, ("region", "white", "limits")):
            raise InputError(f"--{name} does not apply to --show {show}. Leave it out.")
    lead = f"{caption.strip().rstrip('.')}. " if caption.strip() else ""
    saving: dict[str, Any] = {"profile": profile, "bare": bare, "force": force}

    if isinstance(cube, Spectra) or (key == "spectra" and _is_listing(cube)):
        if key != "spectra" or labels is not None or spots:
            raise InputError("Spectra have no pixels, so they take only --show spectra.")
        plot, text = listed_spectra(cube)
        save_plot(path, plot, f"{lead}{text}.", Provenance().derive("figure"), **saving)
        return Figure(path, f"{lead}{text}.")
    with ExitStack() as stack:
        whole = stack.enter_context(usable_cube(cube))
        box, areas = region_box(whole, region), given_areas(whole, labels, spots)
        if areas is not None and key == "spectra":
            plot, text = area_spectra(whole, areas, progress)
            save_plot(path, plot, f"{lead}{text}.", whole.provenance.derive("figure"), **saving)
            return Figure(path, f"{lead}{text}.")
        colour_key: ColourKey
        if areas is not None:
            picture, text, colour_key = _class_map(areas, box)
        elif key in ("spectra", "classes"):
            raise InputError(f"--show {key} needs --labels, or a box such as --spot leaf=100:120,300:320.")
        else:
            if (apart := infrared if infrared is not None else ultraviolet) is not None:
                whole, look = _with_band(whole, stack.enter_context(usable_cube(apart)), key, white)
            else:
                whole, look = _looked_at(whole, show, white, limits, illuminant or "D65", progress)
            _warn_of_scale(whole, look)
            picture = look.picture(_cropped(whole, box), bits, profile, progress)
            text, colour_key = look.caption + _flagged(whole, look, box), look.ramp
    past = whole.provenance.derive("figure")
    save_picture(path, picture, f"{lead}{text}.", past, whole.pixel_size_um, colour_key, **saving)
    return Figure(path, f"{lead}{text}.")


def _is_listing(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and stored_format(Path(source)) is None


def _looked_at(
    cube: Cube, show: str, white: White, limits: tuple[float, float] | None, illuminant: str, progress: Progress
) -> tuple[Cube, Look]:
    """The cube, or its scores where those are asked for, and the look."""
    words = show.upper().replace(" ", "")
    if not _SCORES.fullmatch(words) or set(words.split(",")) <= set(map(str.upper, cube.names)):
        return cube, look_of(cube, show, white=white, limits=limits, illuminant=illuminant)
    from bandrig.analysis.multivariate import pca

    numbers = sorted({int(word[1:]) for word in words.split(",")})
    scores = replace(pca(cube, progress=progress).score_layer(cube, numbers).as_cube("pca"), provenance=cube.provenance)
    look = look_of(scores, words, white=white, limits=limits)
    return scores, replace(look, title="Principal components" if "," in words else f"Principal component {words}")


def _with_band(visible: Cube, apart: Cube, key: str, white: White) -> tuple[Cube, Look]:
    from bandrig.analysis.comparison.joining import joined

    cube, placing = joined(visible, apart, _TAKEN_APART[key])
    look = look_of(cube, key, white=white)
    scale = look.note.rpartition("; ")[2] if white is not None else "each picture on its own scale"
    return cube, replace(
        look, note=f"{look.note.rpartition('; ')[0]}; {scale}, aligned to about {placing.uncertainty_px:.1f} px"
    )


def _class_map(areas: Areas, box: Box) -> tuple[NDArray[np.uint8], str, dict[str, str]]:
    colours = area_colours(areas)
    table = class_palette(colours)
    key = dict(zip(areas.names, colours, strict=True)) | (
        {} if areas.numbers[box].all() else {NONE_OF_THESE: "#000000"}
    )
    return table[areas.numbers[box]], "The class of each pixel", key


def _cropped(cube: Cube, box: Box) -> Cube:
    rows, columns = box

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[np.generic]:
        return np.stack(
            [np.asarray(cube.data[band, rows.start + start : rows.start + stop, columns]) for band in bands]
        )

    return Cube(LazyArray((cube.shape[0], rows.stop - rows.start, columns.stop - columns.start), cube.data.dtype, read))


def _flagged(cube: Cube, look: Look, box: Box) -> str:
    """Flagged pixels are drawn like any other, so the caption owns up to them."""
    if cube.flags is None:
        return ""
    flagged = np.zeros([part.stop - part.start for part in box], bool)
    for band in look.bands:
        flagged |= np.asarray(cube.flags[band, box[0], box[1]]) > 0
    return f"; {flagged.mean():.1%} of the pixels are flagged" if flagged.mean() >= 0.001 else ""


def _warn_of_scale(cube: Cube, look: Look) -> None:
    """A fixed scale can miss a faint glow or a bright one."""
    if "guess" in look.note:
        log.warning(
            "%s does not say what its values measure, so %s. Give --white.", cube.source, look.note.rpartition("; ")[2]
        )
    elif look.linear:
        values = sampled(cube, look.bands)
        shown = (look.weights @ values[:, np.isfinite(values).all(axis=0)]).max(axis=0)
        if shown.size and not 0.05 < (bright := np.percentile(shown, 99)) < 1.5 and bright > 0:
            better = bright / look.weights.sum(axis=1).max()
            log.warning(
                "This picture is %s on its scale. --white %.2g would suit it.",
                "dark" if bright < 1 else "burnt out",
                better,
            )
