"""The pictures that can be made of a cube, as 8-bit images with the key to their colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.colorimetry import preview_srgb, spans_visible
from bandrig.analysis.cube import Cube
from bandrig.analysis.flags import Flag
from bandrig.analysis.multivariate import PcaModel, RegressionModel
from bandrig.report.pictures import preview_step, stretch_limits, to_bytes
from bandrig.window.colours import SERIES, rgba
from bandrig.window.view.document import UNITS, Document
from bandrig.window.view.work import Mask

TRUE_COLOUR, FALSE_COLOUR, BAND, FLAGS = "True colour", "False colour", "Band", "Flags"
SCORE, SCORE_COMPOSITE, RESIDUAL, HOTELLING = "Score", "Score composite", "Residual Q", "Hotelling T²"
PREDICTION, PREDICTION_ERROR = "Prediction", "Prediction error"
KINDS = (
    TRUE_COLOUR,
    FALSE_COLOUR,
    BAND,
    SCORE,
    SCORE_COMPOSITE,
    RESIDUAL,
    HOTELLING,
    FLAGS,
    PREDICTION,
    PREDICTION_ERROR,
)

Limits = tuple[tuple[float, float], ...]

_REFLECTANCE = ("reflectance", "spectral_reflectance")
_PREDICTED = ((-0.1, 1.1),)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A regression model, and the mask on the preview that was its y."""

    model: RegressionModel
    name: str
    y: Mask


@dataclass(frozen=True, eq=False)
class Sources:
    """What pictures can be made from."""

    document: Document
    model: PcaModel | None = None
    predictor: Predictor | None = None

    def offers(self, kind: str) -> bool:
        """Whether there is what this kind of picture needs."""
        document = self.document
        if kind == TRUE_COLOUR:
            grid = (document.calibration or document.cube).wavelength_nm
            return grid is not None and bool(np.isfinite(grid).all()) and spans_visible(grid)
        if kind in (SCORE, SCORE_COMPOSITE, RESIDUAL, HOTELLING):
            return self.model is not None
        return self.predictor is not None or kind not in (PREDICTION, PREDICTION_ERROR)

    def needed_for(self, kind: str) -> object:
        """What a kind of picture depends on besides the cube, and must be made again for."""
        if kind in (PREDICTION, PREDICTION_ERROR):
            return self.predictor
        return self.document if kind in (TRUE_COLOUR, FALSE_COLOUR, BAND, FLAGS) else self.model

    def options(self, kind: str) -> tuple[list[str], tuple[int, ...]]:
        """What a kind lets the user choose among, and the default of each of its choices."""
        cube = self.document.cube
        numbers = range(1, 1 if self.model is None else len(self.model.loadings) + 1)
        last = len(numbers) - 1
        if kind == BAND:
            return list(cube.names), (len(cube.names) // 2,)
        if kind == FALSE_COLOUR:
            rising = np.argsort(self.document.band_axis()[0]).tolist()
            return list(cube.names), (rising[-1], rising[len(rising) // 2], rising[0])
        if kind in (SCORE, SCORE_COMPOSITE):
            return [f"T{number}" for number in numbers], (0,) if kind == SCORE else (0, min(1, last), min(2, last))
        if kind in (RESIDUAL, HOTELLING):
            return [f"{number} component{'s' * (number > 1)}" for number in numbers], (max(min(2, last - 1), 0),)
        return [], ()


@dataclass(frozen=True)
class Legend:
    """What colours mean: a `colour_map` between the first `limits`, or named `swatches`, or only a label."""

    label: str
    limits: Limits = ()
    colour_map: Literal["grey", "sequential", "diverging"] | None = None
    swatches: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Picture:
    """An 8-bit image: RGB, or one plane for the legend's colour map."""

    image: NDArray[np.uint8]
    legend: Legend


def render(
    sources: Sources, kind: str, chosen: Sequence[int], part: Cube | None = None, limits: Limits = ()
) -> Picture:
    """A picture of the preview, or of another `part` of the cube between the `limits` of the preview's picture."""
    cube = part or sources.document.preview.cube
    names = [sources.options(kind)[0][index] for index in chosen]
    model, predictor = sources.model, sources.predictor
    if kind == TRUE_COLOUR:
        return _true_colour(sources.document, cube, limits)
    if kind == FLAGS:
        return _flags(cube, limits)
    if kind in (BAND, FALSE_COLOUR):
        planes = [cube.data[index] for index in chosen]
        return _stretched(planes, UNITS[cube.quantity], names, limits, "grey")
    if kind in (SCORE, SCORE_COMPOSITE) and model is not None:
        planes = list(model.score_layer(cube, [index + 1 for index in chosen]).compute())
        if kind == SCORE and not limits:
            reach = max(map(abs, _limits(planes[0])))
            limits = ((-reach, reach),)
        return _stretched(planes, f"Score {names[0]}", names, limits, "diverging")
    if kind in (RESIDUAL, HOTELLING) and model is not None:
        plane = model.distance_layer(cube, chosen[0] + 1).compute()[int(kind == HOTELLING)]
        return _stretched([plane], kind, names, limits or ((0, _limits(plane)[1]),), "sequential")
    assert predictor is not None
    plane = predictor.model.layer(cube).compute()[0]
    if kind == PREDICTION:
        return _stretched([plane], f"{predictor.model.label}: 1 is {predictor.name}", names, _PREDICTED, "sequential")
    return _stretched([predictor.y - plane], "The class less its prediction", names, ((-1, 1),), "diverging")


def _limits(plane: NDArray[Any]) -> tuple[float, float]:
    step = preview_step(plane.shape)
    return stretch_limits(plane[::step, ::step])


def _stretched(
    planes: Sequence[NDArray[Any]], label: str, names: list[str], limits: Limits, colour_map: Any
) -> Picture:
    limits = limits or tuple(map(_limits, planes))
    channels = [to_bytes(plane, ends) for plane, ends in zip(planes, limits, strict=True)]
    if len(planes) == 1:
        return Picture(channels[0], Legend(label, limits, colour_map))
    return Picture(np.dstack(channels), Legend("Red: {}, green: {}, blue: {}".format(*names), limits))


def _true_colour(document: Document, cube: Cube, limits: Limits) -> Picture:
    bands = np.asarray(cube.data)
    if document.calibration is not None:
        return Picture(document.calibration.srgb(bands), Legend("sRGB under D65, calibrated"))
    label, white = "sRGB under D65, approximate: no calibration", np.ones(len(bands), np.float32)
    if cube.quantity not in _REFLECTANCE:
        limits = limits or tuple(map(_limits, bands))
        white[:] = [high or 1 for _, high in limits]
        label = "Rough colour: the brightest of each band is taken as white"
    image = np.empty((*cube.shape[1:], 3), np.uint8)
    for rows in cube.row_tiles():
        strip = preview_srgb(bands[:, rows] / white[:, None, None], cube.wavelength_nm)
        assert strip is not None
        image[rows] = strip
    return Picture(image, Legend(label, limits))


def flag_names(bits: int) -> list[str]:
    """The flags among these bits, in words."""
    return [str(flag.name).lower() for flag in Flag if bits & flag]


def _flags(cube: Cube, limits: Limits) -> Picture:
    middle = cube.data[cube.shape[0] // 2]
    limits = limits or (_limits(middle),)
    image = np.dstack([to_bytes(middle, limits[0]) // 3] * 3)
    bits = np.zeros(middle.shape, np.uint8) if cube.flags is None else np.bitwise_or.reduce(np.asarray(cube.flags))
    swatches = []
    # The gravest flag is painted last.
    for flag, colour in reversed(list(zip(Flag, SERIES, strict=False))):
        if (marked := (bits & np.uint8(flag)) > 0).any():
            image[marked] = rgba(colour)[:3]
            swatches.append((f"{flag_names(flag)[0]} {100 * marked.mean():.2g}%", colour))
    label = "In any band:" if swatches else "No pixel is flagged"
    return Picture(image, Legend(label, limits, swatches=tuple(swatches[::-1])))
