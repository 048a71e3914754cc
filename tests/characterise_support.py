"""Rigs whose true camera is hidden from the code that measures it, and the outside judges of the result."""

import logging
from collections import deque
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
from bench_support import grab, small_rig

from bandrig import open_rig
from bandrig.acquire.engine.shots import Shot
from bandrig.acquire.rig.file import merged

NOISE_KEYS = ("electrons_per_count", "read_noise_e", "offset_counts", "dark_current_e_per_s")
PATTERNS = {"vignetting": 0.5, "gain_pattern": 0.03, "offset_pattern_counts": 5.0, "hot_pixels": 30}
ROUGH = PATTERNS | {"flicker": 0.02}


def true_rig(camera=None, flaws=None, simulation=None, **changes):
    noise = dict(zip(NOISE_KEYS, (2.7, 11, 80, 150), strict=True))
    simulation = {"noise": "sensor", "flaws": flaws or {}, "brightness_e_per_ms": 40_000} | (simulation or {})
    return small_rig(camera={"width": 128, "height": 96} | noise | (camera or {}), simulation=simulation, **changes)


def random_rig(seed, most_flaws):
    rng = np.random.default_rng([seed, len(most_flaws)])
    bits = int(rng.choice([12, 14, 16]))
    gain = rng.uniform(5_000, 40_000) / 2**bits
    values = gain, max(rng.uniform(2, 20), gain), 2**bits * rng.uniform(0.015, 0.04), rng.uniform(5, 500)
    flaws = {key: type(most)(most * rng.uniform(0, 1)) for key, most in most_flaws.items()}
    return true_rig(dict(zip(NOISE_KEYS, values, strict=True)) | {"bit_depth": bits}, flaws, {"seed": seed})


@contextmanager
def hidden(file):
    """The open rig, with no bench, and with a rig file that knows nothing of its noise, flaws or throughput."""
    bands = [merged(band, {"peak": None}) for band in file.settings["bands"]]
    public = file.changed(camera=dict.fromkeys(NOISE_KEYS), simulation=None, bands=bands)
    with open_rig(file) as rig:
        yield replace(rig, file=public, bench=None)


def white_snr(file, exposures_ms):
    """(band, 2): the white's signal above the dark, and that over its noise from frame to frame, flicker included."""
    rows = []
    with open_rig(file) as rig:
        rig.place("white")
        for pose, exposure_ms in zip(rig.file.spec.poses, exposures_ms, strict=True):
            with rig.holding(Shot("white", pose, exposure_ms)):
                count = 2000 if rig.file.spec.simulation.flaws.flicker else 64
                lit = grab(rig, count)
            signal = np.median(lit.mean(axis=0) - grab(rig, 8).mean(axis=0))
            rows.append((signal, signal / np.sqrt(np.median(lit.var(axis=0, ddof=1)))))
    return np.array(rows)


def record_frames(rig):
    """From now on, keep the last eight frames of each series, by (exposure, whether capped)."""
    kept, frames = {}, rig.camera.frames

    def recording(count):
        capped = rig.operator.steps[-1].action == "cap"
        last = deque(maxlen=8)
        if capped or rig.lighting.is_lit:
            kept[rig.camera.state().exposure_ms, capped] = last
        for frame in frames(count):
            last.append(frame)
            yield frame

    rig.camera.frames = recording
    return kept


def by_emva1288(kept, exposures_ms):
    """That package's gain, read noise and dark current, from the pairs of frames at these exposures."""
    from emva1288.process import routines
    from emva1288.process.data import Data1288
    from emva1288.process.results import Results1288

    kept = {key: list(frames) for key, frames in kept.items()}

    def pair(frames):
        # One tall image for each half of the frames, since the standard takes two images a level.
        sums = routines.get_int_imgs([np.vstack(frames[::2]), np.vstack(frames[1::2])])
        return {"sum": sums["sum"].sum(), "pvar": sums["pvar"].sum(), "dmean": sums["dmean"]}

    temporal = {1e6 * ms: {0.0: pair(kept[ms, True]), ms: pair(kept[ms, False])} for ms in exposures_ms}
    middle_ms = exposures_ms[len(exposures_ms) // 2]
    spatial = {photons: routines.get_int_imgs(kept[middle_ms, not photons]) for photons in (0.0, middle_ms)}
    rows, columns = kept[middle_ms, True][0].shape
    data = {"temporal": temporal, "spatial": {1e6 * middle_ms: spatial}, "width": columns, "height": rows}
    pixels = rows * columns * len(kept[middle_ms, True]) // 2
    # The package calls a function that NumPy 2 has dropped.
    with mock.patch.object(np, "asfarray", partial(np.asarray, dtype=float), create=True):
        results = Results1288(Data1288(data, pixels, logging.ERROR).data, loglevel=logging.ERROR)
        return 1 / results.K, results.sigma_d, results.u_I_mean
