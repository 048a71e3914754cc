"""Exact least squares with amounts that are not negative and, if wanted, sum to one, for many pixels at once.

For each subset of the endmembers, one matrix turns a pixel into the amounts of those in the subset, and into the gain
from adding each of the others, negated. The subset for which none of these is negative is the answer (the conditions of
Karush, Kuhn and Tucker).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.k_means import first_highest
from bandrig.analysis.multivariate.moments import Floats

MAX_ENDMEMBERS = 40
MAX_ENUMERATED = 7
"""With more endmembers, trying every subset costs more than searching for each pixel's own."""

_RUN_VALUES = 1 << 17
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Simplex:
    """The mixtures of (endmember, band) spectra. With `closed`, their amounts sum to one."""

    spectra: Floats
    closed: bool

    @property
    def independent(self) -> bool:
        """Whether each mixture has only one set of amounts."""
        sides = self.spectra[1:] - self.spectra[0] if self.closed else self.spectra
        return bool(np.linalg.matrix_rank(sides, 1e-6 * np.abs(self.spectra).max()) == len(sides))

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats]:
        """The (endmember, band) matrix that gives a pixel's products with the spectra, and their own products."""
        size = float((self.spectra**2).sum(axis=1).mean())
        return self.spectra / size, self.spectra @ self.spectra.T / size

    def _conditions(self, subsets: NDArray[np.bool_]) -> Floats:
        """(subset, endmember, endmember + 1) matrices, which take a pixel's products and 1."""
        count = len(self.spectra)
        full = np.full((count + 1, count + 1), float(self.closed))
        full[:count, :count], full[count, count] = self._scaled[1], 0
        free = np.column_stack([subsets, np.full(len(subsets), self.closed)])
        both = free[:, :, None] & free[:, None]
        solution = np.linalg.inv(np.where(both, full, np.eye(count + 1))) * both
        return np.asarray(np.where(free[:, :, None], solution, full @ solution - np.eye(count + 1))[:, :count])

    @cached_property
    def _whole(self) -> Floats:
        return np.asarray(self._conditions(np.ones((1, len(self.spectra)), bool))[0])

    @cached_property
    def _every_subset(self) -> tuple[Floats, Floats]:
        count = len(self.spectra)
        subsets = (np.arange(int(self.closed), 1 << count)[:, None] >> np.arange(count)) % 2 == 1
        return self._conditions(subsets).swapaxes(0, 1).reshape(-1, count + 1), subsets.T.astype(float, order="C")

    def amounts(self, values: Floats) -> Floats:
        """(endmember, pixel) amounts for (band, pixel) values. NaN stays NaN."""
        count, pixels = len(self.spectra), values.shape[1]
        products = np.ones((count + 1, pixels))
        np.matmul(self._scaled[0], values, out=products[:count])
        lost = np.flatnonzero(~np.isfinite(products.sum(axis=0)))
        products[:count, lost] = 0
        # Most mixed pixels hold some of every endmember, and need no search.
        found = self._whole @ products
        if (bound := np.flatnonzero(found.min(axis=0) < 0)).size:
            search = self._enumerated if count <= MAX_ENUMERATED else self._pivoted
            for amounts, searched in zip(found, np.maximum(search(products.take(bound, axis=1)), 0), strict=True):
                amounts[bound] = searched
        found[:, lost] = np.nan
        return found

    def _enumerated(self, products: Floats) -> Floats:
        (matrix, members), count = self._every_subset, len(self.spectra)
        found, step = np.empty((count, products.shape[1])), max(_RUN_VALUES // len(matrix), 256)
        for run in (slice(start, start + step) for start in range(0, products.shape[1], step)):
            conditions = (matrix @ products[:, run]).reshape(count, members.shape[1], -1)
            chosen, width = first_highest(conditions.min(axis=0)).astype(np.intp), conditions.shape[2]
            own = conditions.reshape(count, -1).take(chosen * width + np.arange(width), axis=1)
            np.multiply(own, members.take(chosen, axis=1), out=found[:, run])
        return found

    def _pivoted(self, products: Floats) -> Floats:
        """Block principal pivoting (Júdice and Pires 1994), with one matrix for all the pixels that share a subset."""
        count, pixels = len(self.spectra), products.shape[1]
        found, todo, inside = np.empty((pixels, count)), np.arange(pixels), np.ones((pixels, count), bool)
        fewest, patience = np.full(pixels, count + 1), np.full(pixels, 3)
        for turn in range(100 * count):
            _, first, which = np.unique(inside @ (1 << np.arange(count)), return_index=True, return_inverse=True)
            conditions = np.einsum("pec,cp->pe", self._conditions(inside[first])[which], products[:, todo])
            found[todo] = conditions * inside
            # Rounding alone can make a pixel on a boundary go round in circles, so the tolerance widens in the end.
            wrong = conditions < -_ROUNDING * 2.0 ** max(turn / count - 10, 0)
            if not (going := wrong.any(axis=1)).any():
                break
            todo, inside, wrong, fewest, patience = (each[going] for each in (todo, inside, wrong, fewest, patience))
            many = wrong.sum(axis=1)
            patience, fewest = np.where(many < fewest, 3, patience - 1), np.minimum(many, fewest)
            # Changing all the wrong ones is quick, and changing only the last is sure to end.
            last = np.arange(count) == (count - 1 - wrong[:, ::-1].argmax(axis=1))[:, None]
            inside ^= np.where(patience[:, None] < 0, last, wrong)
        return np.ascontiguousarray(found.T)
