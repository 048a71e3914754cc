"""Averaging a stream of frames, and simulating one."""

from itertools import cycle, islice

import numpy as np
from harness import race, synthetic_cube

from bandrig import load_rig, open_rig
from bandrig.analysis.frames.averaging import FrameSums

FULL_SCALE = 4095


def average(frames, count):
    sums = FrameSums(frames[0].shape, count, FULL_SCALE)
    for frame in islice(cycle(frames), count):
        sums.add(frame)
    return sums.finish()


def averaging_row(label, stack):
    def peer():
        mean = stack.mean(axis=0, dtype=np.float32)
        variance = stack.var(axis=0, dtype=np.float32, ddof=1, mean=mean[None])
        return mean, variance, (stack >= FULL_SCALE).sum(axis=0, dtype=np.uint16)

    ours, (mean, variance, clipped) = average(stack, len(stack)), peer()
    np.testing.assert_allclose(ours.mean, mean, rtol=1e-6)
    np.testing.assert_allclose(ours.variance, variance, rtol=1e-4)
    np.testing.assert_array_equal(0 if ours.clipped is None else ours.clipped, clipped)
    job = f"Mean, variance and clip count of {len(stack)} × {stack.shape[1]}²{label}"
    return race(job, "NumPy on a stack", lambda: average(stack, len(stack)), peer, 3)


def frame_row(side):
    with open_rig(load_rig("stereoscope", camera={"width": side, "height": side})) as rig:
        rig.light.on()
        noise, rng = rig.file.optics.noise, np.random.default_rng(0)
        exposure_ms = rig.camera.set_exposure_ms(20)
        signal = rig.bench.rate_e_per_ms(rig.bench.look()) * (exposure_ms / noise.electrons_per_count)
        # The peer is given its mean and spread ready-made.
        mean, std = signal + noise.dark_counts(exposure_ms), np.sqrt(noise.variance(signal, exposure_ms))

        def peer():
            frame = rng.normal(mean, std)
            return np.rint(frame.clip(0, FULL_SCALE, out=frame), out=frame).astype(np.uint16)

        return race(f"Simulated {side}² frame", "`rng.normal`", lambda: list(rig.camera.frames(1)), peer, 2)


def rows():
    stack = synthetic_cube((16, 2048, 2048))
    yield averaging_row("", stack)
    stack[:, ::61, ::67] = FULL_SCALE
    yield averaging_row(", with hot pixels", stack)
    yield averaging_row("", synthetic_cube((64, 1024, 1024)))
    yield frame_row(2048)
    yield frame_row(512)
