"""Scores held in memory, in which classes are drawn again and again."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.multivariate.clustering import nearest_centre
from bandrig.analysis.multivariate.components import PcaModel
from bandrig.analysis.multivariate.recipe import Recipe, Shape
from bandrig.analysis.multivariate.score_plot import Limits, ScorePlot, axis_limits

Mask = NDArray[np.bool_]


class FeatureSpace:
    """A cube's score images and score plots, each made when it is first needed and then kept.

    `segment` runs one of these on each tile, so both give the same pixels. The cube must stay open. For a cube that is
    too large for memory, pass `cube.thinned(step)`.
    """

    def __init__(self, model: PcaModel, cube: Cube, limits: Mapping[int, Limits] | None = None) -> None:
        model.signature.require_match(cube, "the recipe's model")
        self.model, self.cube = model, cube
        self._limits = dict(limits or {})
        self._scores: dict[int, NDArray[np.float32]] = {}
        self._plots: dict[tuple[int, int], ScorePlot] = {}
        self._nearest: tuple[Sequence[tuple[float, ...]], NDArray[Any]] | None = None

    def scores(self, components: Sequence[int]) -> list[NDArray[np.float32]]:
        """The (row, column) score images of these components, numbered from 1."""
        if missing := [number for number in components if number not in self._scores]:
            self._scores.update(zip(missing, self.model.score_layer(self.cube, missing).compute(), strict=True))
        return [self._scores[number] for number in components]

    def limits(self, component: int) -> Limits:
        """The ends of a component's axis, the same in every plot."""
        if component not in self._limits:
            self._limits[component] = axis_limits(self.scores([component])[0])
        return self._limits[component]

    def plot(self, x: int, y: int) -> ScorePlot:
        """The plot of component `y` against component `x`."""
        if (x, y) not in self._plots:
            across, up = self.scores([x, y])
            self._plots[x, y] = ScorePlot(across, up, (self.limits(x), self.limits(y)))
        return self._plots[x, y]

    def masks(self, recipe: Recipe) -> dict[str, Mask]:
        """The (row, column) mask of each class. Classes may overlap."""
        self.scores(recipe.components)
        masks: dict[str, Mask] = {}
        for each in recipe.classes:
            masks[each.name] = self.select(each, masks, recipe.centres)
        return masks

    def select(
        self, shape: Shape | str, masks: Mapping[str, Mask] | None = None, centres: Sequence[tuple[float, ...]] = ()
    ) -> Mask:
        """The mask of one shape. It may name the classes in `masks`, and its centre competes with `centres`."""
        if isinstance(shape, str):
            return (masks or {})[shape]
        if shape.plot and shape.polygon:
            return self.plot(*shape.plot).select(shape.polygon)
        if shape.centre:
            centres = list(dict.fromkeys([*centres, shape.centre]))
            if self._nearest is None or self._nearest[0] != centres:
                scores = self.scores(range(1, len(shape.centre) + 1))
                self._nearest = centres, nearest_centre(scores, np.array(centres), self.model.variance)
            return np.asarray(self._nearest[1] == centres.index(shape.centre))
        operands = (self.select(operand, masks, centres) for operand in shape.operands)
        # Of two booleans, "greater" is "the first and not the second".
        return reduce(np.logical_and if shape.intersection else np.logical_or if shape.union else np.greater, operands)
