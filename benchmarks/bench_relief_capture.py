"""A stack and a mosaic on a real-time simulated rig, against the time that their exposures and moves take.

Rendering a defocused 2048² picture takes longer than its exposure, so the pictures are worked out beforehand.
"""

import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from harness import Row

import bandrig
from bandrig.simulation import stage
from bandrig.simulation.bench import HANDLING_S

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from relief_support import defocused, dome, painted

FRAMES, EXPOSURE_MS, SIDE_PX, PIXEL_UM = 16, 50, 2048, 4
JOBS = {"a stack of 12 planes": {"stack": (0, 330, 30)}, "a mosaic of 3 × 3 tiles": {"area_mm": (20, 20)}}


@cache
def paint(curved):
    """It is repeated over the field. For a mosaic, that must be further apart than any match is looked for."""
    return painted((683, 683) if curved else (1500, 1500), 1)[0]


@cache
def picture(focus_um, curved):
    blur_px = (focus_um - (dome(paint(curved).shape, 30, 300) if curved else 0)) / 40
    return defocused(paint(curved), blur_px).astype(np.float32)


def large_rig():
    rig = bandrig.load_rig("stereoscope")
    bands = [
        band | {"exposure_ms": EXPOSURE_MS, "peak": 0.16 if band["name"] == "680" else 0.06}
        for band in rig.settings["bands"]
    ]
    return rig.changed(
        camera={"width": SIDE_PX, "height": SIDE_PX},
        axes={name: {"driver": "simulated", "travel_um": [-9000, 9000]} for name in ("focus", "x", "y")},
        frames=FRAMES,
        bands=bands,
        setup={"pixel_size_um": PIXEL_UM},
    )


def captured(rig, path, references, options):
    """The seconds by the rig's clock, without the operator's."""

    def seen_from(at, scene, height_um, shape):
        whole = picture(5 * round(at.focus_um / 5), "stack" in options)
        rows, columns = (round(start) + np.arange(size) for start, size in zip(at.centre_px, shape, strict=True))
        return whole.take(columns, 1, mode="wrap").take(rows, 0, mode="wrap") * scene[-1, 0]

    with mock.patch.object(stage, "seen_from", seen_from), bandrig.open_rig(rig) as opened:
        start_s = opened.now_s()
        result = bandrig.capture(opened, path, references=references, force=True, **options)
        handled = sum(step.action in ("white", "object", "target") for step in opened.operator.steps)
        assert result.verdict != "fail", result.findings
        return opened.now_s() - start_s - handled * HANDLING_S


def rows():
    rig = large_rig()
    with tempfile.TemporaryDirectory() as name:
        references, path = bandrig.capture_references(rig, Path(name, "refs.h5")).path, Path(name, "cube.h5")
        for job, options in JOBS.items():
            limit_s = captured(rig, path, references, options)
            path.unlink()
            start_s = time.process_time()
            taken_s = captured(rig.changed(simulation={"realtime": True}), path, references, options)
            print(
                f"{job}: {time.process_time() - start_s:.0f} s of CPU, the simulated camera's included", file=sys.stderr
            )
            job = f"Capture of {job} on a real-time rig, 6 × {FRAMES} × {SIDE_PX}², survey included, file closed"
            yield Row(job, "Exposures and moves", taken_s, limit_s, 1 / 1.05)
