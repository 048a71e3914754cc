"""Mergeable second moments: the one statistic behind PCA, PCR, PLS, ridge and their cross-validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.tiles import run_buffer, run_length

Floats = NDArray[np.float64]

_FEW_VARIABLES = 30
_LEAST_UNLOCKED = 500
"""NumPy lets other threads run only during a product with more results than this, so a run is taken in pieces."""


@dataclass(frozen=True, eq=False)
class Moments:
    """The count, the means and the centred cross-products X'X of some pixels."""

    count: int
    mean: Floats
    scatter: Floats

    @classmethod
    def empty(cls, variables: int) -> Self:
        """The moments of no pixels."""
        return cls(0, np.zeros(variables), np.zeros((variables, variables)))

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both sets of pixels, by the update of Chan, Golub and LeVeque."""
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        step = other.mean - self.mean
        scatter = self.scatter + other.scatter + step[:, None] * step * (self.count * other.count / count)
        return Moments(count, self.mean + step * (other.count / count), scatter)

    def take(self, variables: Sequence[int]) -> "Moments":
        """The moments of some of the variables."""
        return Moments(self.count, self.mean[list(variables)], self.scatter[np.ix_(variables, variables)])

    @property
    def std(self) -> Floats:
        """Each variable's standard deviation, with the count as divisor."""
        return np.sqrt(np.maximum(self.scatter.diagonal(), 0) / self.count)

    @property
    def correlation(self) -> Floats:
        """Pearson's correlations, NaN for a constant variable."""
        std = np.where(self.std > 0, self.std, np.nan)
        return np.asarray(np.clip(self.scatter / self.count / np.outer(std, std), -1, 1))


def moments_of(parts: Sequence[NDArray[Any]], keep: NDArray[np.bool_] | None = None) -> Moments:
    """The moments of (variable, pixel) arrays stacked on each other, over the finite pixels among `keep`."""
    variables, pixels = sum(map(len, parts)), parts[0].shape[1]
    if keep is not None and np.count_nonzero(keep) < pixels // 2:
        return moments_of([part.compress(keep, axis=1) for part in parts])
    if not pixels:
        return Moments.empty(variables)
    # Sums of short integers are exact. Anything else is first moved to one of its own pixels, so that a large mean
    # costs no digits and a constant band gives exact zeros.
    inexact = [part.dtype.kind == "f" or part.dtype.itemsize > 2 for part in parts]
    ends = np.cumsum([len(part) for part in parts]).tolist()
    places = [slice(end - len(part), end) for part, end in zip(parts, ends, strict=True)]
    origin = np.zeros((variables, 1))
    if any(inexact):
        if (first := _first_finite(parts, keep)) is None:
            return Moments.empty(variables)
        for part, place, moved in zip(parts, places, inexact, strict=True):
            origin[place, 0] = part[:, first] if moved else 0

    step = run_length(variables, variables + 1)
    buffer = run_buffer(variables + 1, min(step, pixels))
    total, count = np.zeros((variables, variables + 1)), 0
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, pixels, step):
            run = buffer[:, : pixels - start]
            for part, place, moved in zip(parts, places, inexact, strict=True):
                run[place] = part[:, start : start + step]
                if moved:
                    run[place] -= origin[place]
            used = run.shape[1] if keep is None else _blank(run, ~keep[start : start + step])
            products = _products(run)
            if any(inexact) and not np.isfinite(products.trace()):
                used -= run.shape[1] - _blank(run, np.logical_or.reduce(~np.isfinite(run)))
                products = _products(run)
            total += products
            count += used
    return _centred(total, count, origin[:, 0], np.repeat(inexact, [len(part) for part in parts]))


def _first_finite(parts: Sequence[NDArray[Any]], keep: NDArray[np.bool_] | None) -> int | None:
    for stop in (64, parts[0].shape[1]):
        usable = np.logical_and.reduce([np.isfinite(part[:, :stop]).all(axis=0) for part in parts])
        if keep is not None:
            usable &= keep[:stop]
        if usable.any():
            return int(usable.argmax())
    return None


def _blank(run: Floats, unwanted: NDArray[np.bool_]) -> int:
    """Make pixels add nothing to any sum, and count the others."""
    columns = unwanted.nonzero()[0]
    if columns.size:
        run[:-1, columns] = 0
    return len(unwanted) - columns.size


def _products(run: Floats) -> Floats:
    # Unequal shapes reach the fast kernel for small matrices; equal ones reach the symmetric one, with half the work.
    if len(run) > _FEW_VARIABLES:
        return (run @ run.T)[:-1]
    pieces = math.gcd(run.shape[1], 1 << (_LEAST_UNLOCKED // (len(run) * (len(run) - 1))).bit_length())
    stack = run.reshape(len(run), pieces, -1).swapaxes(0, 1)
    return np.asarray((stack[:, :-1] @ stack.swapaxes(1, 2)).sum(axis=0))


def _centred(total: Floats, count: int, origin: Floats, inexact: NDArray[np.bool_]) -> Moments:
    if not count:
        return Moments.empty(len(total))
    products, sums = total[:, :-1], total[:, -1]
    # Moving integers by a whole number keeps them exact.
    whole = np.where(inexact, 0, np.rint(sums / count))
    rest = sums - count * whole
    products = products - whole[:, None] * sums - rest[:, None] * whole
    scatter = products - rest[:, None] * rest / count
    return Moments(count, origin + whole + rest / count, (scatter + scatter.T) / 2)
