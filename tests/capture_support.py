"""Small simulated rigs for the tests of capture."""

import h5py
import numpy as np

import bandrig
from bandrig.acquire.rig.file import as_yaml

NAMES = ("blue", "green", "red")


def small_rig(flaws=None, noise="sensor", side_px=96, scene="chinaware", **changes):
    """Three narrow bands. Its lamp is flat, so that nothing slow is imported."""
    bands = [
        {"name": name, "slot": slot, "centre_nm": nm, "fwhm_nm": 10, "peak": peak}
        for slot, (name, nm, peak) in enumerate(zip(NAMES, (460, 540, 630), (0.7, 0.8, 0.5), strict=True), 1)
    ]
    rig = bandrig.load_rig(
        "stereoscope",
        camera={"width": side_px, "height": side_px},
        light={"spectrum": None},
        frames=8,
        bands=bands,
        simulation={"noise": noise, "scene": scene, "flaws": flaws or {}},
    )
    return rig.changed(**changes)


def written(rig, folder, name="rig.yaml"):
    """The path of a rig, saved as a file."""
    (folder / name).write_text(as_yaml(rig.settings), encoding="utf-8")
    return folder / name


def plain_scene(folder, reflectance):
    """A featureless grey scene."""
    np.save(folder / "plain.npy", np.full((2, 4, 4), reflectance, np.float32))
    return {"cube": folder / "plain.npy", "wavelength_nm": [300, 1200], "band_axis": "first", "scale": 1}


def captured(rig, output=None, **options):
    """The result, the truth and the bench of one capture."""
    with bandrig.open_rig(rig) as opened:
        return bandrig.capture(opened, output, **options), opened.truth(), opened.bench


def rms(result, truth, margin_px=6):
    """The worst band's RMS error, away from the edges."""
    error = (result.cube.data - truth)[:, margin_px:-margin_px, margin_px:-margin_px]
    return float(np.sqrt(np.mean(error**2, axis=(1, 2))).max())


def raised(result):
    """The result of each (band, check) that warned or failed."""
    checks = {(band.name, check.name): check.result for band in result.bands for check in band.checks}
    return {key: value for key, value in checks.items() if value in ("warn", "fail")}


def check(result, band, name):
    """One check of one band."""
    return next(each for each in result.bands[NAMES.index(band)].checks if each.name == name)


def stored(path, name):
    """A dataset, as stock h5py reads it."""
    with h5py.File(path) as file:
        return file[name][()]


def stop_at(phase, band, done, error):
    """A listener that raises at one frame. Its `fired` says that it did."""

    def listener(event):
        if (event.phase, event.band, event.done) == (phase, band, done):
            listener.fired = True
            raise error

    listener.fired = False
    return listener
