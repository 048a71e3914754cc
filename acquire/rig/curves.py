"""From the curves that a rig file names to its `Instrument`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.rig.spec import DRIVES, SIMULATED, Band, Curve, LightSection, RigSpec
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.spectra_files import read_spectra
from bandrig.analysis.frames.bayer import SITES
from bandrig.analysis.frames.noise import Noise
from bandrig.analysis.spectral.builtin import lamp
from bandrig.analysis.spectral.optics import GLOW_PER_NM, MATERIAL_SHARE, Optics
from bandrig.analysis.spectral.spectra import Spectra, gaussian
from bandrig.simulation.instrument import BY_HAND, Instrument, LampKey

Values = NDArray[np.float64]

DEFAULT_FWHM_NM = 10.0
EDGE_NM = 4.0
"""An ideal short- or longpass falls from 90% to 10% over about four times this."""

ULTRAVIOLET_LED = Curve(centre_nm=365, fwhm_nm=10)

_SILICON_NM = np.arange(350.0, 1051.0, 5.0)
SILICON = Spectra(
    _SILICON_NM, 0.72 / (1 + np.exp((385 - _SILICON_NM) / 22)) / (1 + np.exp((_SILICON_NM - 790) / 75)), ("silicon",)
)
"""A made-up quantum efficiency in the manner of a monochrome sensor, for rigs that give none."""
_DYES = [gaussian(_SILICON_NM, 455, 105), gaussian(_SILICON_NM, 535, 115), 1 / (1 + np.exp((585 - _SILICON_NM) / 9))]
COLOUR_SILICON = Spectra(
    _SILICON_NM,
    SILICON.values * np.maximum(0.03 + 0.82 * np.array(_DYES), 0.85 / (1 + np.exp((790 - _SILICON_NM) / 18))),
    SITES,
)
"""The same behind made-up dyes. Like real ones, they leak a little, and all pass the infrared."""


@contextmanager
def blamed(source: object, key: str) -> Iterator[None]:
    """Put the rig file and its key in front of an error about something that the key names."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {key}: {error}") from error


def measured(curve: Curve, folder: Path, role: Literal["filter", "lamp", "sensor"] = "filter") -> Spectra:
    """The one measured curve that `curve.file` names."""
    assert curve.file is not None
    path = folder / curve.file
    if role == "lamp" and not path.is_file() and not Path(curve.file).suffix[1:2].isalpha():
        return lamp(curve.file)
    spectra = read_spectra(path, unit=curve.unit or (None if role == "filter" else "relative"))
    if len(spectra) > 1:
        raise InputError(f"{path} holds {len(spectra)} curves. Pick one, as in {curve.file}#{spectra.names[0]}.")
    return spectra


@dataclass
class _Sampler:
    """Puts curves on the grid, and remembers how far each was measured."""

    source: str
    folder: Path
    grid_nm: Values
    ranges_nm: dict[Curve, tuple[float, float]] = field(default_factory=dict)

    def __call__(self, curve: Curve, key: str, role: Literal["filter", "lamp"] = "filter") -> Values:
        if curve.file is None:
            values = _ideal(curve, self.grid_nm)
        else:
            with blamed(self.source, key):
                spectra = measured(curve, self.folder, role)
            self.ranges_nm[curve] = spectra.range_nm
            # The end values hold, since a filter that is open at its last point does leak beyond it.
            values = np.maximum(np.interp(self.grid_nm, spectra.wavelength_nm, spectra.values[0]), 0)
        if not values.any():
            raise InputError(f"{self.source}: {key} is zero over the sensor's whole range. Check its wavelengths.")
        return curve.peak * (values / values.sum() if role == "lamp" else values)


def _ideal(curve: Curve, grid_nm: Values) -> Values:
    if curve.centre_nm and curve.fwhm_nm:
        return gaussian(grid_nm, curve.centre_nm, curve.fwhm_nm)
    rise = np.tanh((grid_nm - curve.longpass_nm) / (2 * EDGE_NM)) if curve.longpass_nm else 1
    fall = np.tanh((curve.shortpass_nm - grid_nm) / (2 * EDGE_NM)) if curve.shortpass_nm else 1
    return np.asarray((1 + rise) * (1 + fall) / 4)


def own_curve(band: Band) -> Curve | None:
    """The curve that a band gives for itself."""
    if band.transmittance:
        return band.transmittance.model_copy(update={"peak": band.transmittance.peak * band.peak})
    if centre_nm := band.centre_nm or band.tune_nm:
        return Curve(centre_nm=centre_nm, fwhm_nm=band.fwhm_nm or DEFAULT_FWHM_NM, peak=band.peak)
    return None


def _sensors(spec: RigSpec, folder: Path, source: str) -> Spectra:
    """The sensor's curve, or those of a colour sensor's three sites."""
    camera = spec.camera
    if not camera.colour:
        found = _sensor(camera.sensitivity, folder, source, "camera.sensitivity") if camera.sensitivity else SILICON
    elif camera.sensitivities:
        sites = [_sensor(camera.sensitivities[site], folder, source, f"camera.sensitivities.{site}") for site in SITES]
        grid_nm = np.unique(np.concatenate([each.wavelength_nm for each in sites]))
        found = Spectra(grid_nm, np.array([np.interp(grid_nm, each.wavelength_nm, each.values[0]) for each in sites]))
    else:
        found = COLOUR_SILICON
    if found is SILICON or found is COLOUR_SILICON:
        found = _reaching(found, spec)
    peak = camera.sensitivity.peak if camera.sensitivity else 1.0
    gains = [[camera.site_gains.get(site, 1.0)] for site in SITES] if camera.colour else 1.0
    # Only the shape of a curve in percent or in amperes a watt matters: exposures are metered.
    return replace(found, values=found.values * gains / max(found.values.max() / peak, 1))


def _reaching(generic: Spectra, spec: RigSpec) -> Spectra:
    """A made-up curve, carried on to any band near or past its ends. The camera may well see there."""
    curves = [curve for band in spec.bands if (curve := own_curve(band)) and curve.centre_nm]
    ends_nm = [(each.centre_nm or 0) + side * 3 * (each.fwhm_nm or 0) for each in curves for side in (-1, 1)]
    centres_nm = [each.centre_nm or 0 for each in curves]
    if all(_SILICON_NM[0] + 20 <= each <= _SILICON_NM[-1] - 20 for each in centres_nm):
        return generic
    grid_nm = np.unique([max(min(ends_nm), 150), *_SILICON_NM, max(ends_nm)])
    return Spectra(grid_nm, np.array([np.interp(grid_nm, _SILICON_NM, each) for each in generic.values]), generic.names)


def _sensor(curve: Curve, folder: Path, source: str, key: str) -> Spectra:
    if curve.file is None:
        return Spectra(_SILICON_NM, curve.peak * _ideal(curve, _SILICON_NM))
    with blamed(source, key):
        sensor = measured(curve, folder, "sensor")
        top = sensor.values.max()
        if top <= 0 or np.ptp(sensor.wavelength_nm) < 2 or sensor.range_nm[1] > 20_000:
            raise InputError(f"{sensor.source} is no sensor's curve: it must span some nanometres and rise above zero.")
    return replace(sensor, values=curve.peak * np.maximum(sensor.values, 0))


def _noise(spec: RigSpec) -> Noise:
    camera, of_driver = spec.camera, spec.camera.model_extra or {}
    bit_depth = int(of_driver.get("bit_depth") or Noise.bit_depth)
    step = 2.0 ** (Noise.bit_depth - bit_depth)
    scaled = {"electrons_per_count": Noise.electrons_per_count * step, "offset_counts": Noise.offset_counts / step}
    given = camera.model_dump(include={*scaled, "read_noise_e", "dark_current_e_per_s"}, exclude_none=True)
    noise = Noise(spec.simulation.noise, bit_depth, **scaled | given)
    gain = 10 ** (float(of_driver.get("gain_db") or 0) / 20)
    return replace(noise, electrons_per_count=noise.electrons_per_count / gain)


def build_instrument(spec: RigSpec, folder: Path, source: str) -> tuple[Instrument, list[str]]:
    """The rig's curves on one grid, and a sentence for each curve that ends where that matters."""
    sensor = _sensors(spec, folder, source)
    narrowest_nm = min(band.fwhm_nm or DEFAULT_FWHM_NM for band in spec.bands)
    step_nm = 1.0 if narrowest_nm >= 2 else 0.1
    grid_nm = np.arange(np.ceil(sensor.range_nm[0] / step_nm), np.floor(sensor.range_nm[1] / step_nm) + 1) * step_nm
    sample = _Sampler(source, folder, grid_nm)

    emitters: dict[LampKey, Curve] = {}
    lamps: dict[LampKey, Values] = {}
    for name, light in (spec.all_lights or {"light": LightSection(driver="none")}).items():
        section = name if name == "light" else f"lights.{name}"
        for channel, curve in [(None, _spectrum(name, light, spec)), *light.channels.items()]:
            key = f"{section}.spectrum" if channel is None else f"{section}.channels.{channel}"
            emitters[name, channel], lamps[name, channel] = curve, sample(curve, key, "lamp")
    common = np.ones_like(grid_nm)
    for number, curve in enumerate(spec.common_filters, 1):
        common = common * sample(curve, f"common_filters[{number}]")

    filters = np.ones((len(spec.bands), grid_nm.size))
    for index, band in enumerate(spec.bands):
        own, key = own_curve(band), f"bands[{index + 1}]{'.transmittance' if band.transmittance else ''}"
        if own and (band.position or band.at or not band.channel or band.kind == "luminescence"):
            filters[index] = sample(own, key)
        elif own and (led := (band.light, band.channel)) not in lamps:  # with no wheel, the band's curve is its LED's
            emitters[led], lamps[led] = own, sample(own, key, "lamp")

    lit = [(band.light, band.channel if (band.light, band.channel) in lamps else None) for band in spec.bands]
    powers = np.array(
        [lamps[key] * (band.level_percent or 100) / 100 for key, band in zip(lit, spec.bands, strict=True)]
    )
    # What a band of luminescence sees is not its lamp, but a glow of 1.
    glowing = [band.kind == "luminescence" for band in spec.bands]
    powers[glowing] = powers[glowing].sum(axis=1, keepdims=True) * GLOW_PER_NM * step_nm
    # `Optics` has one sensor for all bands, so a site's dye counts as one more filter over the best of the three.
    curves = np.array([np.interp(grid_nm, sensor.wavelength_nm, each) for each in sensor.values])
    dyes = dict(zip(SITES, curves / np.maximum(curves.max(axis=0), 1e-30), strict=True)) if spec.camera.colour else {}
    sites = tuple(site for band in spec.bands for site in band.sites)
    optics = Optics(
        grid_nm,
        powers,
        common,
        filters * [dyes[site] for site in sites] if dyes else filters,
        curves.max(axis=0),
        spec.camera.sensitivity_kind,
        tuple(band.name for band in spec.bands),
        _noise(spec),
        spec.simulation.brightness_e_per_ms,
        spec.frames,
    )
    for number, (band, signal) in enumerate(zip(spec.bands, optics.response.sum(axis=1), strict=True), 1):
        if signal < 1e-9 * optics.brightness_e_per_ms:
            raise InputError(
                f"{source}: bands[{number}] ({band.name}) passes no light that the lamp gives and the sensor sees "
                f"({grid_nm[0]:g}-{grid_nm[-1]:g} nm). Check its curve, `common_filters` and `camera.sensitivity`."
            )
    in_band = [
        [emitters[key], *spec.common_filters, own_curve(band)] for key, band in zip(lit, spec.bands, strict=True)
    ]
    notes = [
        note
        for curve, range_nm in sample.ranges_nm.items()
        if (note := beyond_range(optics, range_nm, str(curve.file), [curve in curves for curves in in_band]))
    ]
    if dyes and not spec.camera.sensitivities and spec.camera.driver != SIMULATED:
        notes.append("The bands' wavelengths rest on generic curves. Give the camera's own as `camera.sensitivities`.")
    wheels = tuple({name: at for name, at in pose.axes.items() if name not in DRIVES} for pose in spec.poses)
    beams, tunable = tuple((band.light, band.channel) for band in spec.bands), any(b.tune_nm for b in spec.bands)
    if len(spec.prompts) > 1:
        wheels = tuple(
            own | {BY_HAND: spec.prompts.index(band.prompt)} for own, band in zip(wheels, spec.bands, strict=True)
        )
    looks = tuple(
        band.kind if band.plain or band.kind != "reflectance" else "raking" if band.raking else "polarised"
        for band in spec.bands
    )
    return Instrument(optics, wheels, beams, lamps, filters, tunable, spec.filters_in, looks, dyes, sites), notes


def _spectrum(name: str, light: LightSection, spec: RigSpec) -> Curve:
    """A light that excites luminescence, and whose spectrum is not given, is taken to be the usual ultraviolet LED."""
    excites = any(band.kind == "luminescence" and (band.light, band.channel) == (name, None) for band in spec.bands)
    return ULTRAVIOLET_LED if excites and "spectrum" not in light.model_fields_set else light.spectrum


def beyond_range(
    optics: Optics, range_nm: tuple[float, float], what: str, used: list[bool] | bool = True
) -> str | None:
    """A sentence that names the bands with much of their signal outside a curve's range, if there are any."""
    shares = optics.share_outside(*range_nm) * used
    named = [
        f"{name} ({share:.0%})" for name, share in zip(optics.names, shares, strict=True) if share > MATERIAL_SHARE
    ]
    if not named:
        return None
    return (
        f"{what} covers only {range_nm[0]:g}-{range_nm[1]:g} nm. Its end values stand in for the rest, which carries "
        f"part of the signal of: {', '.join(named)}."
    )
