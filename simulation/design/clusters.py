"""Patches by hierarchical clustering, as in Mohammadi, Nezamabadi, Berns and Taplin, sections II and III."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError

Linkage = Literal["single", "complete", "average"]

MAX_CLUSTERED = 8000
"""The distances of all pairs are held, which for this many take 256 MB."""
FLAT_RANGE = 1e-6


@dataclass(frozen=True, eq=False)
class Clustering:
    """A tree of spectra by correlation distance. Flat spectra have no correlation, and so form a group of their own.

    Attributes:
        values: (sample, wavelength).
        leaves: The samples that are in the tree.
        tree: SciPy's linkage matrix.
    """

    values: NDArray[np.float64]
    leaves: NDArray[np.intp]
    tree: NDArray[np.float64]

    @classmethod
    def of(cls, values: NDArray[np.float64], linkage: Linkage = "average") -> Self:
        """Cluster (sample, wavelength) spectra."""
        from scipy.cluster import hierarchy

        if len(values) > MAX_CLUSTERED:
            raise InputError(
                f"Clustering takes at most {MAX_CLUSTERED:,} spectra, but there are {len(values):,}. "
                "Use the default method, or a sample."
            )
        leaves = np.flatnonzero(np.ptp(values, axis=1) > FLAT_RANGE)
        tree = hierarchy.linkage(_distances(values[leaves]), linkage) if len(leaves) > 1 else np.empty((0, 4))
        return cls(values, leaves, tree)

    def groups(self, count: int) -> NDArray[np.intp]:
        """Each sample's group when the tree is cut to give exactly `count`, even where merges tie."""
        flat, leaves = np.setdiff1d(np.arange(len(self.values)), self.leaves), len(self.leaves)
        in_tree = int(np.clip(count - bool(flat.size), min(leaves, 1), leaves))
        roots = np.arange(2 * leaves)
        for merge in range(leaves - in_tree - 1, -1, -1):
            roots[self.tree[merge, :2].astype(int)] = roots[leaves + merge]
        groups = np.zeros(len(self.values), np.intp)
        groups[self.leaves] = np.unique(roots[:leaves], return_inverse=True)[1]
        if count > in_tree:
            # Where the tree has too few leaves, the flat spectra are parted by their level.
            ranks = np.argsort(np.argsort(self.values[flat, 0]))
            groups[flat] = in_tree + ranks * (count - in_tree) // max(flat.size, 1)
        return groups

    def representatives(self, count: int, forced: Sequence[int] = ()) -> NDArray[np.intp]:
        """`count` samples: the forced ones, and from each group without one the member of least mean angle."""
        for cut in range(max(count - len(forced), 1), count + 1):
            groups = self.groups(cut)
            if len(free := np.setdiff1d(groups, groups[list(forced)])) >= count - len(forced):
                break
        members = [np.flatnonzero(groups == group) for group in free[: count - len(forced)]]
        return np.array([*forced, *(each[_most_central(self.values[each])] for each in members)], np.intp)


def cophenetic_coefficients(values: NDArray[np.float64]) -> dict[str, float]:
    """How well each linkage's tree keeps the distances, as a correlation (Table I). NaN where they do not vary."""
    from scipy.cluster import hierarchy

    distances = _distances(values[np.ptp(values, axis=1) > FLAT_RANGE])
    if distances.size < 3 or np.ptp(distances) < 1e-12:
        return dict.fromkeys(get_args(Linkage), np.nan)
    return {name: hierarchy.cophenet(hierarchy.linkage(distances, name), distances)[0] for name in get_args(Linkage)}


def _distances(values: NDArray[np.float64]) -> NDArray[np.float64]:
    from scipy.spatial.distance import pdist

    distances: NDArray[np.float64] = pdist(values, "correlation")
    return np.maximum(distances, 0, out=distances)


def _most_central(values: NDArray[np.float64]) -> int:
    directions = values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), np.finfo(float).tiny)
    blocks = np.array_split(directions, -(-len(values) // 512))
    angles = np.concatenate([np.arccos((block @ directions.T).clip(-1, 1)).mean(axis=1) for block in blocks])
    # The two members of a pair always tie, and rounding must not choose between them.
    return int(np.argmax(angles <= angles.min() + 1e-7))
