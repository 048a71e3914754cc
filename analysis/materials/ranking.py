"""A library's spectra in the order of their likeness to one spectrum, and what would tell the closest apart."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.materials.library import SeenSpectra, bandpass
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.wording import listed

Metric = Literal["level", "angle"]

GAIN = 1.25
"""By `level`, a spectrum may be this much brighter or darker than the library's, as with shading or gloss."""
ACCURACY = 0.005
"""What a cube's reflectance errs by however many pixels are averaged, as a share of white."""
TOLD_APART = 9.0
"""A candidate is ruled out once its χ² is this much above the best one's, which is three standard deviations."""
LIMITS: dict[Metric, float] = {"level": 0.04, "angle": 0.1}
"""The misfit, beyond noise, at which a spectrum is like none of the library: RMS reflectance, or radians."""


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Tabled):
    """The candidates for one spectrum, the best first.

    Attributes:
        name: Of the spot or class.
        candidates, misfit: Their names, and their RMS differences or their angles in radians.
        matched: Whether the best is near enough to be named at all.
        rivals: Those after the best that these bands and this noise cannot tell from it.
        further_nm: The centre of the band that would rule out most of them, or None where none would.
        ruled_out: The rivals that it would.
        spectrum, fitted: The (band,) values, and the (candidate, band) values of the first few, scaled to them.
    """

    name: str
    candidates: tuple[str, ...]
    misfit: Floats
    matched: bool
    rivals: tuple[str, ...]
    further_nm: float | None
    ruled_out: tuple[str, ...]
    spectrum: Floats
    fitted: Floats

    @property
    def best(self) -> str | None:
        """The name of the best candidate, or None where the spectrum is like none of them."""
        return self.candidates[0] if self.matched else None

    @property
    def advice(self) -> str:
        """What is left open, in words."""
        if not self.matched:
            return f"{self.name} is like none of the library. The nearest is {self.candidates[0]}."
        if not self.rivals:
            return ""
        text = f"{self.name}: these bands and this noise cannot tell {self.candidates[0]} from {listed(self.rivals)}."
        if self.further_nm is None:
            return f"{text} No further band within the library's range would."
        which = "" if self.ruled_out == self.rivals else f", for {listed(self.ruled_out)}"
        return f"{text} A band at {self.further_nm:g} nm would{which}."

    @property
    def table(self) -> Table:
        rivals = [0 < place <= len(self.rivals) for place in range(len(self.candidates))]
        rows = list(zip(self.candidates, self.misfit.tolist(), rivals, strict=True))
        return Table(self.advice, ("Candidate", "Misfit", "As likely as the best"), rows)


@dataclass(frozen=True, eq=False)
class Matcher:
    """A library as one cube sees it.

    Attributes:
        noise: (band,), one pixel's standard deviation.
        limit: As in `LIMITS`.
        further_nm, further: The centres of the bands that could be added, and the (sample, band) values in those.
    """

    library: SeenSpectra
    metric: Metric
    noise: Floats
    limit: float
    further_nm: Floats
    further: Floats

    @classmethod
    def of(cls, library: SeenSpectra, cube: Cube, metric: Metric, noise: Floats, limit: float | None) -> "Matcher":
        """Further bands are as wide as the cube's, and lie where the library has values and the sensor responds."""
        centres_nm, further = np.empty(0), np.empty((len(library.names), 0))
        if (spectra := library.spectra) is not None:
            width_nm = 10.0 if cube.fwhm_nm is None else max(float(np.nanmedian(cube.fwhm_nm)), 1)
            low, high = spectra.range_nm
            centres_nm = 10 * np.arange(np.ceil((low + width_nm / 2) / 10), (high - width_nm / 2) // 10 + 1)
            if (optics := cube.optics) is not None:
                sensed = np.interp(centres_nm, optics.wavelength_nm, optics.sensor, 0, 0)
                centres_nm = centres_nm[sensed > 0.05 * optics.sensor.max()]
            weights = [bandpass(spectra.wavelength_nm, centre, width_nm) for centre in centres_nm.tolist()]
            further = spectra.values @ np.reshape(weights, (-1, len(spectra.wavelength_nm))).T
        return cls(library, metric, noise, LIMITS[metric] if limit is None else limit, centres_nm, further)

    def weights(self, pixels: int) -> Floats:
        """(band,), with a mean square of 1. A noisy band counts less, except in an angle, which is the usual one."""
        if self.metric == "angle":
            return np.ones(len(self.noise))
        inverse = 1 / np.hypot(self.noise / np.sqrt(pixels), ACCURACY)
        return np.asarray(inverse / np.sqrt(np.mean(inverse**2)))

    def gains(self, products: NDArray[Any], squares: NDArray[Any]) -> NDArray[Any]:
        """The factor that brings each candidate nearest to a spectrum, from their product and its own square."""
        gains = products / np.maximum(squares, 1e-30)
        return np.asarray(gains.clip(1 / GAIN, GAIN) if self.metric == "level" else np.maximum(gains, 0))

    def misfit(self, left: NDArray[Any], square: NDArray[Any]) -> NDArray[Any]:
        """From the sum of squares that a candidate leaves, and the spectrum's own."""
        if self.metric == "level":
            return np.asarray(np.sqrt(np.maximum(left, 0) / len(self.noise)))
        return np.asarray(np.arcsin(np.sqrt(np.clip(left / square, 0, 1))))

    def within(self, left: NDArray[Any], square: NDArray[Any], pixels: int) -> NDArray[np.bool_]:
        """Whether that is a match, once what noise can explain is set aside."""
        noise = 3 * float(np.sum((self.noise * self.weights(pixels)) ** 2)) / pixels
        return np.asarray((self.misfit(left - noise, square) <= self.limit) & (square > 0))

    def rank(self, name: str, spectrum: Floats, pixels: int) -> Ranking:
        """For the mean spectrum of so many pixels."""
        weights, names = self.weights(pixels), self.library.names
        own, known = spectrum * weights, self.library.values * weights
        gains = self.gains(known @ own, (known**2).sum(axis=1))
        left = ((own - gains[:, None] * known) ** 2).sum(axis=1)
        order, square = np.argsort(left, kind="stable"), np.array(max(own @ own, 1e-30))
        best = order[0]
        accuracy = ACCURACY if self.metric == "level" else 2 * ACCURACY * np.sqrt(np.mean(spectrum**2))
        noise = float(np.mean((self.noise**2 / pixels + accuracy**2) * weights**2))
        # A library's sample is never quite the object's paint. What the best one leaves shows by how much.
        variance = max(noise, left[best] / (len(own) - 1), 1e-30)
        rivals = order[1:][(left[order[1:]] - left[best]) / variance < TOLD_APART]
        added = (gains[rivals, None] * self.further[rivals] - gains[best] * self.further[best]) ** 2 / variance
        further_nm, ruled_out = None, rivals[:0]
        if (enough := added >= TOLD_APART).any():
            band = np.lexsort((np.where(enough, added, np.inf).min(axis=0), enough.sum(axis=0)))[-1]
            further_nm, ruled_out = float(self.further_nm[band]), rivals[enough[:, band]]
        return Ranking(
            name,
            tuple(names[index] for index in order.tolist()),
            self.misfit(left[order], square),
            bool(self.within(left[best], square, pixels)),
            tuple(names[index] for index in rivals),
            further_nm,
            tuple(names[index] for index in ruled_out),
            spectrum,
            gains[order[:3], None] * self.library.values[order[:3]],
        )
