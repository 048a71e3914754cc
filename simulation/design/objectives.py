"""What a set of bands costs, in forms that are quick to work out for any subset of a catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.reflectance.departures import DRAW_SPREADS
from bandrig.analysis.reflectance.library import on_grid
from bandrig.analysis.reflectance.readings import BandNoise
from bandrig.analysis.spectral.colorimetry import Colorimeter, spans_visible
from bandrig.analysis.spectral.spectra import Spectra

Goal = Literal["spectral", "colour", "separation"]

LEAST_VARIANCE = 1e-9
_BOUNDED_AXES = 12
_DRIFTING_CAUSES = 6
# Rows: L*, a* and b* from the cube roots of X, Y and Z. CIEDE2000 counts a usual colour's a* and b* about half.
_OPPONENTS = np.array([[0, 116, 0], [250, -250, 0], [0, 100, -100]])


@dataclass(frozen=True, eq=False)
class Responses:
    """How each band reads a library.

    Attributes:
        weights: (band, wavelength), on the library's grid.
        leaks: (band, mode), the effect of each of `unknown_modes`.
        noise: That of one pixel.
        drift: (3, band, wavelength + 1), from `Drift.changes`.
    """

    weights: NDArray[np.float64]
    leaks: NDArray[np.float64]
    noise: BandNoise
    drift: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class SquaredError:
    """The expected squared error of the Wiener estimate, from the library's second moments.

    A spectrum is written as independent unit causes. A band reads `effects` · causes plus noise, and the cost is what
    stays unknown of `wanted` · causes.

    Attributes:
        effects: (band, cause).
        variance: (band,), of the noise.
        wanted: (quantity, cause).
    """

    effects: NDArray[np.float64]
    variance: NDArray[np.float64]
    wanted: NDArray[np.float64]

    @classmethod
    def of(cls, bands: Responses, library: Spectra, grid: NDArray[np.float64], goal: Goal) -> Self:
        """For spectral error, the mean square in percent over `grid`. For colour, about the square of CIEDE2000."""
        values, weights = library.values, np.ones(len(library))
        wanted = on_grid(Spectra(library.wavelength_nm, np.eye(values.shape[1])), grid).values.T
        if goal == "colour":
            if not spans_visible(grid):
                raise InputError(f"{library.source} does not span the visible, so it has no colour to design for.")
            to_xyz = Colorimeter(grid).to_relative_xyz @ wanted
            # The slope of the cube root: the same error shows more in a dark colour.
            weights = (values @ to_xyz[1]).clip(0.01) ** (-4 / 3) / 9
            wanted = _OPPONENTS @ to_xyz * np.sqrt(weights.mean())
        else:
            wanted = wanted / np.sqrt(grid.size)
        shares = weights / weights.sum()
        mean = shares @ values
        variances, axes = np.linalg.eigh((values - mean).T * shares @ (values - mean))
        kept = variances >= 1e-9 * variances.max()
        causes = axes[:, kept] * np.sqrt(variances[kept].clip(0))
        effects, level = bands.weights @ causes, bands.weights @ mean
        noise = bands.noise.variance(level) + bands.noise.coefficients[2].clip(0) * np.square(effects).sum(axis=1)
        # A drift times a cause is one more cause, since the two are independent. Flare adds to every spectrum alike.
        moved = bands.drift[:2, :, :-1] @ np.column_stack([mean, causes[:, -_DRIFTING_CAUSES:]])
        nuisances = [bands.leaks, *(moved * DRAW_SPREADS[:2, None, None]), bands.drift[2, :, -1:] * DRAW_SPREADS[2]]
        effects = np.hstack([effects, *nuisances])
        wanted = np.pad(wanted @ causes, [(0, 0), (0, effects.shape[1] - causes.shape[1])])
        return cls(effects, noise + LEAST_VARIANCE, wanted * (1 if goal == "colour" else 100))

    @property
    def size(self) -> int:
        """How many bands there are to choose from."""
        return len(self.effects)

    @property
    def total(self) -> float:
        """The cost with no band."""
        return float(np.square(self.wanted).sum())

    def work(self, count: int) -> float:
        """About how long `costs` takes for one subset, in the units of `exhaustive_work`."""
        return 200.0 * count

    def given(self, owned: Sequence[int], others: NDArray[np.intp] | slice) -> "SquaredError":
        """The choice among `others`, once the `owned` bands are read too."""
        seen = self.effects[list(owned)] / np.sqrt(self.variance[list(owned), None])
        _, strengths, axes = np.linalg.svd(seen, full_matrices=False)
        shrink = np.eye(seen.shape[1]) - axes.T * (1 - 1 / np.hypot(1, strengths)) @ axes
        return SquaredError(self.effects[others] @ shrink, self.variance[others], self.wanted @ shrink)

    def matrices(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The (band, band) covariance C and yield H. A subset lowers the cost by the trace of its own C⁻¹H."""
        told = self.effects @ self.wanted.T
        return self.effects @ self.effects.T + np.diag(self.variance), told @ told.T

    def costs(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        """The cost of each row of bands."""
        told = self.effects[subsets] @ self.wanted.T
        return np.asarray(self.total - (np.linalg.solve(self._covariances(subsets), told) * told).sum(axis=(1, 2)))

    def figures(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        """The root of each cost."""
        return np.sqrt(np.abs(self.costs(subsets)))

    def noise_costs(self) -> NDArray[np.float64]:
        """(band,), the slope of the cost of all bands together in the variance of each."""
        gains = np.linalg.solve(self.matrices()[0], self.effects @ self.wanted.T)
        return np.asarray(np.square(gains).sum(axis=1))

    def floors(self, subsets: NDArray[np.intp], rest: NDArray[np.intp], more: int) -> NDArray[np.float64]:
        """For each row of bands, a cost that no `more` bands of `rest` can take it below.

        All of `rest` together would lower the error's covariance by some matrix. So few bands lower it along at most
        `more` directions, and so miss at least that matrix's smaller eigenvalues. Those of its leading block are less.
        """
        axes = np.linalg.svd(self.wanted, full_matrices=False)[0][:, :_BOUNDED_AXES]
        full = self.given(rest.tolist(), slice(None))
        before, after = (each._left(subsets, axes) for each in (self, full))
        return np.asarray(full.costs(subsets) + np.linalg.eigvalsh(before - after)[:, :-more].sum(axis=1))

    def _left(self, subsets: NDArray[np.intp], axes: NDArray[np.float64]) -> NDArray[np.float64]:
        """(subset, axis, axis), the covariance of the error along these (quantity, axis) directions."""
        wanted = axes.T @ self.wanted
        told = (self.effects @ wanted.T)[subsets]
        return np.asarray(wanted @ wanted.T - told.swapaxes(1, 2) @ np.linalg.solve(self._covariances(subsets), told))

    def _covariances(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        effects = self.effects[subsets]
        return np.asarray(effects @ effects.swapaxes(1, 2) + self.variance[subsets, None] * np.eye(subsets.shape[1]))

    def costs_with(self, chosen: list[int]) -> NDArray[np.float64]:
        """The cost of `chosen` with each other band added."""
        left = self.given(chosen, slice(None))
        told = left.effects @ left.wanted.T
        spread = np.einsum("ij,ij->i", left.effects, left.effects) + left.variance
        costs: NDArray[np.float64] = left.total - np.einsum("ij,ij->i", told, told) / spread
        costs[chosen] = np.inf
        return costs
