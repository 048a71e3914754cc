"""A capture on a real-time simulated rig, against the time that its exposures and moves take."""

import tempfile
import time
from pathlib import Path

from harness import Row, peak_mb

import bandrig
from bandrig.acquire.capture.closing_white import LEAST_FRAMES

FRAMES, EXPOSURE_MS, MOVE_S, SIDE_PX = 16, 50, 0.5, 2048


def rows():
    rig = bandrig.load_rig("stereoscope")
    # The peaks make 50 ms a good exposure in each band, so that no check is cut short.
    bands = [
        band | {"exposure_ms": EXPOSURE_MS, "peak": 0.16 if band["name"] == "680" else 0.06}
        for band in rig.settings["bands"]
    ]
    rig = rig.changed(
        camera={"width": SIDE_PX, "height": SIDE_PX}, wheel={"move_s": MOVE_S}, frames=FRAMES, bands=bands
    )
    limit_s = len(bands) * FRAMES * EXPOSURE_MS / 1000 + (len(bands) - 1) * MOVE_S
    limit_s += len(bands) * LEAST_FRAMES * EXPOSURE_MS / 1000 + (len(bands) - 1) * MOVE_S  # the closing white
    with tempfile.TemporaryDirectory() as name:
        references = bandrig.capture_references(rig, Path(name) / "refs.h5").path
        with bandrig.open_rig(rig.changed(simulation={"realtime": True})) as opened:

            def capture():
                opened.wheel.move(1)
                start = time.perf_counter()
                result = bandrig.capture(opened, Path(name) / "cube.h5", references=references)
                taken_s = time.perf_counter() - start
                assert result.verdict == "pass", result.findings
                result.path.unlink()
                return taken_s

            job = "Capture on a real-time rig, 6 × 16 × 2048², checks and closing white on, file closed"
            yield Row(job, "Exposures and moves", min(capture() for _ in range(3)), limit_s, 1 / 1.05, peak_mb(capture))
