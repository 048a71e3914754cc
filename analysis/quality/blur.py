"""How much softer each band is than the sharpest, place by place, and the error that this leaves.

Blur of variance v multiplies the power at the angular frequency k by exp(-v k²). So the ratio of two bands' spectra in
a small cell gives the difference of their blurs, as far as they show the same detail there. It does not depend on
their being exactly aligned.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bandrig.analysis.quality.regions import Regions, by_region

Array = NDArray[np.float64]

CELL_PX = 32
MOST_CELLS = 16
"""Each way."""
LEAST_CELLS = 9
"""Fewer cannot outvote one that its materials mislead."""
FITTED = slice(0, 10)
"""The rings that are fitted. Resampling shapes the rest."""
MOST_LOSS = 2.6
"""The logarithm of a loss of power, past which a lens's disc of confusion is no longer like a Gaussian."""
REACH = 0.09
"""Over this share of the frame, cells speak for each other."""
UNKNOWN_PX4 = 0.25
DOUBT_SIGMAS, TILT_SIGMAS, LOCAL_SIGMAS = 0.1, 2.0, 3.0
LOCAL_PX2 = 0.15
ALIASING_PX2, ENOUGH_CELLS = 0.055, 49
"""Behind a lens that is sharper than the pixels, bands that are equally sharp may seem to differ by this, and by
more in a frame of fewer cells."""
BLUNTED = 1.1
"""Cells are wide, and so understate a blur that changes over the field by about this factor."""
RESAMPLING_PX2 = 0.06
"""Aligning a band may soften it this much where the lens is sharper than the pixels. No refocusing would mend that."""
COARSE, MIDDLE, FINE, FINEST = slice(1, 4), slice(4, 8), slice(8, 12), slice(11, 16)
SOFT_AND_SHARP = 0.12, 0.28
"""The fine rings' power over the middle ones', behind a lens that blurs by 0.7 px and behind a perfect one."""
ALIASED = 5.55
OF_EDGES = 0.2
"""The middle rings' power over the coarse ones', in a picture of plain areas and their edges."""
UNLIKE_PX2 = 0.35
"""Times the share of their detail that two bands do not have in common, this may mislead all cells one way."""

_WINDOW = np.outer(*[np.sin(np.pi * (np.arange(CELL_PX) + 0.5) / CELL_PX) ** 2] * 2).astype(np.float32)
_RADII = np.hypot(np.fft.fftfreq(CELL_PX)[:, None], np.fft.rfftfreq(CELL_PX)) * CELL_PX
_TWICE = np.r_[1, np.full(CELL_PX // 2 - 1, 2), 1]
_RINGS = ((np.minimum(_RADII.round(), 16)[..., None] == np.arange(1, 17)) * _TWICE[:, None]).reshape(-1, 16)
_COUNTS = _RINGS.sum(axis=0)
_K2 = (2 * np.pi * _RADII.ravel() / CELL_PX) ** 2 @ _RINGS / _COUNTS
_TO_POWER = (_RINGS / (CELL_PX**2 * np.square(_WINDOW).sum())).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Blur:
    """One band's blur and detail, in a grid of cells.

    Attributes:
        power: (cell, ring), the mean square of its detail at each frequency, without the noise.
        group: Bands of one group share detail, so that their blurs can be compared.
        variance_px2: (cell,), against the first band of its group.
        doubt_px4: The variance of that figure's level.
    """

    grid: tuple[int, int]
    power: Array
    group: int
    variance_px2: Array
    doubt_px4: float

    def error_of_shift(self, shift_px: float) -> Regions:
        """What it costs to lie so far out of place, in any direction."""
        return np.maximum(by_region((self.power @ _K2).reshape(self.grid)), 0) * shift_px**2 / 2

    @property
    def fineness(self) -> float:
        """How slowly its detail falls off towards the finest that pixels can hold."""
        return float(np.clip(self.power[:, FINE].sum() / max(self.power[:, MIDDLE].sum(), 1e-12), 0, 0.4))

    @property
    def aliasing(self) -> float:
        """From 0 behind a lens that is softer than the pixels, to 1 behind a perfect one."""
        return float(np.interp(self.fineness, SOFT_AND_SHARP, (0, 1)))

    def error_of_resampling(self, fractions_px: Array) -> Regions:
        """What it has cost to move it by these (point, 2) parts of a pixel.

        Detail that is finer than two pixels cannot be moved rightly. The amount is judged from how the detail that is
        left falls off, by a factor that holds to a third on drawn charts, and is up to twice too high on others.
        """
        between = float(np.mean(np.sin(np.pi * fractions_px) ** 2))
        finest = np.maximum(by_region(self.power[:, FINEST].sum(axis=1).reshape(self.grid)), 0)
        # Thin lines fall off more slowly than edges at every scale, which is no sign of a sharper lens.
        of_lines = max(self.power[:, MIDDLE].sum() / max(self.power[:, COARSE].sum(), 1e-12) / OF_EDGES, 1)
        return np.asarray((ALIASED * self.fineness) ** 2 / of_lines * between * finest)

    def error(self, variance_px2: Array | float, sharp: "Blur") -> Regions:
        """What so much of its blur costs. Detail that it has lost altogether is taken to fall off as in `sharp`."""
        exponent = np.reshape(variance_px2, (-1, 1)) * _K2 * np.ones_like(self.power)
        last = np.maximum((exponent <= MOST_LOSS).sum(axis=1, keepdims=True) - 1, 0)
        restored, usual = (
            self.power * np.exp(np.minimum(exponent, MOST_LOSS)),
            np.maximum(sharp.power.sum(axis=0), 1e-30),
        )
        tail = np.take_along_axis(restored, last, axis=1) * np.minimum(usual / usual[last], 1)
        whole = np.where(exponent <= MOST_LOSS, restored, tail)
        return np.maximum(by_region((whole * np.expm1(-exponent / 2) ** 2).sum(axis=1).reshape(self.grid)), 0)


@dataclass(frozen=True, eq=False)
class _Cells:
    """A band's (cell, frequency) spectra, and the (cell, ring) power of their noise."""

    spectra: NDArray[np.complex64]
    noise: Array
    blur: Blur


class BlurTracker:
    """Takes the aligned bands in order. It holds the cells of three at most."""

    def __init__(self) -> None:
        self._earlier: list[_Cells] = []
        self._groups = 0

    def add(
        self,
        values: NDArray[Any],
        unfit: NDArray[Any],
        unfit_bits: int,
        noise: NDArray[Any] | None,
        unit: float = 1.0,
        resampled: bool = False,
        brightest: float = np.inf,
    ) -> Blur | None:
        """Measure the next band, leaving out cells in which `unfit` has any of these bits. None for a tiny frame.

        A glint shows a blur as well as any detail does, but what it has above `brightest` can add no error.
        """
        if min(values.shape) < CELL_PX:
            return None
        parts = _cut(values) / np.float32(unit)
        sound = np.isfinite(parts).all(axis=(1, 2)) & ~(_cut(unfit) & unfit_bits).any(axis=(1, 2))
        variance = None if noise is None else np.square(_cut(noise)[:, ::2, ::2] / unit).mean(axis=(1, 2))
        band = _cells_of(parts, sound, variance, _grid(values.shape), self._groups)
        earlier = self._earlier if len(band.spectra) >= LEAST_CELLS else []
        links = [(each.blur, *_difference(each, band)) for each in earlier]
        links = [(blur, more, doubt) for blur, more, doubt in links if doubt < UNKNOWN_PX4 * (1 + more.mean() ** 2)]
        if links:
            group = min(links, key=lambda link: link[2])[0].group
            links = [(blur, more, blur.doubt_px4 + doubt) for blur, more, doubt in links if blur.group == group]
            doubts = np.array([link[2] for link in links])
            variance = np.average([blur.variance_px2 + more for blur, more, _ in links], axis=0, weights=doubts**-2)
            band = replace(band, blur=replace(band.blur, group=group, variance_px2=variance, doubt_px4=doubts.min()))
        else:
            self._groups += 1
        self._earlier = [*self._earlier[:1], *self._earlier[1:][-1:], band]
        softened_px2 = resampled * RESAMPLING_PX2 * band.blur.aliasing
        power = band.blur.power.copy()
        if (glinting := sound & (parts > brightest).any(axis=(1, 2))).any():
            power[glinting] *= _share_under(parts[glinting], brightest)[:, None]
        # A cell that was left out is taken to have the usual detail.
        power[~sound] = power[sound].sum(axis=0) / max(sound.sum(), 1)
        return replace(band.blur, power=power, doubt_px4=band.blur.doubt_px4 + softened_px2**2)


def excess_blurs(blurs: Sequence[Blur]) -> list[tuple[Array, Blur] | None]:
    """For each band, the (cell,) variance that it has over the sharpest there, and the sharpest band on the whole.

    It is None for a band that shares detail with no other.
    """
    found: dict[Blur, tuple[Array, Blur]] = {}
    for group in {each.group for each in blurs}:
        members = [each for each in blurs if each.group == group]
        variances = np.array([each.variance_px2 for each in members])
        margins = DOUBT_SIGMAS * np.sqrt([[each.doubt_px4] for each in members])
        excess = np.maximum(variances - margins - (variances + margins).min(axis=0), 0)
        sharpest = members[int(np.argmin(excess.mean(axis=1)))]
        excess = _beyond(excess, (sharpest.aliasing * ALIASING_PX2 * max(ENOUGH_CELLS / excess.shape[1], 1)) ** 2)
        found |= {each: (own, sharpest) for each, own in zip(members, excess, strict=True) if len(members) > 1}
    return [found.get(each) for each in blurs]


def _share_under(parts: NDArray[Any], brightest: float) -> Array:
    """(cell,), the share of its curvature, and so of what a blur changes, that lies in pixels no brighter than this."""
    inner = parts[:, 1:-1, 1:-1]
    bends = (
        np.square(np.diff(parts, 2, axis=1)[:, :, 1:-1] + np.diff(parts, 2, axis=2)[:, 1:-1]) * _WINDOW[1:-1, 1:-1] ** 2
    )
    return np.asarray((bends * (inner <= brightest)).sum(axis=(1, 2)) / (bends.sum(axis=(1, 2)) + 1e-30))


def _grid(shape: tuple[int, ...]) -> tuple[int, int]:
    rows, columns = (min(2 * size // CELL_PX - 1, MOST_CELLS) for size in shape)
    return rows, columns


def _cut(image: NDArray[Any]) -> NDArray[Any]:
    """(cell, row, column)."""
    spans = zip(image.shape, _grid(image.shape), strict=True)
    corners = np.ix_(*(np.linspace(0, size - CELL_PX, count).astype(int) for size, count in spans))
    return np.reshape(sliding_window_view(image, _WINDOW.shape)[corners], (-1, *_WINDOW.shape))


def _cells_of(
    parts: NDArray[Any], sound: NDArray[Any], noise_variance: Array | None, grid: tuple[int, int], group: int
) -> _Cells:
    parts = np.where(sound[:, None, None], parts, np.float32(0))
    parts -= (parts * _WINDOW).sum(axis=(1, 2), keepdims=True) / _WINDOW.sum()
    spectra = np.fft.rfft2(parts * _WINDOW).reshape(len(parts), -1).astype(np.complex64)
    power = np.square(np.abs(spectra)) @ _TO_POWER
    # Shake and ripple swell the frames' scatter, but not the noise of their mean, which the finest ring bounds.
    variance = power[:, -1] / _COUNTS[-1] * CELL_PX**2
    if noise_variance is not None:
        variance = np.fmin(variance, noise_variance)
    of_noise, nothing = np.outer(variance, _COUNTS / CELL_PX**2), np.zeros(len(parts))
    return _Cells(spectra, of_noise, Blur(grid, power - of_noise, group, nothing, 0.0))


def _difference(one: _Cells, other: _Cells) -> tuple[Array, float]:
    """(cell,), the variance of the second's blur less the first's, and the variance of that figure's level."""
    shared = ((one.spectra * other.spectra.conj()).real @ _TO_POWER)[:, FITTED]
    first, second = (np.maximum(each.blur.power[:, FITTED], 1e-14) for each in (one, other))
    noisy = (one.noise[:, FITTED] + 1e-10) / first + (other.noise[:, FITTED] + 1e-10) / second
    k2, ratio, clear = _K2[FITTED], np.log(first / second), noisy < 1
    beyond = np.maximum.accumulate(np.abs(ratio - ratio[:, :1]), axis=1) > MOST_LOSS
    clear[:, 3:] &= ~beyond[:, 3:]
    alike = np.clip(shared**2 / (first * second), 1e-3, 1)
    unlike = np.clip(1 / alike - 1 - 2 * noisy / np.sqrt(_COUNTS[FITTED]), 0, None)
    usual = (unlike * clear / (1 + unlike)).sum(axis=1, keepdims=True) / np.maximum(clear.sum(axis=1, keepdims=True), 1)
    weight = clear / (0.004 + 2 * unlike + 2 * usual + 16 * noisy * (1 + noisy) / _COUNTS[FITTED]) + 1e-9
    k2, ratio = (each - np.average(each * np.ones_like(weight), 1, weight, keepdims=True) for each in (k2, ratio))
    stiffness = (weight * k2**2).sum(axis=1)
    slope = (weight * k2 * ratio).sum(axis=1) / stiffness
    misfit = (weight * (ratio - slope[:, None] * k2) ** 2).sum(axis=1) / np.maximum(clear.sum(axis=1) - 2, 1)
    doubt = np.maximum(misfit, 1) / stiffness + 0.03**2
    slope, doubt = np.where(clear.sum(axis=1) > 2, slope, 0), np.where(clear.sum(axis=1) > 2, doubt, 1e6)
    surface, of_scatter = _smoothed(slope, doubt, one.blur.grid)
    return surface, of_scatter + float(UNLIKE_PX2 * np.average(usual[:, 0], weights=1 / doubt)) ** 2


def _smoothed(values: Array, doubts: Array, grid: tuple[int, int]) -> tuple[Array, float]:
    """A robust (cell,) surface through these figures, and the variance of its level.

    It is a plane, as on a slope, and whatever departs from that beyond doubt. Materials of different fineness mislead
    single cells, so a tilt or a departure counts only by as much as it exceeds its doubt.
    """
    places = (np.indices(grid).reshape(2, -1).T + 0.5) / grid - 0.5
    weights, plane = 1 / doubts, np.zeros_like(values)
    design = np.column_stack([np.ones_like(values), places - np.average(places, 0, weights)])
    for _ in range(4):
        inverse = np.linalg.inv((design.T * weights) @ design + np.diag([0, 0.01, 0.01]))
        terms = inverse @ ((design.T * weights) @ values)
        plane = design @ terms
        weights = 1 / (doubts + np.square(values - plane) + np.square(0.2 * plane))
    terms[1:] = BLUNTED * _beyond(terms[1:], TILT_SIGMAS**2 * np.diag(inverse)[1:])
    near, rest = np.exp(-np.square(places[:, None] - places).sum(axis=2) / (2 * REACH**2)) + 1e-6, values - plane
    local = near @ (rest / doubts) / (near @ (1 / doubts))
    for _ in range(2):
        shares = near / (doubts + np.square(rest - local[:, None]))
        local = shares @ rest / shares.sum(axis=1)
    return design @ terms + _beyond(local, LOCAL_SIGMAS**2 / shares.sum(axis=1) + LOCAL_PX2**2), float(inverse[0, 0])


def _beyond(values: Array, doubts: Array | float) -> Array:
    """Zero within their doubt, and nearly whole far beyond it."""
    return np.asarray(values * np.maximum(1 - doubts / np.maximum(np.square(values), 1e-30), 0))
