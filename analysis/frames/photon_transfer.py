"""A camera's gain, noise and linearity from flats and darks, by the photon transfer method of EMVA 1288.

A stack is (frame, row, column) counts of one exposure. docs/methods.md gives the method.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError

Array = NDArray[np.float64]

ROUNDING_VARIANCE = 1 / 12
LEAST_DARK_VARIANCE = 0.24
"""Under this, in counts², rounding hides the read noise, and only an upper limit can be given."""
FLOORED_SHARE = 0.02
GAIN_RANGE_SHARE = 0.7
LINEARITY_RANGE_SHARES = (0.04, 0.96)
LEAST_LEVELS = 5
OUTLIER_SIGMAS = 8.0
SIGNIFICANT_SIGMAS = 4.0


@dataclass(frozen=True)
class Level:
    """What a stack says of the sound pixels, in counts.

    Attributes:
        variance: Of one pixel from frame to frame, without what the whole frame does together.
        values: How many differences between two frames `variance` rests on.
        floored: The share of values that read zero. `mean` and `variance` are what they would be without that floor.
    """

    exposure_ms: float
    mean: float
    variance: float
    values: int
    floored: float = 0.0


def sound_pixels(flat: NDArray[Any], dark: NDArray[Any], long_dark: NDArray[Any]) -> NDArray[np.bool_]:
    """False for each pixel that is dead in a flat less its dark, or hot in a long dark. All are stacks."""
    signal, long_image = flat.mean(axis=0) - dark.mean(axis=0), long_dark.mean(axis=0)
    # Only the upper side sets the spread, since the lower may be held at zero. Rounding can make it nil, hence the 1.
    middle, upper = np.percentile(long_image, [50, 75])
    limit = OUTLIER_SIGMAS * (upper - middle) / 0.6745 + 1
    return np.asarray((np.abs(long_image - middle) <= limit) & (signal > 0.1 * np.median(signal)))


def measure_level(stack: NDArray[Any], exposure_ms: float, sound: NDArray[np.bool_]) -> Level:
    """The mean and temporal variance of a stack of an even number of frames.

    Fixed patterns cancel in the difference of two frames. Flicker leaves a faint copy of the picture there, which is
    fitted and taken out. The median over the pairs drops one that holds a cosmic ray or a damaged frame.
    """
    pixels = stack.reshape(len(stack), -1).compress(sound.ravel(), axis=1)
    means, variances = [], []
    for first, second in zip(pixels[::2], pixels[1::2], strict=True):
        change, picture = np.subtract(first, second, dtype=np.float64), np.add(first, second, dtype=np.float64)
        means.append(picture.mean() / 2)
        change -= change.mean()
        picture -= 2 * means[-1]
        copied = np.einsum("p,p", change, picture) ** 2 / (np.einsum("p,p", picture, picture) or 1)
        variances.append((np.einsum("p,p", change, change) - copied) / (2 * (change.size - 2)))
    floored = 1 - np.count_nonzero(pixels) / pixels.size
    mean, variance = _without_floor(float(np.mean(means)), float(np.median(variances)), float(floored))
    return Level(exposure_ms, mean, variance, pixels.size // 2, float(floored))


def _without_floor(mean: float, variance: float, floored: float) -> tuple[float, float]:
    """The mean and variance of normal noise, from those of its counts when this share of them is held at zero."""
    if not 0.001 < floored < 0.95 or variance < LEAST_DARK_VARIANCE:
        return mean, variance
    normal, std = NormalDist(), math.sqrt(variance)
    for _ in range(5):
        # A count reads zero up to a half, so the floor itself lies half a count further down.
        z = 0.5 / std - normal.inv_cdf(floored)
        first = z * normal.cdf(z) + normal.pdf(z)
        std = math.sqrt(variance / (z * first + normal.cdf(z) - first**2))
    return mean - std * (first - z), std**2


def _columns(levels: Sequence[Level], *names: str) -> list[Array]:
    return [np.array([getattr(level, name) for level in levels], np.float64) for name in names]


def _variance_error(levels: Sequence[Level]) -> Array:
    """The standard error of each variance. A median of pairs scatters a fifth more than their mean would."""
    variance, values = _columns(levels, "variance", "values")
    return np.asarray(1.2 * np.maximum(variance, ROUNDING_VARIANCE) * np.sqrt(2 / values))


@dataclass(frozen=True)
class Dark:
    """The camera without light.

    Attributes:
        variance: At no exposure, in counts², rounding included.
    """

    offset_counts: float
    counts_per_s: float
    variance: float

    @property
    def resolved(self) -> bool:
        """Whether the noise is large enough to be measured through the rounding."""
        return self.variance >= LEAST_DARK_VARIANCE

    @property
    def read_noise_counts(self) -> float:
        """Without the rounding. It is an upper limit unless `resolved`."""
        return math.sqrt(max(self.variance, LEAST_DARK_VARIANCE) - ROUNDING_VARIANCE)


def fit_dark(darks: Sequence[Level]) -> Dark:
    """Straight lines through the mean and the variance of darks of several exposures."""
    exposure_ms, mean, variance = _columns(darks, "exposure_ms", "mean", "variance")
    weights = 1 / _variance_error(darks)
    slope, offset = np.polyfit(exposure_ms, mean, 1, w=np.sqrt(weights))
    return Dark(float(offset), max(1000 * float(slope), 0.0), float(np.polyfit(exposure_ms, variance, 1, w=weights)[1]))


def fit_gain(flats: Sequence[Level], darks: Sequence[Level], span_counts: float) -> tuple[float, float]:
    """Electrons per count and its standard error, from flats and darks of the same exposures.

    `span_counts` is the mean signal at which the brightest pixels saturate. Shot noise has a variance of one count² for
    each count divided by the gain. Where that ratio clearly changes with the signal, its value at no signal is taken.
    """
    signal, variance = np.subtract(_columns(flats, "mean", "variance"), _columns(darks, "mean", "variance"))
    used = (signal > 0) & (signal <= GAIN_RANGE_SHARE * span_counts)
    if used.sum() < LEAST_LEVELS:
        raise InputError(f"The gain needs {LEAST_LEVELS} exposures between dark and saturation, not {used.sum()}.")
    signal, ratio = signal[used], variance[used] / signal[used]
    weights = signal / np.hypot(_variance_error(flats), _variance_error(darks))[used]
    # Where rounding or the floor at zero hides the dark's noise, the flats must show it themselves.
    hidden = any(dark.variance < LEAST_DARK_VARIANCE or dark.floored > FLOORED_SHARE for dark in darks)
    share, plain = signal / signal.max(), [0, -1] if hidden else [0]
    terms, errors = _fit_powers(share, ratio, weights, [*plain, 1])
    at_top = terms[0] + terms[-1]
    if abs(terms[-1]) <= SIGNIFICANT_SIGMAS * errors[-1]:
        terms, errors = _fit_powers(share, ratio, weights, plain)
        at_top = terms[0]
    if not (terms[0] > 10 * errors[0] and 0.5 < at_top / terms[0] < 2 and at_top * signal.max() > LEAST_DARK_VARIANCE):
        raise InputError("The noise does not grow with the signal as shot noise does, so it gives no gain.")
    return float(1 / terms[0]), float(errors[0] / terms[0] ** 2)


def _fit_powers(x: Array, y: Array, weights: Array, powers: list[int]) -> tuple[Array, Array]:
    """The coefficients of these powers of x, and their standard errors, which a poor fit widens."""
    design = weights[:, None] * x[:, None] ** np.array(powers)
    covariance = np.linalg.inv(design.T @ design)
    terms = covariance @ design.T @ (weights * y)
    misfit = np.sum(np.square(design @ terms - weights * y)) / (x.size - len(powers))
    return terms, np.sqrt(np.diag(covariance) * max(misfit, 1))


@dataclass(frozen=True, eq=False)
class Linearity:
    """How the signal follows the exposure.

    Attributes:
        signal_counts: (level,), above the dark.
        deviation_percent: (level,), from the straight line of least relative error.
        loss: The share of signal that a parabola through the levels loses at full scale. It is 0 unless significant.
        loss_error: The standard error of that share, which a flickering lamp raises.
    """

    signal_counts: Array
    deviation_percent: Array
    loss: float
    loss_error: float

    @property
    def error_percent(self) -> float:
        """Half the range of the deviations."""
        return float(np.ptp(self.deviation_percent)) / 2

    def straightened(self, signal_counts: float, full_scale: float) -> float:
        """What a linear camera would have read."""
        return 2 * signal_counts / (1 + math.sqrt(max(1 - 4 * self.loss * signal_counts / full_scale, 0)))


def fit_linearity(flats: Sequence[Level], darks: Sequence[Level], span_counts: float, full_scale: float) -> Linearity:
    """The response of a camera to flats that differ only in exposure. The arguments are as for `fit_gain`."""
    exposure_ms, mean = _columns(flats, "exposure_ms", "mean")
    signal = mean - _columns(darks, "mean")[0]
    low, high = (share * span_counts for share in LINEARITY_RANGE_SHARES)
    used = (signal >= low) & (signal <= high)
    if used.sum() < LEAST_LEVELS:
        raise InputError(f"Linearity needs {LEAST_LEVELS} exposures between dark and saturation, not {used.sum()}.")
    exposure_ms, signal = exposure_ms[used], signal[used]
    line = np.polyval(np.polyfit(exposure_ms, signal, 1, w=1 / signal), exposure_ms)
    (bend, slope, _), covariance = np.polyfit(exposure_ms, signal, 2, w=1 / signal, cov=True)
    loss, error = (float(each * full_scale / slope**2) for each in (-bend, math.sqrt(covariance[0, 0])))
    significant = abs(loss) > max(SIGNIFICANT_SIGMAS * error, 0.001)
    return Linearity(signal, 100 * (signal / line - 1), loss if significant else 0.0, error)


def flicker_share(frame_means: Sequence[float], signal_counts: float, noise_variance: float) -> float:
    """The lamp's standard deviation about its trend, as a share of its light. It is 0 unless significant.

    `noise_variance` is what the camera's noise alone gives the mean of a frame.
    """
    order = np.arange(len(frame_means))
    variance = float(np.var(frame_means - np.polyval(np.polyfit(order, frame_means, 1), order), ddof=2))
    share = math.sqrt(max(variance - noise_variance, 0)) / signal_counts
    return share if share > 1e-4 and variance > 3 * noise_variance else 0.0
