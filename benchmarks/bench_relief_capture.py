"""A stack and a mosaic on a real-time simulated rig, against the time that their exposures and moves take.

The simulator needs longer to draw a 2048² frame than to expose it, and a real camera costs the computer one copy. So
the pictures and their noise are made beforehand. All that the capture does with them is timed, from the call to the
closed file. The operator takes no time, so none of the work can hide behind the change to the white.
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from harness import Row
from scipy.ndimage import gaussian_filter

import bandrig
from bandrig.simulation import camera, stage

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from relief_support import dome, painted

FRAMES, EXPOSURE_MS, SIDE_PX, PIXEL_UM = 16, 50, 2048, 4
WHEEL_S, SPEED_UM_PER_S, SETTLE_S = 0.5, 10_000, 0.05
DEPTH_UM, NOISE_COUNTS = 40, 12
JOBS = {"a stack of 10 planes": {"stack": (0, 270, 30)}, "a mosaic of 3 × 2 tiles": {"area_mm": (21, 14)}}


def large_rig():
    rig = bandrig.load_rig("stereoscope")
    bands = [
        band | {"exposure_ms": EXPOSURE_MS, "peak": 0.16 if band["name"] == "680" else 0.06}
        for band in rig.settings["bands"]
    ]
    drive = {"driver": "simulated", "speed_um_per_s": SPEED_UM_PER_S, "settle_ms": 1000 * SETTLE_S}
    return rig.changed(
        camera={"width": SIDE_PX, "height": SIDE_PX},
        wheel={"move_s": WHEEL_S},
        axes={name: drive | {"travel_um": [-9000, 9000]} for name in ("focus", "x", "y")},
        frames=FRAMES,
        bands=bands,
        setup={"pixel_size_um": PIXEL_UM},
    )


def pictures(curved):
    """By the focus in tens of µm. Each is repeated, in a mosaic further apart than any match is looked for."""
    paint = painted((683, 683) if curved else (1200, 1200), 1)[0]
    ladder_px = np.r_[0, 0.4 * 1.35 ** np.arange(12)]
    blurred = np.array([gaussian_filter(paint, sigma_px, mode="wrap") for sigma_px in ladder_px])
    height_um, found = dome(paint.shape, 30, 240) if curved else np.zeros((1, 1)), {}
    for tens in range(-40, 60) if curved else range(-20, 20):
        rung = np.interp(((10 * tens - height_um) / DEPTH_UM) ** 2, ladder_px**2, np.arange(len(ladder_px)))[None]
        below, above = (np.take_along_axis(blurred, way(rung).astype(int), 0)[0] for way in (np.floor, np.ceil))
        found[tens] = below + (rung[0] % 1).astype(np.float32) * (above - below)
    return found


@contextmanager
def quick_camera(curved, spent_s):
    """Adds each exposure to `spent_s`."""
    by_focus, rng, clean = pictures(curved), np.random.default_rng(0), [None, None, None]
    noise = rng.normal(0, NOISE_COUNTS, 3 * SIDE_PX**2).round().astype(np.int16).view(np.uint16)

    def seen_from(at, scene, height_um, shape):
        whole = by_focus[np.clip(round(at.focus_um / 10), min(by_focus), max(by_focus))] * scene[-1, 0]
        whole = np.roll(whole, [-round(each) for each in at.centre_px], (0, 1))
        return np.pad(whole, (0, SIDE_PX - len(whole)), "wrap")

    def expose(rate, exposure_ms, sensor, *_):
        if clean[0] is not rate or clean[1] != exposure_ms:
            counts = np.empty(rate.shape, np.uint16)
            np.multiply(rate, np.float32(exposure_ms / sensor.electrons_per_count), out=counts, casting="unsafe")
            counts += np.uint16(sensor.dark_counts(exposure_ms))
            clean[:] = rate, exposure_ms, counts
        spent_s.append(exposure_ms / 1000)
        return clean[2] + noise[rng.integers(2 * rate.size) :][: rate.size].reshape(rate.shape)

    with mock.patch.object(stage, "seen_from", seen_from), mock.patch.object(camera, "expose", expose):
        yield


def count_moves(device, seconds, spent_s):
    """Adds what each move takes by the device's own figures, which a busy computer cannot stretch."""
    move = device.move
    device.move = lambda to: (spent_s.append(seconds(abs(to - device.position()))), move(to))


def captured(rig, folder, options, **more):
    """The seconds that it took, and those of its exposures and moves."""
    spent_s = []
    with quick_camera("stack" in options, spent_s):
        references = bandrig.capture_references(rig, folder / "refs.h5").path
        with bandrig.open_rig(rig.changed(simulation={"realtime": True})) as opened:
            count_moves(opened.wheel, lambda slots: WHEEL_S * (slots > 0), spent_s)
            for drive in opened.drives.values():
                count_moves(drive, lambda um: um / SPEED_UM_PER_S + SETTLE_S, spent_s)
            spent_s.clear()
            start_s = time.perf_counter()
            result = bandrig.capture(opened, folder / "cube.h5", references=references, **options, **more)
            taken_s = time.perf_counter() - start_s
    assert result.verdict == "pass", result.findings
    return taken_s, sum(spent_s)


def rows():
    for job, options in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            times_s = captured(large_rig(), Path(folder), options)
        job = f"Capture of {job} on a real-time rig, 6 × {FRAMES} × {SIDE_PX}², survey and closing white, file closed"
        yield Row(job, "Exposures and moves", *times_s, 1 / 1.05)
