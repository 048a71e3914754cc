"""Each pixel as a mixture of a few endmembers: linear, or in Kubelka-Munk space for paint."""

import logging
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, get_args, overload

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.materials.abundances import MAX_ENDMEMBERS, Simplex
from bandrig.analysis.materials.endmembers import find_endmembers, sample_size
from bandrig.analysis.materials.library import Known, through_bands
from bandrig.analysis.multivariate.collection import Collection, Cubes, Many, Source, cubes_of
from bandrig.analysis.multivariate.gathering import PixelSample, sample_of
from bandrig.analysis.multivariate.lineage import warn_of_model
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.neighbours import band_noise
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.prediction import NOTABLE_SHARE
from bandrig.analysis.multivariate.projection import Derived, merged_flags
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, Region, Selection, split_rows
from bandrig.analysis.multivariate.start import start_model
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance

log = logging.getLogger(__name__)

Mixing = Literal["linear", "kubelka-munk"]

MISFIT_SHARE = 0.05
"""The mixture does not apply where its residual is above this share of the endmembers' level, beyond noise."""


@dataclass(frozen=True, eq=False, repr=False)
class MixtureModel(StoredModel):
    """Endmembers, and how they mix.

    Attributes:
        names: Of the endmembers.
        spectra: (endmember, band), in the cube's own units.
        sum_to_one: Whether the amounts must.
    """

    names: tuple[str, ...]
    spectra: Floats
    sum_to_one: bool

    @property
    def mixing(self) -> Mixing:
        """The space in which amounts add up."""
        return "kubelka-munk" if self.pretreatment else "linear"

    @cached_property
    def simplex(self) -> Simplex:
        """The mixtures, in that space."""
        return Simplex(self.pretreatment(self.spectra.T).T, self.sum_to_one)

    @property
    def table(self) -> Table:
        sums = "sum to one" if self.sum_to_one else "have any sum"
        rows = list(zip(self.names, self.spectra.mean(axis=1), strict=True))
        return Table(f"{self.mixing.title()} mixtures, whose amounts {sums}.", ("Endmember", "Mean value"), rows)

    def layer(self, cube: Cube) -> Derived:
        """Each endmember's amount, then the RMS residual in the cube's units, computed only where they are sliced."""
        self.signature.require_match(cube, "the mixture")
        simplex = self.simplex

        def formula(run: Floats) -> Floats:
            values, images = run[:-1], np.empty((len(self.names) + 1, run.shape[1]))
            images[:-1] = simplex.amounts(self.pretreatment(values))
            left = simplex.spectra.T @ images[:-1]
            if self.pretreatment:
                left = 1 / (1 + left + np.sqrt(left * (left + 2)))
            left -= values
            images[-1] = np.sqrt(np.einsum("bp,bp->p", left, left) / len(left))
            return images

        return Derived(cube, self.bands, formula, (*self.names, "residual"))

    def limit(self, selection: Selection) -> float:
        """The residual above which a pixel of this cube is no mixture of these endmembers."""
        noise, level = (np.sqrt(np.mean(each**2)) for each in (band_noise(selection), self.spectra))
        return float(np.hypot(3 * noise, MISFIT_SHARE * level))


@dataclass(frozen=True, eq=False, repr=False)
class Amounts(Tabled):
    """How much of each endmember there is, over the pixels that are not flagged.

    Attributes:
        mean, area_mm2: Each one's mean amount, and the area that its amounts add up to.
        residual: The RMS residual.
        pixels, flagged: The pixels behind these figures, and those left out.
        outside, limit: How many of those pixels have a residual above the limit.
    """

    names: tuple[str, ...]
    mean: Floats
    area_mm2: Floats | None
    residual: float
    pixels: int
    flagged: int
    outside: int
    limit: float

    @classmethod
    def of(cls, model: MixtureModel, selection: Selection, images: Sliceable, progress: Progress = silent) -> "Amounts":
        """From the images of `model.layer`. A notable share of pixels that the model does not explain is logged."""
        cube, limit, count = selection.cube, model.limit(selection), len(model.names)
        flags, sums, squares = merged_flags(cube, model.bands, 1), np.zeros(count), 0.0
        pixels = flagged = outside = 0
        for box in split_rows(selection.box, count + 1):
            values = np.asarray(images[:, box[0], box[1]])
            usable = np.isfinite(values[-1]) & (True if selection.mask is None else np.asarray(selection.mask[box]) > 0)
            spoilt = usable & (False if flags is None else flags[0, box[0], box[1]] > 0)
            usable ^= spoilt
            values = values.reshape(count + 1, -1) if usable.all() else values[:, usable]
            sums += values[:-1].sum(axis=1)
            squares += float(np.square(values[-1]).sum())
            pixels, flagged = pixels + values.shape[1], flagged + int(np.count_nonzero(spoilt))
            outside += int(np.count_nonzero(values[-1] > limit))
            progress("Adding up", box[0].stop - selection.box[0].start, selection.box[0].stop - selection.box[0].start)
        if not pixels:
            raise InputError(f"Every pixel of {cube.source} is masked, flagged or NaN, so there is nothing to unmix.")
        area_mm2 = sums * (cube.pixel_size_um / 1000) ** 2 if cube.pixel_size_um else None
        found = cls(model.names, sums / pixels, area_mm2, (squares / pixels) ** 0.5, pixels, flagged, outside, limit)
        if doubt := found.doubt(cube.source):
            log.warning("%s", doubt)
        return found

    def doubt(self, source: str) -> str:
        """The sentence on the pixels that are no such mixture, if they are many."""
        return (
            f"{self.outside / self.pixels:.0%} of {source} is no mixture of these endmembers: its residual is above "
            f"{self.limit:.3g}. An endmember may be missing."
        ) * (self.outside > NOTABLE_SHARE * self.pixels)

    @property
    def table(self) -> Table:
        areas = [None] * len(self.names) if self.area_mm2 is None else self.area_mm2.tolist()
        caption = f"RMS residual {self.residual:.3g}. {self.outside:,} pixels are no such mixture."
        caption += f" {self.flagged:,} are flagged, and left out of these figures." * bool(self.flagged)
        rows = list(zip(self.names, self.mean.tolist(), areas, strict=True))
        return Table(caption, ("Endmember", "Mean amount", "Area, mm²"), rows)


@dataclass(frozen=True, eq=False, repr=False)
class Unmixing(Tabled):
    """(endmember, row, column) `abundance` and the (row, column) `residual` of every pixel, and their `amounts`."""

    model: MixtureModel
    abundance: NDArray[np.float32]
    residual: NDArray[np.float32]
    amounts: Amounts

    @property
    def outside(self) -> NDArray[np.bool_]:
        """(row, column), true where the pixel is no mixture of the endmembers."""
        return self.residual > self.amounts.limit

    @property
    def table(self) -> Table:
        return self.amounts.table


@overload
def unmix(cube: Many, endmembers: Known | None = None, **options: Any) -> Collection[Unmixing]: ...
@overload
def unmix(cube: Source, endmembers: Known | None = None, **options: Any) -> Unmixing: ...
def unmix(  # type: ignore[misc]
    cube: Source | Many,
    endmembers: Known | None = None,
    *,
    count: int | None = None,
    mixing: Mixing = "linear",
    sum_to_one: bool = True,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Unmixing | Collection[Unmixing]:
    """The amounts of some endmembers in each pixel, none of them negative, and what they leave unexplained.

    The result is in memory. For one that is not, slice or save `result.model.layer(cube)`.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path. A list of them shares one set of endmembers.
        endmembers: `Spectra`, their file, or an (endmember, band) array in the cube's bands.
        count: In place of endmembers, how many to find among the pixels.
        mixing: "linear" for materials that lie side by side, or "kubelka-munk" for pigments mixed in opaque paint.
        sum_to_one: Whether the amounts must. If not, their sum takes up shading.
        bands: The bands to use. By default all those that the endmembers cover.
        region: The rectangle in which endmembers are sought and amounts are added up. Every pixel is unmixed.
        mask: Likewise a (row, column) image, above 0 where pixels count.
        executor: Works on the cubes of a list side by side.
        progress: Told of each tile, or of each cube of a list.
    """
    expected = endmembers.shape[-1] if isinstance(endmembers, np.ndarray) else None
    with cubes_of(cube, executor, progress, expected) as cubes:
        part = ChosenPixels(region, mask)
        model = mixture_model(cubes, part, endmembers, count, mixing, sum_to_one, bands)
        return cubes.collected(cubes.map(partial(unmixed, model, part), model.signature))


def mixture_model(
    cubes: Cubes,
    part: ChosenPixels,
    endmembers: Known | None,
    count: int | None,
    mixing: Mixing,
    sum_to_one: bool,
    bands: Bands,
    reading: Mapping[str, Any] | None = None,
) -> MixtureModel:
    """The model of `unmix`. `reading` holds keywords of `read_spectra`."""
    if (endmembers is None) == (count is None):
        raise InputError("Give either the endmembers' spectra (--endmembers) or how many to find (--count).")
    if mixing not in get_args(Mixing):
        raise InputError(f"There is no mixing {mixing!r}. {suggest(mixing, get_args(Mixing))}")
    start = start_model(cubes, "unmix", bands, part, None if mixing == "linear" else mixing)
    if endmembers is not None:
        seen = cubes.first(lambda cube, _: through_bands(endmembers, cube, bands, **reading or {}), start.signature)
        start, names, spectra = replace(start, bands=seen.bands, provenance=Provenance()), seen.names, seen.values
        _require_count(len(names), 1 + sum_to_one, len(start.bands), sum_to_one)
    else:
        _require_count(count := count or 0, 2, len(start.bands), sum_to_one)
        samples = cubes.map(partial(_sample, start.bands, part), start.signature)
        spectra = find_endmembers(PixelSample.merged(list(samples.values())).values, count, start.pretreatment)
        names = tuple(f"endmember {number}" for number in range(1, count + 1))
    model = MixtureModel(**start.input, names=names, spectra=spectra, sum_to_one=sum_to_one)
    if not model.simplex.independent:
        raise InputError(
            "In these bands one of the endmembers is a mixture of the others, or a copy, so their amounts cannot be "
            "told apart. Leave one out."
        )
    return model


def _require_count(count: int, least: int, bands: int, sum_to_one: bool) -> None:
    if not least <= count <= (most := min(bands + sum_to_one, MAX_ENDMEMBERS)):
        raise InputError(
            f"{bands} bands can tell the amounts of {least} to {most} endmembers apart, not of {count}. Choose those "
            "that are in one part of the object, and give that part with --region or --mask."
        )


def _sample(bands: tuple[int, ...], part: ChosenPixels, cube: Cube, progress: Progress) -> PixelSample:
    return sample_of(part.of(cube, bands), sample_size(len(bands)), progress)


def unmixed(model: MixtureModel, part: ChosenPixels, cube: Cube, progress: Progress) -> Unmixing:
    """`unmix` for one open cube."""
    warn_of_model(cube, model.provenance)
    selection, images = part.of(cube, model.bands), model.layer(cube).compute(None, progress, "Unmixing")
    return Unmixing(model, images[:-1], images[-1], Amounts.of(model, selection, images))
