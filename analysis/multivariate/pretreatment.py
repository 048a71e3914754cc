"""Pretreatments: what is done to each pixel's spectrum before a model sees it. Each keeps the number of bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.settings import Strict
from bandrig.analysis.multivariate.neighbours import neighbour_pairs, noise_covariance
from bandrig.analysis.multivariate.selection import Selection
from bandrig.analysis.signature import Signature

StepName = Literal[
    "unit-length", "snv", "absorbance", "kubelka-munk", "smooth", "derivative", "second-derivative", "continuum", "mnf"
]
Treatments = str | Sequence[str] | None
"""Steps in order, as a list or as text: "absorbance,derivative:9". A number is a Savitzky-Golay window, in bands."""

DARKEST = 1e-3
"""Logarithms and quotients take a lower value as this one, since noise carries a black to zero and below."""
MAX_WHITENED_BANDS = 600
"""The whitening matrix of more would not fit in a recipe's file."""

_ORDERS = {"smooth": 0, "derivative": 1, "second-derivative": 2}
_LEAST_BANDS = {"unit-length": 2, "snv": 3, "continuum": 3, **dict.fromkeys(_ORDERS, 3)}
_BRIGHTEST = 2.0


class Treatment(Strict):
    """One step, as it is stored. `whitening` is the lower triangle, row by row, of the symmetric matrix of `mnf`."""

    name: StepName
    window: Annotated[int, Field(ge=3)] | None = None
    whitening: tuple[float, ...] | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.window is None) == (self.name in _ORDERS) or (self.whitening is None) == (self.name == "mnf"):
            raise ValueError("a Savitzky-Golay step needs its window and mnf its whitening; no other step has either.")
        return self

    def __str__(self) -> str:
        return self.name if self.window is None else f"{self.name}:{self.window}"


@dataclass(frozen=True, eq=False)
class Pretreatment:
    """A chain of steps for bands at `positions`. Call it on (band, pixel) values. With no step it is false."""

    steps: tuple[Treatment, ...] = ()
    positions: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "_matrices", [_matrix(step, np.array(self.positions)) for step in self.steps])

    @classmethod
    def of(cls, steps: Sequence[Treatment], signature: Signature, bands: Sequence[int]) -> Self:
        """These steps for some of a cube's bands, which lie at their wavelengths or else at their numbers."""
        nm = [signature.wavelength_nm[band] for band in bands] if signature.wavelength_nm else []
        known = len(set(nm)) == len(bands) and np.isfinite(nm).all()
        return cls(tuple(steps), tuple(nm if known else map(float, bands)))

    @classmethod
    def fit(cls, asked: Treatments, selection: Selection) -> Self:
        """Check a user's steps against a cube, and measure its noise for `mnf`."""
        signature, bands, steps = Signature.of(selection.cube), selection.bands, list[Treatment]()
        for name, window in parse_steps(asked):
            if len(bands) < (least := _LEAST_BANDS.get(name, 1)):
                raise InputError(f"The pretreatment {name} needs {least} bands or more, but {len(bands)} are chosen.")
            whitening = None
            if name in _ORDERS:
                window = window or (7 if len(bands) >= 10 else 3)
            elif name == "kubelka-munk":
                require_reflectance(selection, "Kubelka-Munk's K/S")
            elif name == "mnf":
                whitening = _whitening(selection, cls.of(steps, signature, bands))
            steps.append(Treatment(name=name, window=window, whitening=whitening))
        return cls.of(steps, signature, bands)

    @property
    def names(self) -> tuple[str, ...]:
        """The steps, as they are typed."""
        return tuple(map(str, self.steps))

    @property
    def ignores_brightness(self) -> bool:
        """Whether a step makes a spectrum and a darker copy of it the same."""
        return any(step.name in ("unit-length", "snv", "continuum") for step in self.steps)

    def __bool__(self) -> bool:
        return bool(self.steps)

    def __str__(self) -> str:
        return ", ".join(self.names) or "none"

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        """The treated values, in float64 unless they were float32. A spectrum with no length or shape gives zeros."""
        if not self.steps:
            return values
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            for step, matrix in zip(self.steps, vars(self)["_matrices"], strict=True):
                if matrix is not None:
                    values = matrix.astype(values.dtype, copy=False) @ values
                elif step.name == "unit-length":
                    values = _unit_length(values)
                elif step.name == "snv":
                    values = _unit_length(values - values.mean(axis=0)) * (len(values) - 1) ** 0.5
                elif step.name == "absorbance":
                    values = 0 * values - np.log10(np.maximum(values, DARKEST))
                elif step.name == "kubelka-munk":
                    values = kubelka_munk(values)
                else:
                    values = _without_continuum(values, np.array(self.positions))
        return values


UNTREATED = Pretreatment()


def parse_steps(asked: Treatments) -> list[tuple[StepName, int | None]]:
    """The name and window of each step that a user gave. "none" is no step."""
    steps: list[Any] = []
    for word in asked.split(",") if isinstance(asked, str) else asked or ():
        name, _, window = (part.strip() for part in word.casefold().partition(":"))
        if (name := name.replace("_", "-").replace(" ", "-")) in ("", "none"):
            continue
        if name not in get_args(StepName):
            raise InputError(f"There is no pretreatment {word.strip()!r}. {suggest(name, get_args(StepName))}")
        if window and name not in _ORDERS:
            raise InputError(f"The pretreatment {name} takes no number. Leave out `:{window}`.")
        if window and not (window.isdecimal() and int(window) % 2 and int(window) >= 3):
            raise InputError(f"The window of {name} is an odd number of bands from 3 up, not {window}.")
        steps.append((name, int(window) if window else None))
    return steps


def kubelka_munk(reflectance: NDArray[Any]) -> NDArray[Any]:
    """K/S of an opaque layer, in which pigments mix in proportion."""
    # Zero times infinity is NaN, so a value that is no number does not become one.
    held = np.clip(reflectance, DARKEST, 1) + 0 * reflectance
    return np.asarray((1 - held) ** 2 / (2 * held))


def require_reflectance(selection: Selection, what: str) -> None:
    """Refuse values that are plainly not reflectance from 0 to 1."""
    cube = selection.cube
    remedy = "Apply a white with `bandrig correct` first."
    if cube.quantity in ("counts", "radiance"):
        raise InputError(f"{what} needs reflectance, but {cube.source} holds {cube.quantity}. {remedy}")
    if (values := neighbour_pairs(selection)[0]).size and (usual := np.percentile(values, 90)) > _BRIGHTEST:
        raise InputError(f"{what} needs reflectance from 0 to 1, but {cube.source} reaches {usual:.3g}. {remedy}")


def _unit_length(values: NDArray[Any]) -> NDArray[Any]:
    length = np.sqrt(np.einsum("bp,bp->p", values, values))
    return np.asarray(values * (1 / np.where(length == 0, 1, length)))


def _matrix(step: Treatment, positions: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The (band, band) matrix of a step that is linear."""
    count = len(positions)
    if step.whitening is not None:
        if len(step.whitening) != count * (count + 1) // 2:
            raise InputError(f"The whitening of mnf is not one for {count} bands. Make the model again.")
        lower = np.zeros((count, count))
        lower[np.tril_indices(count)] = step.whitening
        return lower + np.tril(lower, -1).T
    if step.window is None:
        return None
    if step.window > count:
        raise InputError(f"The window of {step} is wider than the {count} bands. Give a smaller one.")
    # Savitzky and Golay's parabola through each window, here at the bands' own places, which may be uneven.
    order, rising, matrix = _ORDERS[step.name], np.argsort(positions), np.zeros((count, count))
    for place, band in enumerate(rising):
        near = rising[min(max(place - step.window // 2, 0), count - step.window) :][: step.window]
        powers = np.vander(positions[near] - positions[band], 3, increasing=True)
        matrix[band, near] = np.linalg.pinv(powers)[order] * max(order, 1)
    return matrix


def _without_continuum(values: NDArray[Any], positions: NDArray[np.float64]) -> NDArray[Any]:
    """Each spectrum over its upper convex hull, which is wrapped from one corner to the next."""
    rising = np.argsort(positions)
    x, y = positions[rising], np.maximum(values[rising], DARKEST)
    out = np.where(np.isfinite(y).all(axis=0), np.ones_like(y), np.nan)
    following = np.where(np.isnan(out[0]), len(x), 0)
    start, slope = np.zeros((2, y.shape[1]))
    for band in range(len(x) - 1):
        corner = np.flatnonzero(following == band)
        slopes = (y[band + 1 :, corner] - y[band, corner]) / (x[band + 1 :, None] - x[band])
        following[corner], slope[corner] = band + 1 + slopes.argmax(axis=0), slopes.max(axis=0)
        start[corner] = y[band, corner] - slope[corner] * x[band]
        out[band] *= y[band] / (start + slope * x[band])
    return np.asarray(out[np.argsort(rising)])


def _whitening(selection: Selection, earlier: Pretreatment) -> tuple[float, ...]:
    """The matrix that gives the noise a variance of 1 in every direction (Green, Berman, Switzer and Craig 1988)."""
    bands, source = len(selection.bands), selection.cube.source
    if bands > MAX_WHITENED_BANDS:
        raise InputError(f"The pretreatment mnf takes up to {MAX_WHITENED_BANDS} bands, not {bands}. Choose fewer.")
    first, second = (earlier(each) for each in neighbour_pairs(selection))
    if first.shape[1] <= bands:
        raise InputError(f"{source} has too few usable pixels side by side to measure the noise of {bands} bands.")
    variance, axes = np.linalg.eigh(noise_covariance(first - second))
    if not variance[-1] > 0:
        raise InputError(f"Neighbouring pixels of {source} are equal, so there is no noise to whiten. Leave out mnf.")
    # A direction without noise is one that an earlier step has removed, or a constant band.
    gains = np.where(variance > 1e-10 * variance[-1], variance, np.inf) ** -0.5
    return tuple(float(f"{value:.8g}") for value in ((axes * gains) @ axes.T)[np.tril_indices(bands)])
