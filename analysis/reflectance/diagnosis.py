"""What a chart shows of the rig and of its own reference, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.reflectance.band_fit import (
    BLACK,
    DARK,
    LEAK,
    LEAST_PATCHES_FOR_CURVES,
    OBLIQUE,
    BandFit,
    BandFitter,
)
from bandrig.analysis.reflectance.departures import moved_weights, tilt_deg
from bandrig.analysis.reflectance.scene import MOST_FLARE, Flare, Obliquity, off_axis
from bandrig.analysis.spectral.builtin import PLANCK_NM_K
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.wording import listed

Geometry = Literal["auto", "45/0", "sphere"]

SIGMAS = 4.0
"""Many things are looked for on every chart, so each must stand this far above its error."""
USUAL_GLOSS = 0.04
NOTABLE_SHIFT_NM = 1.5
NOTABLE_BLACK = 0.005
NOTABLE_GAIN = 0.03
NOTABLE_LEAK = 0.02
NOTABLE_SCATTER = 0.04
OTHER_FILTER_NM = 20.0
_LEAST_FLARE = 0.002
_LEAST_OBLIQUE_SHARE = 0.001
_SHIFT_FLOOR_NM = 0.15
_PROBE_MIRED = 30.0
_MOST_NAMED = 8


@dataclass(frozen=True)
class ChartDiagnosis:
    """What departs from the rig file or from the reference. Each is taken out of the spectra.

    Attributes:
        lamp_mired: By how much the lamp is redder than its curve, or 0.
        lamp_k: The temperature that this gives, and that of the curve, where the curve is a radiator's.
        tilt_deg: The tilt that would move all filters to the blue as far as they are moved, or 0.
        shifts_nm: By band, how far it lies from its curve, besides those two.
        swapped: By band, the other band whose filter it has.
        misplaced_nm: By band, where it lies if that is far from its own wavelength and from every other band's.
        leaks: By band, the share of its signal that comes from all over the spectrum.
        scatter: By band, the share of a white by which the patches miss any fit, where that is large.
        gloss: The reflectance that was taken off the reference.
        geometry: That of the reference, as given.
        flare: The mean share of a scene's light that falls on every pixel, or 0.
        flare_from: "chart" or "trap".
        field_angle_deg: The angle of the light from the frame's corners at the filters, or 0.
        black: What a perfect black reads besides gloss and flare, as a reflectance, or 0.
        gain: What a perfect white reads, in a cube of reflectance, where that is not about 1.
    """

    lamp_mired: float = 0.0
    lamp_k: tuple[float, float] | None = None
    tilt_deg: float = 0.0
    shifts_nm: dict[str, float] = field(default_factory=dict)
    swapped: dict[str, str] = field(default_factory=dict)
    misplaced_nm: dict[str, float] = field(default_factory=dict)
    leaks: dict[str, float] = field(default_factory=dict)
    scatter: dict[str, float] = field(default_factory=dict)
    gloss: float = 0.0
    geometry: Geometry = "auto"
    flare: float = 0.0
    flare_from: str = ""
    field_angle_deg: float = 0.0
    black: float = 0.0
    gain: float | None = None

    def with_corrections(self, flare: Flare | None, trapped: bool, obliquity: Obliquity | None) -> "ChartDiagnosis":
        """With the sizes of these."""
        found = replace(self, field_angle_deg=tilt_deg(obliquity.share)) if obliquity else self
        if flare is None:
            return found
        return replace(found, flare=float(flare.share.mean()), flare_from="trap" if trapped else "chart")

    def warnings(self) -> list[str]:
        """What the user should put right, or confirm."""
        found = []
        if self.swapped:
            found.append(
                f"Filters have changed places: {_listed(self.swapped, '{} has the filter of {!r}')}. The calibration "
                "allows for it, but these cubes' bands are wrongly named. Correct the slots in the rig file."
            )
        if self.misplaced_nm:
            named = _listed(self.misplaced_nm, "{} reads like {:.0f} nm")
            found.append(
                f"The patches show other filters than those named: {named}. The calibration allows for it. Check for "
                "a wrong filter, or for one that leaks."
            )
        if self.leaks:
            found.append(
                f"Light from other wavelengths gets through: {_listed(self.leaks, '{1:.0%} of the signal in {0}')}. "
                "The calibration allows for it. A blocking filter would do better."
            )
        if self.scatter:
            found.append(
                f"No curve explains the patches: they scatter by {_listed(self.scatter, '{1:.0%} in {0}')}. Check that "
                "the cube is linear, that the chart shows no sheen, and that the reference is this chart's."
            )
        if self.gloss and self.geometry == "auto":
            found.append(
                f"The reference seems to include {self.gloss:.1%} of gloss that the rig does not see, as one measured "
                "with a sphere does. It was taken off, so spectra are as at 45/0. Give --geometry sphere to confirm "
                "that, or --geometry 45/0 to keep the reference as it is."
            )
        if self.black:
            causes = "stray light or sheen" if self.black > 0 else "a dark that was too bright"
            causes += ", or gloss in the reference" * (self.black < 0 and self.geometry == "45/0")
            found.append(
                f"A perfect black would read {self.black:+.1%}, which points to {causes}. It is taken out of every "
                "cube as a fixed level." + " Measure the flare with --trap." * (self.black > 0 and not self.flare)
            )
        return found

    def notes(self) -> list[str]:
        """What was found and corrected, and needs nothing more."""
        found = []
        if self.lamp_k:
            now, listed = (round(each, -1) for each in self.lamp_k)
            found.append(
                f"The lamp is {'cooler' if now < listed else 'hotter'} than its curve: about {now:.0f} K, and not "
                f"{listed:.0f} K. In the rig file that is `spectrum: {now:.0f}K`."
            )
        elif self.lamp_mired:
            way = "redder" if self.lamp_mired > 0 else "bluer"
            found.append(f"The lamp or the sensor is {way} than its curve, by about {abs(self.lamp_mired):.0f} mired.")
        if self.tilt_deg:
            found.append(f"All filters lie to the blue of their curves, as if tilted by about {self.tilt_deg:.0f}°.")
        if self.shifts_nm:
            found.append(f"Bands lie off their curves: {_listed(self.shifts_nm, '{} by {:+.1f} nm')}.")
        if self.field_angle_deg:
            found.append(
                f"Light from the frame's corners meets the filters at {self.field_angle_deg:.0f}°, which moves them to "
                "the blue. Each pixel is corrected for its place."
            )
        if self.gloss and self.geometry == "sphere":
            found.append(f"{self.gloss:.1%} of gloss was taken off the reference, so spectra are as at 45/0.")
        if self.gloss and not self.flare:
            found.append(
                "Gloss in the reference hides any flare, which is then taken for a little less gloss. Give --trap to "
                "tell them apart."
            )
        if self.flare:
            found.append(
                f"Flare spreads {self.flare:.1%} of a scene's light over the picture, going by the {self.flare_from}. "
                "It is taken out of each cube in proportion to that cube's own mean."
            )
        if self.gain:
            found.append(
                f"A perfect white would read {self.gain:.2f}. The white tile is not as the rig file states, or the "
                "chart stood at another height. Every cube is scaled to match the chart."
            )
        return found


def _listed(by_band: dict[str, Any], form: str) -> str:
    return listed([form.format(repr(name), each) for name, each in by_band.items()], _MOST_NAMED)


def _pooled(values: NDArray[Any], errors: NDArray[Any], pattern: Any = 1.0) -> tuple[float, float]:
    """The multiple of a pattern that fits these values best, and its standard error."""
    weight = float(np.square(pattern / errors).sum()) + 1e-30
    return float((values * pattern / errors**2).sum() / weight), weight**-0.5


def black_level(fit: BandFit) -> float:
    """The reflectance that a perfect black would read in all bands, or 0 where the chart cannot tell it from that."""
    both = [BLACK, DARK]
    errors = np.sqrt(fit.covariance[:, both][:, :, both].sum(axis=(1, 2)))
    level = float(np.median(fit.values[:, both].sum(axis=1)))
    # The same few dark patches set it in every band, so the bands' errors are far from independent.
    return level if abs(level) > SIGMAS * np.median(errors) / len(errors) ** 0.25 else 0.0


def gloss_in(reference: NDArray[np.float64], black: float | None, geometry: Geometry) -> float:
    """The gloss in (patch, wavelength) spectra. `black` is None where the cube's own zero is not known."""
    most = float(np.percentile(reference.min(axis=0), 25)) + NOTABLE_BLACK
    if geometry == "sphere":
        return max(min(USUAL_GLOSS if black is None else -black, most), 0.0)
    return -black if geometry == "auto" and black and NOTABLE_BLACK <= -black <= most else 0.0


def flare_on_chart(fit: BandFit, scene: NDArray[np.float64], frame: NDArray[np.int64]) -> Flare | None:
    """The flare that would make the chart's black, if a lens could make so much."""
    share = fit.model.black / np.maximum(scene, np.finfo(np.float32).tiny)
    plausible = black_level(fit) > 0 and _LEAST_FLARE <= np.median(share) <= MOST_FLARE
    return Flare(share.clip(0, 2 * MOST_FLARE), scene, frame) if plausible else None


def oblique_share(fitter: BandFitter, terms: int, frame: NDArray[Any]) -> float:
    """How far the bands move to the blue in the frame's corners, or 0 where the chart does not show that they do."""
    if fitter.positions is None or len(fitter.readings) < 2 * LEAST_PATCHES_FOR_CURVES:
        return 0.0
    fit = fitter.fit(terms=terms, off_axis=off_axis(fitter.positions, frame))
    share, error = _pooled(fit.values[:, OBLIQUE], fit.error(OBLIQUE), -fitter.starts @ fitter.curves.wavelength_nm)
    return share if share > max(SIGMAS * error, _LEAST_OBLIQUE_SHARE) else 0.0


def diagnose(
    fitter: BandFitter, fit: BandFit, names: Sequence[str], optics: Optics | None, reflectance: bool
) -> ChartDiagnosis:
    """What is left to say of the bands once gloss and flare are out. `reflectance` is whether the cube holds that."""
    if len(fitter.readings) < LEAST_PATCHES_FOR_CURVES:
        return ChartDiagnosis()

    def by_band(values: NDArray[Any], chosen: NDArray[np.bool_]) -> dict[str, Any]:
        return {names[band]: values[band].item() for band in np.flatnonzero(chosen).tolist()}

    grid, listed_nm = fitter.curves.wavelength_nm, fitter.curves.near[:, 0] @ fitter.curves.wavelength_nm
    start_nm = fitter.starts @ grid
    levers = (fit.modes[:, :LEAK] * (grid - start_nm[:, None])[:, None]).sum(axis=2)
    centre_nm = start_nm + (levers * fit.values[:, :LEAK]).sum(axis=1)
    error_nm = np.sqrt(np.einsum("bi,bij,bj->b", levers, fit.covariance[:, :LEAK, :LEAK], levers) + _SHIFT_FLOOR_NM**2)
    apart_nm = np.abs(centre_nm[:, None] - listed_nm)
    far = fitter.replaced & (apart_nm.diagonal() > OTHER_FILTER_NM)
    owner = apart_nm.argmin(axis=1)
    swapped = far & far[owner] & (owner != np.arange(len(names))) & (apart_nm.min(axis=1) < OTHER_FILTER_NM)
    leaking = fitter.curves.known & (fit.values[:, LEAK] > np.maximum(NOTABLE_LEAK, SIGMAS * fit.error(LEAK)))
    black, gain = black_level(fit), float(np.median(fit.model.gain))
    found = ChartDiagnosis(
        swapped=by_band(np.array(names)[owner], swapped),
        misplaced_nm=by_band(centre_nm, far & ~swapped),
        leaks=by_band(fit.values[:, LEAK], leaking & ~far),
        scatter=by_band(fit.scatter, fit.scatter > NOTABLE_SCATTER),
        black=black if reflectance and abs(black) >= NOTABLE_BLACK else 0.0,
        gain=gain if reflectance and abs(gain - 1) >= NOTABLE_GAIN else None,
    )
    if len(found.scatter) > len(names) / 2:
        # Whatever makes the patches scatter so would also pass for each of the lesser faults.
        return ChartDiagnosis(swapped=found.swapped, misplaced_nm=found.misplaced_nm, scatter=found.scatter)
    if not fitter.curves.placed:
        return found
    shift_nm, error_nm = centre_nm - listed_nm, np.where(far, np.inf, error_nm)
    if optics is None:
        # A stated wavelength is a filter's middle, and not that of the whole response.
        return replace(found, shifts_nm=by_band(shift_nm, np.abs(shift_nm) > np.maximum(10, SIGMAS * error_nm)))

    per_mired = (moved_weights(optics, grid, mired=_PROBE_MIRED) @ grid - listed_nm) / _PROBE_MIRED
    per_share = (moved_weights(optics, grid, share=0.004) @ grid - listed_nm) / 0.004
    (mired, lamp_left), (share, tilt_left) = (
        _common_cause(shift_nm, error_nm, each) for each in (per_mired, per_share)
    )
    if share > 0 and tilt_left < lamp_left:
        found, shift_nm = replace(found, tilt_deg=tilt_deg(share)), shift_nm - share * per_share
    elif mired:
        listed_k = _temperature_k(optics)
        lamp_k = (1e6 / (1e6 / listed_k + mired), listed_k) if listed_k and mired > -0.5e6 / listed_k else None
        found, shift_nm = replace(found, lamp_mired=mired, lamp_k=lamp_k), shift_nm - mired * per_mired
    shifted = np.abs(shift_nm) > np.maximum(NOTABLE_SHIFT_NM, SIGMAS * error_nm)
    return replace(found, shifts_nm=by_band(shift_nm, shifted))


def _common_cause(shift_nm: NDArray[Any], error_nm: NDArray[Any], pattern: NDArray[Any]) -> tuple[float, float]:
    """The size of one cause of all the shifts, and the χ² that it leaves: 0 and infinity unless it explains most."""
    size, error = _pooled(shift_nm, error_nm, pattern)
    before, after = (float(np.square((shift_nm - each * pattern) / error_nm).sum()) for each in (0, size))
    matters = abs(size) > SIGMAS * error and np.abs(size * pattern).max() > NOTABLE_SHIFT_NM / 2
    enough = np.isfinite(error_nm).sum() >= 3 and after < before / 3
    return (size, after) if matters and enough else (0.0, np.inf)


def _temperature_k(optics: Optics) -> float | None:
    """That of the rig's lamp if it is a radiator, whose logarithm Wien's law makes a line in the wavenumber."""
    visible = (optics.wavelength_nm >= 400) & (optics.wavelength_nm <= 700)
    grid, power = optics.wavelength_nm[visible], optics.lamp[0, visible]
    if grid.size < 3 or power.min() <= 0:
        return None
    line = np.log(power * grid**5)
    slope, start = np.polyfit(1 / grid, line, 1)
    straight = np.abs(line - slope / grid - start).max() < 0.02
    return float(-PLANCK_NM_K / slope) if straight and 1500 * slope > -PLANCK_NM_K > 4500 * slope else None
