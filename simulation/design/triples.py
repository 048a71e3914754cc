"""Choosing filters for a colour camera, behind which each gives three bands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.bayer import SITES
from bandrig.simulation.design.objectives import SquaredError
from bandrig.simulation.design.separation import Separation


def _bands(parts: NDArray[np.intp]) -> NDArray[np.intp]:
    bands = len(SITES) * parts[..., None] + np.arange(len(SITES))
    return bands.reshape(*parts.shape[:-1], parts.shape[-1] * len(SITES))


@dataclass(frozen=True, eq=False)
class Triples:
    """An objective over parts, from one over their bands, which follow each other in threes."""

    of_bands: SquaredError | Separation

    @property
    def size(self) -> int:
        """How many parts there are to choose from."""
        return self.of_bands.size // len(SITES)

    def work(self, count: int) -> float:
        """About how long `costs` takes for one subset."""
        return self.of_bands.work(len(SITES) * count)

    def given(self, owned: Sequence[int], others: NDArray[np.intp] | slice) -> "Triples":
        """The choice among `others`, once the `owned` parts are used too."""
        kept = _bands(np.array(owned, np.intp)).tolist()
        return Triples(self.of_bands.given(kept, _bands(np.arange(self.size)[others])))

    def costs(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        """The cost of each row of parts."""
        return self.of_bands.costs(_bands(subsets))

    def figures(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        """The goal's figure for each row of parts."""
        return self.of_bands.figures(_bands(subsets))

    def costs_with(self, chosen: list[int]) -> NDArray[np.float64]:
        """The cost of `chosen` with each other part added."""
        subsets = np.column_stack([np.tile(np.array(chosen, np.intp), (self.size, 1)), np.arange(self.size)])
        pieces = np.array_split(subsets, 1 + int(self.size * self.work(subsets.shape[1]) // 3e6))
        costs = np.concatenate([self.costs(piece) for piece in pieces if len(piece)])
        costs[chosen] = np.inf
        return costs
