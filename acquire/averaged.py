"""Taking one average from the camera, while other threads do the arithmetic."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Tick
from bandrig.acquire.exposure import settled_frames
from bandrig.acquire.steadiness import Steadiness, Upset
from bandrig.analysis.averaging import Average, FrameSums
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import CameraState

FRAMES_IN_FLIGHT = 8


@dataclass(frozen=True)
class Averaged:
    """An average, and how steady its frames were.

    Attributes:
        time_s: The middle of the frames, by the rig's clock.
        first_upset: What was wrong with an earlier attempt, which this one replaced.
    """

    summing: Future[Average]
    time_s: float
    flicker_counts: float
    upset: Upset | None
    first_upset: Upset | None = None

    @property
    def average(self) -> Average:
        """Waits for the last sums, which the devices need not do."""
        return self.summing.result()


def take_average(
    rig: Rig, count: int, tick: Tick, may_repeat: Callable[[], bool] = lambda: True, hurried: bool = False
) -> Averaged:
    """Average `count` frames. If they disagree, take them once more, since the object is still there.

    `hurried` does not wait for a late exposure to apply, but counts on seeing the jump, until it has seen one.
    """
    trusted = max(count - 3, 0) if hurried and not rig.exposure_lags else 0
    was_unsettled = rig.unsettled_frames > 0
    first = _attempt(rig, count, tick, trusted)
    if first.upset is None or not may_repeat():
        return first
    upset = first.upset
    del first
    rig.exposure_lags |= was_unsettled and upset == "level"
    return replace(_attempt(rig, count, tick, 0), first_upset=upset)


def _attempt(rig: Rig, count: int, tick: Tick, trusted: int) -> Averaged:
    state, full_scale = rig.camera.state(), rig.camera_state().full_scale
    ceiling = _ceiling(state)
    sums, steadiness = FrameSums((state.rows, state.columns), count, full_scale, ceiling), Steadiness(full_scale)

    adding: deque[Future[None]] = deque()
    comparing: deque[Future[None]] = deque()

    def finish() -> Average:
        for added in adding:
            added.result()
        average = sums.finish()
        if sums.highest > ceiling:
            raise DeviceError(
                f"The camera sent the count {sums.highest}, but says that it saturates at {state.full_scale}. "
                "Correct `camera.bit_depth` in the rig file."
            )
        return average

    start_s, taken, adder = rig.now_s(), 0, ThreadPoolExecutor(1)
    try:
        with ThreadPoolExecutor(1) as comparer, closing(settled_frames(rig, count, trusted)) as frames:
            for taken, frame in enumerate(frames, 1):
                if frame.shape != (state.rows, state.columns):
                    raise DeviceError(
                        f"The camera sent a frame of {frame.shape} pixels but reports {(state.rows, state.columns)}. "
                        "Close any other program that controls it."
                    )
                for waiting, worker, job in ((comparing, comparer, steadiness.add), (adding, adder, sums.add)):
                    waiting.append(worker.submit(job, frame))
                    if len(waiting) > FRAMES_IN_FLIGHT:
                        waiting.popleft().result()
                tick(taken, count, frame)
            time_s = (start_s + rig.now_s()) / 2
            if taken != count:
                remedy = "Check its cable and its driver."
                raise DeviceError(f"The camera sent {taken} frames of the {count} asked for. {remedy}")
            summing = adder.submit(finish)
            for compared in comparing:
                compared.result()
    finally:
        adder.shutdown(wait=False)
    return Averaged(summing, time_s, steadiness.flicker_counts, steadiness.upset())


def _ceiling(state: CameraState) -> int:
    """The largest count that a frame may hold. Left-aligned data may have anything in its lowest bits."""
    return (1 << state.full_scale.bit_length()) - 1
