"""Frames in bursts that are spread evenly over a period of the lamp's ripple, so that it cancels in their mean."""

from collections.abc import Generator

from bandrig.analysis.quality.ripple import LEAST_BURSTS
from bandrig.drivers.clock import Clock
from bandrig.drivers.interfaces import Camera, Frame


def staggered_frames(
    camera: Camera, clock: Clock, dropped: int, count: int, period_ms: float
) -> Generator[Frame, None, None]:
    """`dropped` frames, and then `count`. Bursts differ only in their start, so the frame rate does not matter."""
    if dropped:
        yield from camera.frames(dropped)
    bursts = next((each for each in range(LEAST_BURSTS, count) if count % each == 0), count)
    start_s, period_s = clock.now_s(), period_ms / 1000
    for burst in range(bursts):
        clock.sleep((start_s + period_s * burst / bursts - clock.now_s()) % period_s)
        yield from camera.frames(count // bursts)
