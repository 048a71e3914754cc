"""How well a set of bands tells materials apart: in closed form for the search, and by classifying left-out samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.reflectance.departures import DRAW_SPREADS, Drift
from bandrig.simulation.design.materials import Materials
from bandrig.simulation.design.objectives import LEAST_VARIANCE, Responses

_FREEDOM = 8
"""Of the Student's t whose tail stands for a pair's confusion. Real materials have more strays than a Gaussian."""
_FREE_BRIGHTNESS = 5.0
_SEARCHED_VALUES = 300_000
"""Of a large catalogue, the search weighs only the closest pairs: this many divided by its parts, and ten at least."""
_TESTED_PIXELS = 4000


@dataclass(frozen=True, eq=False)
class Separation:
    """The logarithm of the confusion, summed over the pairs, of a linear discriminant for each pair.

    Attributes:
        apart: (pair, band), the difference of the two materials' mean readings.
        effects: (pair, band, cause), of the independent ways in which their readings vary together.
        variance: (pair, band), of the noise.
        pairs: (pair, 2), the materials' indices.
        owned: How many of the first bands are in every set. Subsets count from the next.
    """

    apart: NDArray[np.float64]
    effects: NDArray[np.float64]
    variance: NDArray[np.float64]
    pairs: NDArray[np.intp]
    owned: int = 0

    @classmethod
    def of(cls, bands: Responses, materials: Materials) -> Self:
        """What a band takes from beyond the samples' range, and what drift does to it, count as variation."""
        means, effects = materials.means @ bands.weights.T, _variation(bands, materials)
        pairs = np.transpose(np.triu_indices(len(means), 1))
        shapes = means / (means.mean(axis=1, keepdims=True) if materials.any_brightness else 1)
        closest = np.argsort(np.square(shapes[pairs[:, 0]] - shapes[pairs[:, 1]]).sum(axis=1), kind="stable")
        pairs = pairs[closest[: max(10, _SEARCHED_VALUES // len(bands.weights))]]
        first, second = pairs.T
        both = [effects[first] / np.sqrt(2), effects[second] / np.sqrt(2)]
        if materials.any_brightness:
            both.append(_FREE_BRIGHTNESS * (means[first] + means[second])[..., None])
        variance = bands.noise.variance(means) + LEAST_VARIANCE
        return cls(
            means[first] - means[second], np.concatenate(both, 2), (variance[first] + variance[second]) / 2, pairs
        )

    @property
    def size(self) -> int:
        """How many bands there are to choose from."""
        return int(self.apart.shape[1]) - self.owned

    def work(self, count: int) -> float:
        """About how long `costs` takes for one subset, in the units of `exhaustive_work`."""
        return 400.0 * (count + self.owned) * len(self.pairs)

    def given(self, owned: Sequence[int], others: NDArray[np.intp] | slice) -> "Separation":
        """The choice among `others`, once the `owned` bands are read too."""
        order = np.append(np.array(owned, np.intp), np.arange(self.apart.shape[1])[others])
        return Separation(self.apart[:, order], self.effects[:, order], self.variance[:, order], self.pairs, len(owned))

    def distances(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        """(pair, subset), how far apart each pair lies, in standard deviations of one pixel of one sample."""
        bands = np.hstack([np.tile(np.arange(self.owned), (len(subsets), 1)), subsets + self.owned])
        apart = self.apart[:, bands, None]
        return np.asarray(np.sqrt((apart * np.linalg.solve(self._covariances(bands), apart)).sum(axis=(2, 3))))

    def costs(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        """The cost of each row of bands."""
        return _cost(np.square(self.distances(subsets)))

    def figures(self, subsets: NDArray[np.intp]) -> NDArray[np.float64]:
        """The distance of the closest pair, for each row of bands."""
        return np.asarray(self.distances(subsets).min(axis=0))

    def costs_with(self, chosen: list[int]) -> NDArray[np.float64]:
        """The cost of `chosen` with each other band added."""
        bands = np.append(np.arange(self.owned), np.array(chosen, np.intp) + self.owned)
        inverse, apart = np.linalg.inv(self._covariances(bands[None])[:, 0]), self.apart[:, bands, None]
        shared = self.effects @ self.effects[:, bands].swapaxes(1, 2)
        explained = shared @ inverse
        news = self.apart - (explained @ apart)[..., 0]
        spread = np.einsum("pbc,pbc->pb", self.effects, self.effects) - (explained * shared).sum(axis=2)
        squares = (apart * (inverse @ apart)).sum(axis=1) + np.square(news) / (spread.clip(0) + self.variance)
        costs = _cost(squares)[self.owned :]
        costs[chosen] = np.inf
        return costs

    def _covariances(self, bands: NDArray[np.intp]) -> NDArray[np.float64]:
        effects = self.effects[:, bands]
        return np.asarray(effects @ effects.swapaxes(2, 3) + self.variance[:, bands, None] * np.eye(bands.shape[1]))


def _cost(squared_distances: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.log(((1 + squared_distances / (4 * _FREEDOM)) ** (-_FREEDOM / 2)).sum(axis=0)))


def _variation(bands: Responses, materials: Materials) -> NDArray[np.float64]:
    """(material, band, cause), from the material itself, from drift and from leaks."""
    means = np.column_stack([materials.means, np.ones(len(materials.means))])
    drift = (bands.drift @ means.T).T * DRAW_SPREADS
    leaks = np.broadcast_to(bands.leaks, (len(means), *bands.leaks.shape))
    return np.concatenate([bands.weights @ materials.causes, drift, leaks], axis=2)


def confusion(materials: Materials, bands_for: Callable[[Materials], Responses], seed: int) -> NDArray[np.float64]:
    """(material, material), the share of each one's pixels that are taken for each, on samples that were left out.

    `bands_for` gives the bands for the samples that are kept, so that it may choose them without seeing the others.
    """
    counts, rng = np.zeros((len(materials.names),) * 2), np.random.default_rng([seed, 8])
    for kept, spectra, labels in materials.folds:
        bands, copies = bands_for(kept), max(1, _TESTED_PIXELS // max(len(labels), 1))
        drifted = np.column_stack([spectra, np.ones(len(spectra))]) @ bands.drift.swapaxes(1, 2)
        readings, labels = np.tile(spectra @ bands.weights.T, (copies, 1)), np.tile(labels, copies)
        readings += np.einsum("sd,dsb->sb", Drift.draws(len(labels), rng), np.tile(drifted, (1, copies, 1)))
        readings += rng.standard_normal((len(labels), bands.leaks.shape[1])) @ bands.leaks.T
        found = _classified(bands, kept, bands.noise.copies(readings, 1, rng)[0])
        counts += np.bincount(labels * len(counts) + found, minlength=counts.size).reshape(counts.shape) / copies
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _classified(bands: Responses, materials: Materials, readings: NDArray[np.float64]) -> NDArray[np.intp]:
    """The likeliest material of (pixel, band) readings. Each has its own spread, drawn halfway to the mean of all."""
    means, effects = materials.means @ bands.weights.T, _variation(bands, materials)
    spreads = effects @ effects.swapaxes(1, 2)
    spreads += (bands.noise.variance(means) + LEAST_VARIANCE)[..., None] * np.eye(means.shape[1])
    if materials.any_brightness:
        totals = np.maximum(means.sum(axis=1, keepdims=True), 1e-6)
        means, readings = means / totals, readings / np.maximum(readings.sum(axis=1, keepdims=True), 1e-6)
        slopes = (np.eye(means.shape[1]) - means[..., None]) / totals[..., None]
        # Shares that add up to 1 have no spread in that sum, so it is given one that all materials have alike.
        spreads = slopes @ spreads @ slopes.swapaxes(1, 2) + 1
    spreads = (spreads + spreads.mean(axis=0)) / 2
    apart = readings - means[:, None]
    unlikely = (apart @ np.linalg.inv(spreads) * apart).sum(axis=2) + np.linalg.slogdet(spreads)[1][:, None]
    return np.asarray(unlikely.argmin(axis=0))


def wrong_percent(shares: NDArray[np.float64]) -> float:
    """Of a `confusion`, with each material counting alike."""
    return float(100 * (1 - shares.diagonal().mean()))


def closest_pair(bands: Responses, materials: Materials) -> tuple[tuple[str, str], float]:
    """The two materials that these bands part least, and their distance in standard deviations."""
    whole = replace(Separation.of(bands, materials), owned=len(bands.weights))
    distances = whole.distances(np.empty((1, 0), np.intp))[:, 0]
    first, second = whole.pairs[distances.argmin()].tolist()
    return (materials.names[first], materials.names[second]), float(distances.min())
