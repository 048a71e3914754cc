"""What was measured of a rig, and the simulated rig that behaves like it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.acquire.capture.recipes import band_recipes
from bandrig.acquire.rig.colour import entries_by_band
from bandrig.acquire.rig.curves import own_curve
from bandrig.acquire.rig.file import RigFile, merged
from bandrig.acquire.rig.spec import SIMULATED
from bandrig.acquire.rig.writer import relocated, save_rig, with_driver
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.frames.bayer import SITES
from bandrig.analysis.frames.nonuniformity import Nonuniformity
from bandrig.analysis.frames.photon_transfer import Dark, Level, Linearity
from bandrig.drivers.interfaces import CameraState

LEAST_ROOM_LIGHT = 0.001


@dataclass(frozen=True)
class BandThroughput:
    """A band's white tile, as means over the frame.

    Attributes:
        signal_counts: From the lamp, at `exposure_ms`.
        snr: Of one pixel in one such frame, without flicker.
        room_light_share: Of the lamp's signal. None where the lamp cannot be switched without the operator.
    """

    name: str
    exposure_ms: float
    signal_counts: float
    electrons_per_ms: float
    snr: float
    room_light_share: float | None


@dataclass(frozen=True, eq=False)
class Characterisation:
    """A rig as measured. Counts are the converter's own, even where frames hold them left-aligned.

    Attributes:
        camera: The settings for which the figures hold.
        electrons_per_count_error: One standard error.
        full_scale: The largest count that the camera states.
        saturation_counts: Where it really saturates. None if no band was bright enough to show that.
        flicker: The lamp's standard deviation from frame to frame, as a share.
    """

    rig: RigFile
    camera: CameraState
    devices: dict[str, dict[str, str]]
    simulated: tuple[str, ...]
    electrons_per_count: float
    electrons_per_count_error: float
    dark: Dark
    full_scale: int
    saturation_counts: int | None
    linearity: Linearity
    flicker: float
    nonuniformity: Nonuniformity
    hot_pixels: int
    bands: tuple[BandThroughput, ...]
    flats: tuple[Level, ...]
    darks: tuple[Level, ...]
    warnings: tuple[str, ...] = ()

    @property
    def read_noise_e(self) -> float:
        """An upper limit unless `dark.resolved`."""
        return self.dark.read_noise_counts * self.electrons_per_count

    @property
    def offset_counts(self) -> float:
        """The dark level at no exposure."""
        return max(self.dark.offset_counts, 0.0)

    @property
    def dark_current_e_per_s(self) -> float:
        """From the rise of the dark level, so it reads low on a camera that compensates for that."""
        return self.dark.counts_per_s * self.electrons_per_count

    @property
    def capacity_e(self) -> float | None:
        """The electrons that saturate a pixel."""
        if self.saturation_counts is None:
            return None
        signal = self.linearity.straightened(self.saturation_counts - self.offset_counts, self.full_scale)
        return signal * self.electrons_per_count

    @property
    def flaws(self) -> dict[str, float]:
        """By their keys in a rig file's `simulation.flaws`."""
        room_light = max(band.room_light_share or 0 for band in self.bands)
        return {
            "vignetting": self.nonuniformity.vignetting,
            "gain_pattern": self.nonuniformity.gain_pattern,
            "offset_pattern_counts": self.nonuniformity.offset_pattern_counts,
            "hot_pixels": self.hot_pixels,
            "nonlinearity": self.linearity.loss,
            "flicker": self.flicker,
            "room_light": room_light if room_light > LEAST_ROOM_LIGHT else 0.0,
        }


def _rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.4g}")


def twin_settings(measured: Characterisation, folder: Path) -> dict[str, Any]:
    """The keys of a rig file in `folder` that simulates the measured rig. Its curves are still the rig file's own."""
    file, state = measured.rig, measured.camera
    settings = with_driver(file, relocated(file, folder), SIMULATED)

    def kept(section: str, *keys: str) -> dict[str, Any]:
        return {key: value for key, value in (settings.get(section) or {}).items() if key in keys}

    assert state.exposure_range_ms is not None
    figures = ("electrons_per_count", "read_noise_e", "offset_counts", "dark_current_e_per_s")
    settings["camera"] = {
        "driver": SIMULATED,
        "width": state.columns * (2 if state.bayer else 1),
        "height": state.rows * (2 if state.bayer else 1),
        "bayer": state.bayer,
        "bit_depth": state.bit_depth,
        "min_exposure_ms": state.exposure_range_ms[0] or None,
        "max_exposure_ms": state.exposure_range_ms[1],
        **{key: _rounded(getattr(measured, key)) for key in figures},
        **kept("camera", "sensitivity", "sensitivities", "sensitivity_kind"),
    }
    if not file.spec.all_lights:
        settings["light"] = {"driver": SIMULATED}
    early = measured.saturation_counts is not None and measured.saturation_counts < measured.full_scale
    metering = {"saturation_counts": measured.saturation_counts if early else None}
    settings["metering"] = merged(settings.get("metering") or {}, metering) or None
    brightness_e_per_ms = _match_throughput(measured, settings)
    settings["simulation"] = {
        **kept("simulation", "scene", "seed"),
        "noise": "sensor",
        "brightness_e_per_ms": _rounded(brightness_e_per_ms),
        "flaws": {key: _rounded(value) for key, value in measured.flaws.items() if value},
    }
    settings["camera"] = merged({}, settings["camera"])
    return merged({"name": ""}, settings | {"name": f"{file.name} twin"})


def _match_throughput(measured: Characterisation, settings: dict[str, Any]) -> float:
    """Dim each band of the `settings` to what was measured. Returns the brightness that leaves the best undimmed."""
    file, optics = measured.rig, measured.rig.optics
    modelled = optics.response.sum(axis=1) * file.white_reflectances * measured.nonuniformity.mean_share
    ratios = np.array([band.electrons_per_ms for band in measured.bands]) / modelled
    # A colour camera's sites share a filter, so what differs between them is put down to their own curves.
    shots, entries = band_recipes(file.spec), list(entries_by_band(settings["bands"], file.spec))
    of_shots = np.array([np.exp(np.log(ratios[list(shot.bands)]).mean()) for shot in shots])
    of_bands = np.repeat(of_shots, [len(shot.bands) for shot in shots])
    if file.spec.camera.colour:
        sites = np.array([band.sites[0] for band in file.spec.bands])
        gains = {site: float((ratios / of_bands)[sites == site].mean()) if site in sites else 1.0 for site in SITES}
        settings["camera"]["site_gains"] = {
            site: _rounded(gain * file.spec.camera.site_gains.get(site, 1)) for site, gain in gains.items()
        }
    settings["bands"], positions = entries, [file.spec.bands[shot.bands[0]].position for shot in shots]
    for keys, band, share in zip(entries, file.spec.bands, (of_bands / of_shots.max()).tolist(), strict=True):
        if own_curve(band) and band.position and positions.count(band.position) == 1:
            keys["peak"] = _rounded(band.peak * share)
        else:
            # It has no filter curve, or shares its filter with other bands.
            keys["level_percent"] = _rounded((band.level_percent or 100) * share)
    return float(optics.brightness_e_per_ms * of_shots.max())


def save_twin(measured: Characterisation, path: PathLike, force: bool = False) -> None:
    """Write the simulated twin as a rig file."""
    state = measured.camera
    gain = "" if state.gain_db is None else f", at a gain of {state.gain_db:g} dB"
    comment = [f"The simulated twin of {measured.rig.source}, as `bandrig characterise` measured it{gain}."]
    comment += ["Noise, flaws and each band's throughput are measured. The shapes of the curves are not."]
    save_rig(twin_settings(measured, Path(path).parent), path, "\n".join([*comment, *measured.warnings]), force)
