"""Thousands of plausible spectra from a few hundred measured ones, sorted into overlapping families."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

BLENDS = 6000
FAMILIES = 31
OWN_SHARE = 0.25
"""The least share of the ingredients that are the user's own spectra, and not the library's."""
UNMIXED_SHARE = 0.4
STRENGTH_SPREAD = 0.55
"""The standard deviation of the logarithm of a blend's concentration."""
SHIFT_NM = 7.0
GLOSSY_SHARE = 0.25
"""Charts are matt. A varnish or a glaze sends its surface's light past the camera, and so is darker."""
SHADED_SHARE = 0.1
SMOOTH = 240
"""How many gentle random curves are added, as one more family. Earths and stones are like that, and few paints are."""
TOE = 0.004
"""Added before a square root, whose slope at zero would magnify noise without limit."""

_SURFACE = 0.04
"""What the surface of a binder reflects, whatever the pigment."""
_UNSHIFTED_NM = (400.0, 520.0)
"""Shifts fade out towards the first, where the edge of titanium white stands in the same place in most paints."""
_SMOOTH_LENGTH_NM = 300.0
_SORTED_AXES = 14
_ROUNDS = 6
_OVERLAP = 1.5


def roots(reflectance: NDArray[Any]) -> NDArray[Any]:
    """Square roots, in which one pigment at several strengths lies nearly on a line."""
    shifted = np.maximum(reflectance, 0)
    shifted += TOE
    return np.asarray(np.sqrt(shifted, out=shifted))


@dataclass(frozen=True, eq=False)
class Blends:
    """What spectra are expected to look like, whatever the rig.

    Attributes:
        values: (blend, wavelength).
        parents: (blend, 2), the own spectra that went into each, or a negative number for any other.
        membership: (blend, family), shares that add up to 1.
        with_library: Whether there was one.
    """

    values: NDArray[np.float32]
    parents: NDArray[np.intp]
    membership: NDArray[np.float32]
    with_library: bool

    @classmethod
    def of(cls, wavelength_nm: NDArray[np.float64], own: NDArray[np.float64], library: NDArray[np.float64]) -> Self:
        """From two (sample, wavelength) sets. The library may be empty."""
        rng, known = np.random.default_rng(0), np.vstack([library, own])
        share = max(OWN_SHARE, len(own) / len(known))
        own_drawn, others = (rng.integers(max(len(each), 1), size=(BLENDS, 2)) for each in (own, library))
        parents = np.where(rng.random((BLENDS, 2)) < share, len(library) + own_drawn, others)
        unmixed = rng.random(BLENDS) < UNMIXED_SHARE
        parents[unmixed, 1] = parents[unmixed, 0]
        values = mixed(wavelength_nm, known, parents, rng, STRENGTH_SPREAD, SHIFT_NM)
        glossy = (rng.random((BLENDS, 1)) < GLOSSY_SHARE) * rng.random((BLENDS, 1))
        values -= glossy * _surface(values)
        values *= np.where(rng.random((BLENDS, 1)) < SHADED_SHARE, rng.uniform(0.1, 1.1, (BLENDS, 1)), 1)
        membership, parents = np.pad(_families(values, rng), [(0, 0), (0, 1)]), parents - len(library)
        smooth = slice(0, BLENDS, BLENDS // SMOOTH)
        values[smooth], parents[smooth], membership[smooth] = _smooth(wavelength_nm, rng), -1, np.eye(FAMILIES + 1)[-1]
        return cls(values, parents, membership, bool(len(library)))

    def only_of(self, own: NDArray[np.intp]) -> "Blends":
        """Without every blend that holds any other of the own spectra."""
        kept = ((self.parents < 0) | np.isin(self.parents, own)).all(axis=1)
        return Blends(self.values[kept], self.parents[kept], self.membership[kept], self.with_library)


def mixed(
    wavelength_nm: NDArray[np.float64],
    spectra: NDArray[np.float64],
    pairs: NDArray[np.intp],
    rng: np.random.Generator,
    strength_spread: float,
    shift_nm: float,
) -> NDArray[np.float32]:
    """Kubelka-Munk mixtures of these (blend, 2) spectra, in random shares and strengths and with shifted edges."""
    count, surface = len(pairs), _surface(spectra)
    body = (spectra - surface).clip(1e-3, 0.99)
    # The theory has no place for fluorescence, which is carried along with the surface's part.
    apart = np.maximum(spectra - body, surface).astype(np.float32)
    absorption = np.log(np.square(1 - body) / (2 * body)).astype(np.float32)
    share = rng.beta(0.6, 0.6, (count, 1)).astype(np.float32)
    share[pairs[:, 0] == pairs[:, 1]] = 1
    steps = shift_nm * np.interp(wavelength_nm, _UNSHIFTED_NM, [0, 1]) / np.gradient(wavelength_nm)
    ratio = np.zeros((count, wavelength_nm.size), np.float32)
    added = np.zeros_like(ratio)
    for parent, part in zip(pairs.T, (share, 1 - share), strict=True):
        at = (np.arange(steps.size) + rng.standard_normal((count, 1)) * steps).clip(0, steps.size - 1.001)
        below = at.astype(np.intp) + parent[:, None] * steps.size
        low, high = absorption.take(below), absorption.take(below + 1)
        ratio += part * np.exp(low + (high - low) * (at - np.floor(at)).astype(np.float32))
        added += part * apart[parent]
    ratio *= rng.lognormal(0, strength_spread, (count, 1)).astype(np.float32)
    return np.asarray(1 / (1 + ratio + np.sqrt(ratio * (ratio + 2))) + added)


def _surface(spectra: NDArray[Any]) -> NDArray[Any]:
    """(sample, 1), the part of each spectrum that a matt surface adds."""
    return np.asarray((0.8 * spectra.min(axis=1, keepdims=True)).clip(0, _SURFACE))


def _smooth(wavelength_nm: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """Curves whose logits are random and twice differentiable (Matérn 5/2), from flat to strongly sloping."""
    apart = np.sqrt(5) * np.abs(wavelength_nm[:, None] - wavelength_nm) / _SMOOTH_LENGTH_NM
    shapes = np.linalg.cholesky((1 + apart + apart**2 / 3) * np.exp(-apart) + 1e-8 * np.eye(len(apart)))
    logits = rng.standard_normal((SMOOTH, len(apart))) @ shapes.T * rng.uniform(0, 3, (SMOOTH, 1))
    return np.asarray(1 / (1 + np.exp(-logits - rng.normal(-1, 1.2, (SMOOTH, 1)))))


@cache
def _pairs(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    first, second = np.triu_indices(size)
    return first, second


def products(rows: NDArray[Any]) -> NDArray[Any]:
    """(pair, ...), the product of every two rows, squares included."""
    result, start = np.empty((len(_pairs(len(rows))[0]), *rows.shape[1:]), rows.dtype), 0
    for index, row in enumerate(rows):
        np.multiply(rows[index:], row, out=result[start : (start := start + len(rows) - index)])
    return result


def as_form(matrices: NDArray[Any]) -> NDArray[Any]:
    """(..., pair) weights that give xᵀ M x from the `products` of x, for symmetric (..., size, size) matrices."""
    first, second = _pairs(matrices.shape[-1])
    return np.asarray(matrices[..., first, second] * np.where(first == second, 1, 2))


def as_matrices(sums: NDArray[Any], size: int) -> NDArray[np.float64]:
    """The symmetric (..., size, size) matrices of (..., pair) sums of `products`."""
    matrices, (first, second) = np.empty((*sums.shape[:-1], size, size)), _pairs(size)
    matrices[..., first, second] = matrices[..., second, first] = sums
    return matrices


def _families(values: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """A few rounds of k-means, then of a Gaussian mixture's fit, on shapes with most of their brightness taken out."""
    shapes = roots(values)
    shapes /= np.square(shapes).sum(axis=1, keepdims=True) ** 0.25
    shapes -= shapes.mean(axis=0)
    variances, axes = (each[..., -_SORTED_AXES:] for each in np.linalg.eigh(shapes.T @ shapes))
    points = (axes / np.maximum(variances, 1e-6 * variances[-1]) ** 0.25).T @ shapes.T
    points = np.vstack([np.ones(len(values), np.float32), points / points.std()])
    centres = points[:, rng.choice(len(values), FAMILIES, replace=False)]
    for _ in range(_ROUNDS):
        nearest = (np.square(centres).sum(axis=0) - 2 * points.T @ centres).argmin(axis=1)
        membership = np.eye(FAMILIES, dtype=np.float32)[nearest].T
        centres = points @ membership.T / np.maximum(membership.sum(axis=1), 1)
    features = products(points)
    for _ in range(_ROUNDS):
        sizes = membership.sum(axis=1) + 1e-3
        moments = as_matrices(membership @ features.T / sizes[:, None], len(points)) + 3e-4 * np.eye(len(points))
        chances = (-0.5 / _OVERLAP * as_form(np.linalg.inv(moments))).astype(np.float32) @ features
        chances += ((np.log(sizes) - 0.5 * np.linalg.slogdet(moments)[1]) / _OVERLAP)[:, None]
        membership = np.exp((chances - chances.max(axis=0)).clip(-30))
        membership /= membership.sum(axis=0)
    return np.ascontiguousarray(membership.T)
