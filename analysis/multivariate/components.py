"""Principal components of a cube's pixels (Geladi, Swerts and Lindgren 1994, section 4)."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.multivariate.moments import Floats, Moments, gather, require_fit
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.projection import Derived, Formula, labelled_as, linear
from bandrig.analysis.multivariate.selection import Bands, PixelCounts, Region, Selection
from bandrig.analysis.multivariate.tiles import one_blas_thread
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.signature import Signature

log = logging.getLogger(__name__)

Components = int | Iterable[int] | None
"""A count (the first so many), or numbers from 1 as in T1 and T2. None is all of the model's."""

NULL_SHARE = 1e-14
"""A component with less than this share of the first one's variance is rounding error."""


@dataclass(frozen=True, eq=False)
class PcaModel:
    """What is needed to score a cube.

    Attributes:
        signature: The kind of cube that it applies to.
        bands: The indices, from 0, of the cube's bands that it uses.
        mean, scale: Each of those bands is taken as (x - mean) / scale.
        loadings: (component, band), orthonormal. The largest value of each is positive.
        variance: Of each component's scores.
        total_variance: Of all the scaled bands together.
    """

    signature: Signature
    bands: tuple[int, ...]
    mean: Floats
    scale: Floats
    loadings: Floats
    variance: Floats
    total_variance: float

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the bands that it uses."""
        return tuple(self.signature.names[band] for band in self.bands)

    @property
    def explained_percent(self) -> Floats:
        """Each component's share of the sum of squares."""
        return 100 * self.variance / self.total_variance

    def indices(self, components: Components) -> list[int]:
        """The components' indices from 0, checked."""
        available = len(self.loadings)
        if components is None:
            return list(range(available))
        counted = not isinstance(components, Iterable)
        numbers = [int(number) for number in components] if isinstance(components, Iterable) else [int(components)]
        for number in numbers or [0]:
            if not 1 <= number <= available:
                raise InputError(
                    f"There is no component {number}: this model of {len(self.bands)} bands has components 1 to "
                    f"{available}. Choose among those."
                )
        return list(range(numbers[0])) if counted else [number - 1 for number in numbers]

    def score_formula(self, components: Components = None) -> Formula:
        """From the model's bands to scores."""
        weights = self.loadings[self.indices(components)] / self.scale
        return linear(weights, -weights @ self.mean)

    def score_layer(self, cube: Cube, components: Components = None) -> Derived:
        """Score images that are computed only where they are sliced."""
        self.signature.require_match(cube, "the PCA model")
        numbers = [index + 1 for index in self.indices(components)]
        return Derived(cube, self.bands, self.score_formula(numbers), tuple(f"T{number}" for number in numbers))

    def scores(
        self,
        cube: CubeLike,
        components: Components = None,
        *,
        dtype: DTypeLike = np.float32,
        progress: Progress = silent,
    ) -> NDArray[Any]:
        """(component, row, column) score images. Flagged pixels are scored too, and NaN stays NaN."""
        with usable_cube(cube) as opened:
            known = labelled_as(self.signature, cube, opened, "the model")
            return self.score_layer(known, components).compute(dtype, progress, "Scoring")

    def distance_layer(self, cube: Cube, components: Components) -> Derived:
        """The two images of `distances`, computed only where they are sliced."""
        self.signature.require_match(cube, "the PCA model")
        chosen = self.indices(components)
        loadings, variance = self.loadings[chosen], self.variance[chosen]
        inverse = np.divide(1, variance, out=np.zeros(len(chosen)), where=variance > 0)
        mean, factor = self.mean[:, None], 1 / self.scale[:, None]

        def formula(run: Floats) -> Floats:
            scaled = run[:-1] - mean
            scaled *= factor
            scores = loadings @ scaled
            scaled -= loadings.T @ scores
            return np.stack([np.einsum("bp,bp->p", scaled, scaled), inverse @ scores**2])

        return Derived(cube, self.bands, formula, ("Q residual", "Hotelling T2"))

    def image_layer(self, cube: Cube, components: Components) -> Derived:
        """The score images and then the two of `distances`, from one reading of the cube."""
        scores, distances = self.score_layer(cube, components), self.distance_layer(cube, components)
        names = scores.names + distances.names
        return Derived(cube, self.bands, lambda run: np.vstack([scores.formula(run), distances.formula(run)]), names)

    def distances(
        self, cube: CubeLike, components: Components, *, dtype: DTypeLike = np.float32, progress: Progress = silent
    ) -> NDArray[Any]:
        """(2, row, column): Q, the sum of squares that these components leave, and Hotelling's T² within them."""
        with usable_cube(cube) as opened:
            known = labelled_as(self.signature, cube, opened, "the model")
            return self.distance_layer(known, components).compute(dtype, progress, "Residuals")


@dataclass(frozen=True, eq=False)
class Pca(PcaModel):
    """A model with what it was fitted to: the moments of its bands, and the pixels used and left out."""

    scaled: bool
    moments: Moments
    pixels: PixelCounts

    @property
    def correlation(self) -> Floats:
        """(band, band) correlations over the pixels used, NaN for a constant band."""
        return self.moments.correlation


@one_blas_thread()
def principal_axes(scatter: Floats) -> tuple[Floats, Floats]:
    """Falling eigenvalues and (component, variable) eigenvectors, of one symmetric matrix or a stack of them."""
    values, vectors = np.linalg.eigh(scatter)
    values = values[..., ::-1]
    return np.where(values > NULL_SHARE * values[..., :1], values, 0), vectors.swapaxes(-1, -2)[..., ::-1, :]


def with_fixed_signs(vectors: Floats) -> Floats:
    """Turn each row so that its largest value is positive. Of values that tie within rounding, the first decides."""
    size = np.abs(vectors)
    decider = (size >= size.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    return np.asarray(vectors * np.where(vectors[np.arange(len(vectors)), decider] < 0, -1, 1)[:, None])


def fit_pca(signature: Signature, bands: tuple[int, ...], moments: Moments, pixels: PixelCounts, scaled: bool) -> Pca:
    """The model of some bands' moments, with every component."""
    std = moments.std
    scale = np.where(std > 0, std, 1) if scaled else np.ones(len(std))
    covariance = moments.scatter / (scale[:, None] * scale) / (moments.count - 1)
    variance, loadings = principal_axes(covariance)
    total = float(covariance.trace())
    return Pca(
        signature, bands, moments.mean, scale, with_fixed_signs(loadings), variance, total, scaled, moments, pixels
    )


def warn_of_constant_bands(selection: Selection, moments: Moments) -> None:
    """Name the bands that can add nothing to a model."""
    if constant := [name for name, std in zip(selection.names, moments.std, strict=False) if std == 0]:
        log.warning("Constant over the pixels used, and so without weight in the model: %s.", ", ".join(constant))


def pca(
    cube: CubeLike,
    scale: bool = False,
    *,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    progress: Progress = silent,
) -> Pca:
    """Principal components, in one pass over the cube. Flagged, masked and NaN pixels stay out of the fit.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path.
        scale: Give each band a variance of 1 after centring it, as the paper does.
        bands: The bands to use, by name, wavelength or number from 1.
        region: The rectangle to fit to, as `np.s_[top:bottom, left:right]` or the same as text.
        mask: A (row, column) image, above 0 where a pixel may be used.
        progress: Told of each tile.
    """
    with usable_cube(cube) as opened:
        selection = Selection.of(opened, bands, region, mask)
        (moments,), pixels = gather(selection, progress=progress)
        require_fit(selection, moments, pixels)
        warn_of_constant_bands(selection, moments)
        return fit_pca(Signature.of(opened), selection.bands, moments, pixels, scale)
