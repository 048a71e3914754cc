"""From what is drawn to what is shown: masks, spectra, and each class's place in the score plots."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.browsing.excerpt import excerpt_step
from bandrig.analysis.browsing.probing import Probe, probe_region
from bandrig.analysis.materials import Spot
from bandrig.analysis.multivariate import Density, FeatureSpace, ScorePlot
from bandrig.analysis.progress import Progress, silent
from bandrig.window.colours import rgba
from bandrig.window.view.document import Document
from bandrig.window.view.work import REGION_COLOUR, SELECTION_COLOUR, Axes, Mask, Work, combined_masks, shape_of

SKETCH_PIXELS = 300_000
"""While a stroke is being drawn, its place in the plots comes from about this many pixels."""
FAINTEST = 0.3
"""The strength of a bin that holds a single pixel, so that a rare class still shows."""

_FEW_PIXELS = 20_000

Bytes = NDArray[np.uint8]


def shades(density: Density, dot: int, faintest: float = FAINTEST) -> Bytes:
    """Counts on a logarithmic scale up to 255, and 0 for nothing. A lone pixel is `dot` bins wide."""
    filled = density.counts > 0
    logarithms = np.log(density.counts[filled], dtype=np.float32)
    image = np.zeros(filled.shape, np.uint8)
    image[filled] = 255 * (faintest + (1 - faintest) * logarithms / (logarithms.max(initial=0) or 1))
    # A bin can be smaller than a screen pixel, so each also shows in its empty neighbours.
    grown = image.copy()
    for turn in range(dot - 1):
        for lines in (grown, grown.T) if turn % 2 else (grown[::-1], grown.T[::-1]):
            np.maximum(lines[1:], lines[:-1], out=lines[1:])
    return np.where(filled, image, grown)


def _dot(plot: ScorePlot) -> int:
    return 2 if plot.x.size > _FEW_PIXELS else 5


@dataclass(frozen=True, eq=False)
class Cloud:
    """A score plot of the preview, its picture, and a `sketch` of it from every `step`-th row and column."""

    plot: ScorePlot
    picture: Bytes
    sketch: ScorePlot
    step: int

    def glimpse(self, mask: Mask) -> Bytes:
        """Where a mask's pixels lie, quickly enough to follow the mouse."""
        return shades(self.sketch.locate(mask[:: self.step, :: self.step]), _dot(self.plot))


@dataclass(frozen=True, eq=False)
class Found:
    """Some pixels of the preview. `pixels` is their number in the whole cube, estimated where that is thinned.

    `flagged` of them stay out of the area and the spectrum.
    """

    mask: Mask
    pixels: int
    flagged: int
    area_mm2: float | None
    spectrum: Probe | None
    places: dict[Cloud, Bytes] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Findings:
    """Everything that the panels show of one `work`.

    Attributes:
        labels: (row, column), the number from 1 of the class that is painted there, or None with no class shown.
        lights: For each plot, (y, x, 4) colours where classes, selection and region lie, or None with none of them.
    """

    work: Work = field(default_factory=Work)
    classes: dict[str, Found] = field(default_factory=dict)
    selection: Found | None = None
    region: Found | None = None
    labels: Bytes | None = None
    clouds: dict[Axes, Cloud] = field(default_factory=dict)
    lights: dict[Axes, Bytes | None] = field(default_factory=dict)
    spots: dict[str, Found] = field(default_factory=dict)

    def named(self) -> list[tuple[str, Found]]:
        """Every class and spot, the selection and the region."""
        last = {"selection": self.selection, "image region": self.region}
        return [*self.classes.items(), *self.spots.items(), *((name, each) for name, each in last.items() if each)]

    def shown(self) -> list[tuple[str, Found, str]]:
        """Those that are not hidden, each with its colour, from the bottom up."""
        work = self.work
        shown = [(name, self.classes.get(name), work.colour_of(name)) for name in painted(work)]
        shown += [(name, each, work.spot_colour(name)) for name, each in self.spots.items()]
        shown += [("selection", self.selection, SELECTION_COLOUR), ("image region", self.region, REGION_COLOUR)]
        return [(name, each, colour) for name, each, colour in shown if each]

    def of(self, name: str | None) -> Found | None:
        """A class, or for None the selection."""
        return self.selection if name is None else self.classes.get(name)


def painted(work: Work) -> list[str]:
    """The classes to paint, from the bottom up: the current one lies on top."""
    return sorted((name for name in work.names if name not in work.hidden), key=lambda name: name == work.current)


def label_image(work: Work, masks: Mapping[str, Mask]) -> Bytes | None:
    """The number from 1 of the topmost painted class at each pixel."""
    labels = None
    for name in painted(work):
        labels = np.zeros(masks[name].shape, np.uint8) if labels is None else labels
        np.copyto(labels, work.names.index(name) + 1, where=masks[name])
    return labels


class Finder:
    """Works out `Findings`, and keeps what the next edit may need again. Use it from one thread."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._space: FeatureSpace | None = None
        self._clouds: dict[Axes, Cloud] = {}
        self._known: dict[Hashable, Found] = {}

    def find(self, work: Work, region: Mask | None, plots: Sequence[Axes], progress: Progress = silent) -> Findings:
        """The findings for the plots of these axes."""
        preview = self.document.preview
        if work.model is not None and (self._space is None or self._space.model is not work.model):
            self._space, self._clouds, self._known = FeatureSpace(work.model, preview.cube), {}, {}
        # Made here, so that the first stroke in the image does not have to wait for it.
        _ = preview.centres
        known: dict[Hashable, Found] = {}
        classes: dict[str, Found] = {}

        def found(key: Hashable, select: Callable[[], Mask]) -> Found:
            progress("Finding the classes", len(known), len(work.classes) + len(work.spots) + 2)
            known[key] = self._known[key] = self._known.get(key) or self._describe(select())
            return known[key]

        selection = None
        if work.model is not None and (space := self._space) is not None:
            centres, masks = tuple(work.recipe.centres), dict[str, Mask]()
            for each in work.classes:
                operands = tuple(classes[part] for part in each.parts() if isinstance(part, str))
                rivals = centres if any(getattr(part, "centre", None) for part in each.parts()) else ()
                key = shape_of(each), operands, rivals
                classes[each.name] = found(key, partial(space.select, each, masks, centres))
                masks[each.name] = classes[each.name].mask
            if work.selection is not None:
                selection = found((work.selection, (), ()), partial(space.select, work.selection))
            self._clouds = {axes: self._clouds.get(axes) or _cloud(space, axes) for axes in plots}
        # The entry holds the mask, so its id cannot pass to another.
        in_region = None if region is None else found(id(region), lambda: region)
        groups = {name: tuple(spot for spot in work.spots if spot.name == name) for name in work.spot_names}
        spots = {name: found(own, partial(self._covered, own)) for name, own in groups.items()}
        self._known = known
        findings = Findings(work, classes, selection, in_region, None, self._clouds, {}, spots)
        lit = [(each, colour) for _, each, colour in findings.shown()]
        lights = {axes: _lights(cloud, lit) for axes, cloud in self._clouds.items()}
        for kept in known.values():
            for cloud in kept.places.keys() - self._clouds.values():
                del kept.places[cloud]
        labels = label_image(work, {name: each.mask for name, each in classes.items()})
        return replace(findings, labels=labels, lights=lights)

    def _covered(self, spots: Sequence[Spot]) -> Mask:
        preview, masks = self.document.preview, []
        for spot in spots:
            mask, *others = map(preview.inside, spot.outlines(self.document.cube))
            for each, other in zip(spot.then, others, strict=True):
                mask = combined_masks(mask, other, each.operation)
            masks.append(mask)
        return np.asarray(np.logical_or.reduce(masks))

    def _describe(self, mask: Mask) -> Found:
        cube = self.document.cube
        pixels, flagged = (
            round(int(np.count_nonzero(each)) * cube.shape[1] * cube.shape[2] / mask.size)
            for each in (mask, mask & self.document.preview.flagged)
        )
        area_mm2 = cube.pixel_size_um and (pixels - flagged) * (cube.pixel_size_um / 1000) ** 2
        return Found(
            mask, pixels, flagged, area_mm2, probe_region(self.document.preview, mask, self.document.calibration)
        )


def _cloud(space: FeatureSpace, axes: Axes) -> Cloud:
    scores, limits = space.scores(axes), [space.limits(number) for number in axes]
    # Not the space's own plot, which it would keep for every pair of axes that was ever looked at.
    plot = sketch = ScorePlot(scores[0], scores[1], limits)
    if (step := excerpt_step(1, scores[0].size, SKETCH_PIXELS)) > 1:
        sketch = ScorePlot(scores[0][::step, ::step], scores[1][::step, ::step], limits)
    return Cloud(plot, shades(plot.density, _dot(plot), 0.2), sketch, step)


def _lights(cloud: Cloud, lit: Sequence[tuple[Found, str]]) -> Bytes | None:
    image = None
    for found, colour in lit:
        if cloud not in found.places:
            found.places[cloud] = shades(cloud.plot.locate(found.mask), _dot(cloud.plot))
        place = found.places[cloud]
        image = np.zeros((*place.shape, 4), np.uint8) if image is None else image
        image[place > 0] = light_table(colour)[place[place > 0]]
    return image


def light_table(colour: str) -> Bytes:
    """(256, 4) colours for `shades`: clear for 0, then from a dusky to the full colour."""
    table = np.full((256, 4), 255, np.uint8)
    table[:, :3] = np.linspace(0.5, 1, 256)[:, None] * rgba(colour)[:3]
    table[0] = 0
    return table
