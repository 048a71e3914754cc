"""The pictures that can be made of a cube, as 8-bit images with the key to their colours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.browsing.probing import spectral_bands
from bandrig.analysis.cube import Cube, thinning_step
from bandrig.analysis.flags import Flag
from bandrig.analysis.materials.classification import NONE_OF_THESE
from bandrig.analysis.materials.labelling import labelled
from bandrig.analysis.materials.pixel_matches import match_pixels
from bandrig.analysis.multivariate import PcaModel, RegressionModel
from bandrig.analysis.multivariate.selection import ChosenPixels
from bandrig.analysis.progress import silent
from bandrig.analysis.rendering import SHOWS, band_look, look_of, offered
from bandrig.report.pictures import PREVIEW_PX, stretch_limits, to_bytes
from bandrig.window.colours import SERIES, rgba
from bandrig.window.view.document import Document
from bandrig.window.view.materials import MaterialModels
from bandrig.window.view.work import CLASS_COLOURS, Mask

TRUE_COLOUR, FALSE_COLOUR, BAND, FLAGS = "True colour", "False colour", "Band", "Flags"
SCORE, SCORE_COMPOSITE, RESIDUAL, HOTELLING = "Score", "Score composite", "Residual Q", "Hotelling T²"
PREDICTION, PREDICTION_ERROR = "Prediction", "Prediction error"
DISTANCE, CLASSES, CONFIDENCE = "Distance from model", "Learnt classes", "Confidence"
MATCH, ABUNDANCE = "Library match", "Abundance"
_LOOKS = {title: key for key, title in SHOWS.items()}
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
    DISTANCE,
    CLASSES,
    CONFIDENCE,
    MATCH,
    ABUNDANCE,
    *(title for title in _LOOKS if title != TRUE_COLOUR),
)

Limits = tuple[tuple[float, float], ...]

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
    materials: MaterialModels = field(default_factory=MaterialModels)

    def offers(self, kind: str) -> bool:
        """Whether there is what this kind of picture needs."""
        if kind == TRUE_COLOUR and self.document.calibration is not None:
            return True
        return (
            _LOOKS[kind] in offered(self.document.preview.cube) if kind in _LOOKS else self.needed_for(kind) is not None
        )

    def needed_for(self, kind: str) -> object:
        """What a kind of picture depends on besides the cube, and must be made again for."""
        needs: dict[str, object] = {MATCH: self.materials.matcher, ABUNDANCE: self.materials.mixture}
        needs |= dict.fromkeys((SCORE, SCORE_COMPOSITE, RESIDUAL, HOTELLING), self.model)
        needs |= dict.fromkeys((PREDICTION, PREDICTION_ERROR, DISTANCE), self.predictor)
        needs |= dict.fromkeys((CLASSES, CONFIDENCE), self.materials.classifier)
        return needs.get(kind, self.document)

    def options(self, kind: str) -> tuple[list[str], tuple[int, ...]]:
        """What a kind lets the user choose among, and the default of each of its choices."""
        cube = self.document.cube
        numbers = range(1, 1 if self.model is None else len(self.model.loadings) + 1)
        last = len(numbers) - 1
        if kind == BAND:
            return list(cube.names), (len(cube.names) // 2,)
        if kind == FALSE_COLOUR:
            rising = spectral_bands(cube)
            rising.sort(key=lambda band: 0 if cube.wavelength_nm is None else cube.wavelength_nm[band])
            return list(cube.names), (rising[-1], rising[len(rising) // 2], rising[0])
        if kind in (SCORE, SCORE_COMPOSITE):
            return [f"T{number}" for number in numbers], (0,) if kind == SCORE else (0, min(1, last), min(2, last))
        if kind in (RESIDUAL, HOTELLING):
            return [f"{number} component{'s' * (number > 1)}" for number in numbers], (max(min(2, last - 1), 0),)
        if kind == ABUNDANCE and self.materials.mixture is not None:
            return [*self.materials.mixture.names, "residual"], (0,)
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
    if kind == TRUE_COLOUR and (calibration := sources.document.calibration) is not None:
        return Picture(calibration.srgb(np.asarray(cube.data)), Legend("sRGB under D65, calibrated"))
    if kind in _LOOKS or kind == FALSE_COLOUR:
        whole = sources.document.preview.cube
        look = look_of(whole, _LOOKS[kind]) if kind in _LOOKS else band_look(whole, chosen)
        return Picture(look.picture(cube), Legend(look.caption))
    if kind in (CLASSES, CONFIDENCE, MATCH, ABUNDANCE):
        return _of_materials(sources.materials, kind, chosen, cube)
    if kind == FLAGS:
        return _flags(cube, limits)
    if kind == BAND:
        planes = [cube.data[index] for index in chosen]
        return _stretched(planes, sources.document.unit_of(chosen), names, limits, "grey")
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
    if kind == DISTANCE:
        plane = predictor.model.distance_layer(cube).compute()[0]
        return _stretched([plane], "Above 1 the model does not apply", names, ((0, 2),), "diverging")
    plane = predictor.model.layer(cube).compute()[0]
    if kind == PREDICTION:
        return _stretched([plane], f"{predictor.model.label}: 1 is {predictor.name}", names, _PREDICTED, "sequential")
    return _stretched([predictor.y - plane], "The class less its prediction", names, ((-1, 1),), "diverging")


def _limits(plane: NDArray[Any]) -> tuple[float, float]:
    step = thinning_step(plane.shape, PREVIEW_PX)
    return stretch_limits(plane[::step, ::step])


def _stretched(
    planes: Sequence[NDArray[Any]], label: str, names: list[str], limits: Limits, colour_map: Any
) -> Picture:
    limits = limits or tuple(map(_limits, planes))
    channels = [to_bytes(plane, ends) for plane, ends in zip(planes, limits, strict=True)]
    if len(planes) == 1:
        return Picture(channels[0], Legend(label, limits, colour_map))
    return Picture(np.dstack(channels), Legend("Red: {}, green: {}, blue: {}".format(*names), limits))


def _of_materials(materials: MaterialModels, kind: str, chosen: Sequence[int], cube: Cube) -> Picture:
    if kind == MATCH and (matcher := materials.matcher) is not None:
        labels = match_pixels(matcher, ChosenPixels().of(cube, matcher.library.bands), silent).labels
        return _labels(labels, {label: matcher.library.names[label - 1] for label in materials.commonest})
    if kind == ABUNDANCE and (mixture := materials.mixture) is not None:
        plane = mixture.layer(cube)[chosen[0]]
        if chosen[0] < len(mixture.names):
            return _stretched([plane], f"Amount of {mixture.names[chosen[0]]}", [], ((0, 1),), "sequential")
        return _stretched([plane], "RMS residual: red is no such mixture", [], ((0, 2 * materials.limit),), "diverging")
    assert materials.classifier is not None
    found = labelled(ChosenPixels().of(cube), materials.classifier, silent)
    if kind == CLASSES:
        return _labels(found.labels, materials.classifier.classes)
    return _stretched([found.confidence_percent], "Confidence, %", [], ((0, 100),), "sequential")


def _labels(labels: NDArray[Any], names: Mapping[int, str]) -> Picture:
    """Each named label in a colour of its own, none of these in black, and any other in grey."""
    colours = {label: CLASS_COLOURS[place % len(CLASS_COLOURS)] for place, label in enumerate(names)}
    table = np.full((int(max(labels.max(), *names, 0)) + 1, 3), 128, np.uint8)
    table[[0, *colours]] = [(0, 0, 0), *(rgba(colour)[:3] for colour in colours.values())]
    swatches = [(NONE_OF_THESE, "#000000"), *((names[label], colour) for label, colour in colours.items())]
    return Picture(table[labels], Legend("", swatches=tuple(swatches[: 1 + len(CLASS_COLOURS)])))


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
