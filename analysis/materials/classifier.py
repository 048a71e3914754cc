"""A model that names each pixel's class, or says that it is like none: its sums, and its file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.settings import with_checksum
from bandrig.analysis.multivariate.k_means import first_highest, squares
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.stored import MODEL_FILE, StoredBands, StoredModel, read_stored, write_stored
from bandrig.analysis.multivariate.tables import Table

MAX_TRAINED = 60
"""The most classes of one model."""
BLEND = 0.2
"""A pixel is still like its class with this share of another mixed in, as where paint is thin, or this much darker."""

Singles = NDArray[np.float32]

_ARRAYS = ("confusion", "owners", "centres", "weights", "offsets", "reach")


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(StoredModel):
    """Linear discriminants of the pretreated bands, with one centre or several for each class.

    Attributes:
        classes: Each class's name by its label, rising.
        method: In words, the model that cross-validation chose.
        owners: (centre,), rising: the index of each centre's class.
        centres, weights, offsets: (centre, band) twice and (centre,). A pixel's score is weights @ x + offset, which is
            the logarithm of its odds.
        reach: (centre,), how far from it, or from a `BLEND` of it, a pixel may lie.
        brightness: The least and the greatest length of an untreated spectrum, where the pretreatment hides that.
        neighbours: Whether a doubtful pixel follows those round it.
        confusion: (true, predicted) pixel counts on regions that were left out, each pixel judged alone.
        split: The classes that had one region only, so that its parts had to test each other.
    """

    classes: dict[int, str]
    method: str
    owners: NDArray[np.intp]
    centres: Floats
    weights: Floats
    offsets: Floats
    reach: Floats
    brightness: tuple[float, float] | None
    neighbours: bool
    confusion: NDArray[np.int64]
    split: tuple[str, ...] = ()

    @property
    def recall(self) -> Floats:
        """The share of each class's left-out pixels that were given to it."""
        return np.asarray(self.confusion.diagonal() / self.confusion.sum(axis=1))

    @property
    def accuracy(self) -> float:
        """The mean of `recall`, so that a small class counts as much as a large one."""
        return float(self.recall.mean())

    @property
    def skilled(self) -> bool:
        """Whether it gets at least a third of the way from guessing to being always right."""
        chance = 1 / len(self.classes)
        return self.accuracy > chance + (1 - chance) / 3

    @property
    def doubts(self) -> list[str]:
        """What anyone who applies it must be told."""
        if not self.skilled:
            return [
                f"The classifier has no skill: on regions that it never saw it is {self.accuracy:.0%} right, and "
                f"guessing gives {1 / len(self.classes):.0%}. Do not rely on its classes."
            ]
        names, wrong = list(self.classes.values()), self.confusion - np.diag(self.confusion.diagonal())
        return [
            f"Only {self.recall[index]:.0%} of {names[index]!r} is recognised: it is mostly mistaken for "
            f"{names[wrong[index].argmax()]!r}. Label more of both, or join them."
            for index in np.flatnonzero(self.recall < 0.8)
        ]

    @property
    def table(self) -> Table:
        rows = zip(self.classes.values(), self.confusion.sum(axis=1), 100 * self.recall, strict=True)
        return Table(" ".join([self.summary, *self.doubts]), ("Class", "Pixels learnt from", "% right"), list(rows))

    @property
    def summary(self) -> str:
        """Its choices and its cross-validated accuracy, in words."""
        text = (
            f"Pretreatment: {self.pretreatment}. Model: {self.method}, {'with' if self.neighbours else 'without'} "
            f"neighbours. {self.accuracy:.1%} right on what was left out."
        )
        which = "every class" if len(self.split) == len(self.classes) else ", ".join(self.split)
        return text + f" That flatters, since there is only one region of {which}." * bool(self.split)

    @cached_property
    def _origin(self) -> Singles:
        """Sums are taken about this point, so that float32 is enough for them."""
        return np.asarray(self.centres.mean(axis=0), np.float32)[:, None]

    @cached_property
    def _partners(self) -> Floats:
        """What a centre may be blended with: every centre and, for untreated spectra, last the black of shade."""
        return self.centres if self.pretreatment else np.vstack([self.centres, np.zeros(len(self.bands))])

    @cached_property
    def _balls(self) -> Floats:
        """(partner,), squared radii within which a pixel is in reach, and no other class's centre is nearer."""
        own = np.maximum(np.minimum(self.reach**2, self.nearest_other**2 / 4), 1e-20)
        return np.resize(own, len(self._partners))

    @property
    def nearest_other(self) -> Floats:
        """(centre,), the distance to the nearest centre of another class."""
        return np.asarray(
            np.sqrt(np.where(self.owners[:, None] == self.owners, np.inf, self.gaps[: len(self.owners)]).min(axis=1))
        )

    @cached_property
    def _matrix(self) -> Singles:
        """From a pixel's bands, its square and 1, to each centre's score and its squared distance in balls."""
        centres, count = self._partners - self._origin.T, len(self.centres)
        scores = np.column_stack([self.weights, np.zeros(count), self.offsets + self.weights @ self._origin[:, 0]])
        distances = (
            np.column_stack([-2 * centres, np.ones(len(centres)), (centres**2).sum(axis=1)]) / self._balls[:, None]
        )
        return np.vstack([scores - scores.mean(axis=0), distances]).astype(np.float32)

    @cached_property
    def gaps(self) -> Floats:
        """(partner, centre) squared distances."""
        return squares(self._partners - self._origin.T, self.centres - self._origin.T)

    def squares(self, values: NDArray[Any]) -> Singles:
        """(partner, pixel) squared distances of untreated (band, pixel) values."""
        return self._sums(values)[1] * self._balls[:, None].astype(np.float32)

    def _sums(self, values: NDArray[Any]) -> tuple[Singles, Singles]:
        """For untreated (band, pixel) values, each centre's scores, and its squared distances in balls."""
        terms = np.empty((len(values) + 2, values.shape[1]), np.float32)
        terms[:-2] = self.pretreatment(values.astype(np.float32, copy=False)) if self.pretreatment else values
        terms[:-2] -= self._origin
        np.einsum("bp,bp->p", terms[:-2], terms[:-2], out=terms[-2])
        terms[-1] = 1
        found = self._matrix @ terms
        return found[: len(self.centres)], found[len(self.centres) :]

    def judge(self, values: NDArray[Any]) -> tuple[Singles, NDArray[np.bool_]]:
        """For untreated (band, pixel) values, the (class, pixel) scores, and which pixels are like any class."""
        scores, distances = self._sums(values)
        nearest = distances[: len(self.centres)].min(axis=0)
        familiar = nearest <= 1
        if (beyond := np.flatnonzero(nearest > 1)).size:
            own, off = self.off_blends(distances.take(beyond, axis=1) * self._balls[:, None].astype(np.float32))
            familiar[beyond] = off <= self.reach[own]
        if self.brightness is not None:
            length = np.sqrt(np.einsum("bp,bp->p", values, values, dtype=np.float32, casting="unsafe"))
            familiar &= (length >= self.brightness[0]) & (length <= self.brightness[1])
        if len(self.centres) > len(self.classes):
            scores = np.array([scores[self.owners == index].max(axis=0) for index in range(len(self.classes))])
        return scores, familiar

    def off_blends(self, apart: Singles) -> tuple[NDArray[np.intp], Singles]:
        """From `squares`: each pixel's nearest centre, and its distance from any `BLEND` of that."""
        count = len(self.centres)
        least = apart[:count].min(axis=0)
        own = np.minimum(first_highest(apart[:count], least), count - 1).astype(np.intp)
        return own, off_line(least, apart, self.gaps.astype(np.float32).take(own, axis=1), -BLEND, BLEND)[0].min(axis=0)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write it as YAML."""
        content: dict[str, Any] = {"labels": list(self.classes), "names": list(self.classes.values())}
        content |= {"method": self.method, "neighbours": self.neighbours, "split": list(self.split)}
        content |= {"brightness": self.brightness and list(self.brightness), **self.stored_input()}
        content |= {key: getattr(self, key).tolist() for key in _ARRAYS}
        write_stored(path, "classifier", with_checksum(content), force)


def off_line(first: Any, second: Any, gap: Any, low: float, high: float) -> tuple[Any, Any]:
    """From squared distances to two centres and between them: the distance from their blends, and the second's share.

    That share is held between `low` and `high`.
    """
    along = (first - second + gap) / 2
    share = np.clip(along / np.maximum(gap, np.float32(1e-20)), low, high)
    return np.sqrt(np.maximum(first - share * (2 * along - share * gap), 0)), share


class _StoredClassifier(StoredBands):
    labels: Annotated[tuple[Annotated[int, Field(ge=1, le=255)], ...], Field(min_length=2, max_length=MAX_TRAINED)]
    names: tuple[str, ...]
    method: str
    neighbours: bool
    split: tuple[str, ...] = ()
    brightness: tuple[float, float] | None = None
    confusion: tuple[tuple[NonNegativeInt, ...], ...]
    owners: Annotated[tuple[NonNegativeInt, ...], Field(max_length=255)]
    centres: tuple[tuple[float, ...], ...]
    weights: tuple[tuple[float, ...], ...]
    offsets: tuple[float, ...]
    reach: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.require_one_per_band(*self.centres, *self.weights)
        classes = {
            len(self.labels),
            len(self.names),
            len(set(self.names)),
            *map(len, (self.confusion, *self.confusion)),
        }
        centres = {len(each) for each in (self.owners, self.centres, self.weights, self.offsets, self.reach)}
        in_order = list(self.labels) == sorted(set(self.labels)) and list(self.owners) == sorted(self.owners)
        if len(classes) > 1 or len(centres) > 1 or not in_order or set(self.owners) != set(range(len(self.labels))):
            raise ValueError("its lists do not fit each other. Save it again.")
        if not all(map(any, self.confusion)):
            raise ValueError("a class has no pixels in its confusion table. Save it again.")
        return self


def load_classifier(path: PathLike) -> Classifier:
    """Read a classifier's file, or that in a folder that `bandrig classify` wrote."""
    path = Path(path)
    saved = read_stored(path / MODEL_FILE if path.is_dir() else path, "classifier", _StoredClassifier)
    fields = {key: getattr(saved, key) for key in ("method", "brightness", "neighbours", "split")}
    fields |= {key: np.array(getattr(saved, key)) for key in _ARRAYS}
    return Classifier(**saved.input, **fields, classes=dict(zip(saved.labels, saved.names, strict=True)))
