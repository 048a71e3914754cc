"""Principal components of a cube's pixels (Geladi, Swerts and Lindgren 1994, section 4)."""

import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.multivariate.collection import Cubes, Many, Source, cubes_of, labelled_as, left_out
from bandrig.analysis.multivariate.gathering import Gathered, gather, require_fit, require_variation
from bandrig.analysis.multivariate.moments import Floats, Moments
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.pretreatment import Treatments
from bandrig.analysis.multivariate.projection import Derived, Formula, after, linear
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, PixelCounts, Region
from bandrig.analysis.multivariate.start import start_model
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.multivariate.tables import Table
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.series.threads import one_blas_thread

log = logging.getLogger(__name__)

Components = int | Iterable[int] | None
"""A count (the first so many), or numbers from 1 as in T1 and T2. None is all of the model's."""

NULL_SHARE = 1e-14
"""A component with less than this share of the first one's variance is rounding error."""


@dataclass(frozen=True, eq=False, repr=False)
class PcaModel(StoredModel):
    """What is needed to score a cube.

    Attributes:
        mean, scale: Each pretreated band is taken as (x - mean) / scale.
        loadings: (component, band), orthonormal. The largest value of each is positive.
        variance: Of each component's scores.
        total_variance: Of all the scaled bands together.
    """

    mean: Floats
    scale: Floats
    loadings: Floats
    variance: Floats
    total_variance: float

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the bands that it uses."""
        return self.band_names

    @property
    def table(self) -> Table:
        shares = self.explained_percent[:6]
        rows = [
            (f"T{n}", share, total) for n, (share, total) in enumerate(zip(shares, shares.cumsum(), strict=True), 1)
        ]
        caption = f"Principal components of {len(self.bands)} bands. Pretreatment: {self.pretreatment}."
        return Table(caption, ("Component", "%SS", "%SS cumulative"), rows)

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
        return after(self.pretreatment, linear(weights, -weights @ self.mean))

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
        with usable_cube(cube, len(self.signature.names)) as opened:
            known = labelled_as(self.signature, cube, opened, "the model")
            return self.score_layer(known, components).compute(dtype, progress, "Scoring")

    def image_layer(self, cube: Cube, components: Components) -> Derived:
        """The score images and then the two of `distances`, computed only where they are sliced."""
        self.signature.require_match(cube, "the PCA model")
        chosen = self.indices(components)
        loadings, variance = self.loadings[chosen], self.variance[chosen]
        inverse = np.divide(1, variance, out=np.zeros(len(chosen)), where=variance > 0)
        mean, factor = self.mean[:, None], 1 / self.scale[:, None] if (self.scale != 1).any() else None

        def formula(run: Floats) -> Floats:
            scaled, images = run[:-1], np.empty((len(chosen) + 2, run.shape[1]))
            scaled -= mean
            if factor is not None:
                scaled *= factor
            squares = np.matmul(loadings, scaled, out=images[:-2]) ** 2
            # In float64 this difference is right to a millionth of any residual that is more than rounding.
            images[-2] = np.maximum(np.einsum("bp,bp->p", scaled, scaled) - squares.sum(axis=0), 0)
            images[-1] = inverse @ squares
            return images

        names = (*(f"T{index + 1}" for index in chosen), "Q residual", "Hotelling T2")
        return Derived(cube, self.bands, after(self.pretreatment, formula), names)

    def distance_layer(self, cube: Cube, components: Components) -> Derived:
        """The two images of `distances`, computed only where they are sliced."""
        images = self.image_layer(cube, components)
        return Derived(cube, self.bands, lambda run: images.formula(run)[-2:], images.names[-2:])

    def distances(
        self, cube: CubeLike, components: Components, *, dtype: DTypeLike = np.float32, progress: Progress = silent
    ) -> NDArray[Any]:
        """(2, row, column): Q, the sum of squares that these components leave, and Hotelling's T² within them."""
        with usable_cube(cube, len(self.signature.names)) as opened:
            known = labelled_as(self.signature, cube, opened, "the model")
            return self.distance_layer(known, components).compute(dtype, progress, "Residuals")


@dataclass(frozen=True, eq=False, repr=False)
class Pca(PcaModel):
    """A model with what it was fitted to: the moments of its bands, the pixels used, and any cubes that `failed`."""

    scaled: bool
    moments: Moments
    pixels: PixelCounts
    failed: Mapping[str, str] = field(default_factory=dict)

    @property
    def table(self) -> Table:
        own = super().table
        return Table(" ".join([own.caption, f"{self.pixels}.", *left_out(self.failed)]), own.header, own.rows)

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


def fit_pca(start: StoredModel, moments: Moments, pixels: PixelCounts, scaled: bool) -> Pca:
    """The model of some bands' moments, with every component."""
    std = moments.std
    scale = np.where(std > 0, std, 1) if scaled else np.ones(len(std))
    covariance = moments.scatter / (scale[:, None] * scale) / (moments.count - 1)
    variance, loadings = principal_axes(covariance)
    return Pca(
        **start.input,
        mean=moments.mean,
        scale=scale,
        loadings=with_fixed_signs(loadings),
        variance=variance,
        total_variance=float(covariance.trace()),
        scaled=scaled,
        moments=moments,
        pixels=pixels,
    )


def warn_of_constant_bands(model: StoredModel, moments: Moments) -> None:
    """Name the bands that can add nothing to a model. A pretreatment may itself fix some, as a continuum's ends."""
    constant = [name for name, std in zip(model.band_names, moments.std, strict=False) if std == 0]
    if constant and not model.pretreatment:
        log.warning("Constant over the pixels used, and so without weight in the model: %s.", ", ".join(constant))


def pca(
    cube: Source | Many | Cubes,
    scale: bool = False,
    *,
    pretreat: Treatments = None,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Pca:
    """Principal components, in one pass over the cube. Flagged, masked and NaN pixels stay out of the fit.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path. A list of them gives one model of all their pixels.
        scale: Give each band a variance of 1 after centring it, as the paper does.
        pretreat: What to do to each spectrum first, such as "unit-length" or "absorbance,derivative".
        bands: The bands to use, by name, wavelength or number from 1.
        region: The rectangle to fit to, as `np.s_[top:bottom, left:right]` or the same as text.
        mask: A (row, column) image, above 0 where a pixel may be used.
        executor: Works on the cubes of a list side by side.
        progress: Told of each tile, or of each cube of a list.
    """
    with cubes_of(cube, executor, progress) as cubes:
        part = ChosenPixels(region, mask)
        start = start_model(cubes, "pca", bands, part, pretreat)
        if len(start.bands) < 2:
            raise InputError(
                f"Principal components need two bands or more, but there is only {start.band_names[0]}. Choose more "
                "bands or, if the file holds more, say how to read it with --variable or --band-axis."
            )
        return pca_of(cubes, start, part, scale)


def pca_of(cubes: Cubes, start: StoredModel, part: ChosenPixels, scale: bool) -> Pca:
    """The components of some cubes, for an input that is settled."""
    found = cubes.map(partial(_gathered, start, part), start.signature)
    first, *others = found.values()
    moments = sum((each.total for each in others), first.total)
    require_variation(
        moments, len(start.bands), "the cubes" if cubes.many else cubes.first(lambda cube, _: cube.source)
    )
    warn_of_constant_bands(start, moments)
    model = fit_pca(start, moments, sum((each.pixels for each in others), first.pixels), scale)
    return replace(model, failed=dict(cubes.failed))


def _gathered(start: StoredModel, part: ChosenPixels, cube: Cube, progress: Progress) -> Gathered:
    selection = part.of(cube, start.bands)
    found = gather(selection, progress=progress, pretreatment=start.pretreatment)
    require_fit(selection, found)
    return found
