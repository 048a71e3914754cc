"""Capture on Micro-Manager's demo camera, beside pymmcore-plus. The times are what each adds to the exposures."""

import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from harness import race
from pymmcore_plus import CMMCorePlus, configure_logging
from useq import MDAEvent

from bandrig.acquire.capture.run import capture
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.engine.shots import Shot
from bandrig.acquire.rig.file import load_rig

BANDS, FRAMES, EXPOSURE_MS = 6, 16, 10.0
EXPOSURES_S = BANDS * FRAMES * EXPOSURE_MS / 1000
PEER = "pymmcore-plus sequenced run and `np.mean`, nothing saved"


def peer_run(properties):
    """One hardware sequence a band, averaged as each band ends."""
    core = CMMCorePlus()
    core.loadSystemConfiguration("MMConfig_demo.cfg")
    core.setAutoShutter(False)
    for name, value in properties.items():
        core.setProperty("Camera", name, value)
    core.mda.engine.use_hardware_sequencing = True
    events = [
        MDAEvent(exposure=EXPOSURE_MS, properties=[("Emission", "State", band)])
        for band in range(BANDS)
        for _ in range(FRAMES)
    ]
    frames, means = [], []

    def keep(frame):
        frames.append(frame)
        if len(frames) == FRAMES:
            means.append(np.mean(frames, axis=0, dtype=np.float32))
            frames.clear()

    core.mda.events.frameReady.connect(keep)

    def run():
        # Now and then the peer delivers too few frames. Repeating that run makes it too slow to be the one that counts.
        for _ in range(3):
            frames.clear()
            means.clear()
            core.mda.run(events)
            if len(means) == BANDS:
                return
        raise RuntimeError("pymmcore-plus lost frames three times running.")

    return run


def overhead(row):
    return replace(row, ours_s=row.ours_s - EXPOSURES_S, peer_s=row.peer_s - EXPOSURES_S)


def rows_at(side, goal):
    properties = {"OnCameraCCDXSize": side, "OnCameraCCDYSize": side, "BitDepth": 12, "FastImage": 1}
    bands = [{"name": str(slot), "slot": slot, "exposure_ms": EXPOSURE_MS} for slot in range(1, BANDS + 1)]
    camera = {"properties": {"Mode": None} | properties}
    file = load_rig("examples/micromanager-demo", camera=camera, light=None, frames=FRAMES, bands=bands)
    peer, numbers = peer_run(properties), count()
    with open_rig(file) as rig, tempfile.TemporaryDirectory() as folder:

        def averages():
            with rig.running():
                taken = [rig.take(Shot("object", pose, EXPOSURE_MS, FRAMES)) for pose in file.spec.poses]
            return [each.average for each in taken]

        def whole_capture():
            capture(rig, Path(folder) / f"{next(numbers)}.h5", references="none")

        rig.camera.set_exposure_ms(EXPOSURE_MS)
        job = f"Micro-Manager demo camera, 6 × 16 × {side}², time over the exposures"
        undisturbed = race(f"{job}: mean, variance and clip flags", PEER, averages, peer, goal, repeats=5)
        yield overhead(undisturbed)
        # The peer's time is that from before we wrote anything, since flushing our files would slow it.
        saved = race(f"{job}: the whole capture, judged and saved", PEER, whole_capture, lambda: None, goal, repeats=5)
        yield overhead(replace(saved, peer_s=undisturbed.peer_s, peer_mb=undisturbed.peer_mb))


def rows():
    configure_logging(stderr_level="ERROR", file=None)
    yield from rows_at(512, goal=1)
    yield from rows_at(2048, goal=2)
