"""The checks on pictures and frames that real cameras took."""

import numpy as np
import pytest
import tifffile
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import ERROR, errors
from PIL import Image

import bandrig
from bandrig.acquire.engine.averaged import average_frames
from bandrig.analysis.quality.ripple import ripple_counts
from bandrig.analysis.quality.tile import compare_whites
from bandrig.drivers.interfaces import CameraState
from support import shared


def ccd(name):
    return tifffile.imread(shared(f"frames/emva_ccd/{name}.tif"))


def averaged(frames):
    return average_frames(frames, len(frames), CameraState(128, 128, 12, 4095), 4095, lambda: 0.0)


@pytest.mark.parametrize("name", ["bright", "dark"])
def test_a_ccds_frames_are_steady_and_unclipped(name):
    taken = averaged(ccd(name)[:16])
    assert (taken.upset, taken.shake_px, taken.average.clipped) == (None, 0, None)


def test_a_ccd_that_topped_out_early_would_be_flagged():
    frames = ccd("bright")[:16]
    top = int(np.percentile(frames, 95))
    reached, flagged = (frames >= top).any(axis=0), averaged(np.minimum(frames, top)).average.clipped > 0
    assert flagged[reached].mean() > 0.9


def test_a_ccds_own_pattern_and_noise_are_no_marks_and_no_ripple():
    signal = ccd("bright").astype(np.float32) - ccd("dark").mean(axis=0, dtype=np.float32)
    variance = signal.var(axis=0, ddof=1).mean() / signal.mean() ** 2 * (1 / 16 + 1 / 4)
    pair = compare_whites(signal[:16].mean(axis=0), signal[-4:].mean(axis=0), variance, 1)
    assert pair.weights is None and pair.grain < 0.001**2 and pair.stripes == 0
    assert ripple_counts(signal[::10]) < 0.002 * signal.mean()


@pytest.mark.parametrize(
    ("folder", "names"),
    [
        ("cave_chart_and_stuffed_toy", [f"chart_and_stuffed_toy_ms_{number}.png" for number in (14, 20)]),
        ("manuscript_z35", ["F2.png", "F4.png"]),
    ],
)
@pytest.mark.parametrize("defocus_px", [0.3, 2.0])
def test_photographs_as_the_object_pass_just_when_they_are_right(folder, names, defocus_px):
    pictures = np.array([Image.open(shared(f"cubes/{folder}/{name}")) for name in names])
    desk = Desk(pictures, 1, 96, 2, defocus_px=(defocus_px, 0), texture=0.003)
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    right = errors(result.cube, desk.truth())[0] <= ERROR
    assert right == (defocus_px < 1) == (result.verdict == "pass")
