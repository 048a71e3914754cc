"""Averaging a shot's frames on other threads, while the engine waits for the next."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

from bandrig.acquire.engine.steadiness import Steadiness
from bandrig.analysis.frames.averaging import Average, FrameSums, Upset
from bandrig.analysis.frames.sampling import sample
from bandrig.analysis.quality.clipping import highest_step, with_early_clipping
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import CameraState, Frame

FRAMES_IN_FLIGHT = 8


@dataclass(frozen=True)
class Taken:
    """A shot's average, and how steady its frames were.

    Attributes:
        state: The camera's settings, as read back.
        time_s: The middle of the frames, by the rig's clock.
        flicker_counts: The standard error that changes of the whole frame's level give to the mean.
        trend_counts: How far that level rose steadily from the first frame to the last.
        shake_px: The standard deviation of the picture's place, each way.
        first_upset: What was wrong with an earlier attempt, which this one replaced.
        sites: From a colour camera, the same of each site.
    """

    summing: Future[Average]
    state: CameraState
    time_s: float
    flicker_counts: float
    trend_counts: float
    upset: Upset | None
    last_frame: Frame
    first_upset: Upset | None = None
    shake_px: float = 0.0
    sites: tuple["Taken", ...] = ()

    def of(self, average: Average) -> "Taken":
        """The figures that go with one site's average."""
        return next((each for each in self.sites if each.average is average), self)

    @property
    def average(self) -> Average:
        """Waits for the last sums, which the devices need not do."""
        return self.summing.result()


def average_frames(
    frames: Iterable[Frame],
    count: int,
    state: CameraState,
    stated_full_scale: int,
    now_s: Callable[[], float],
    rippling: bool = False,
    suspect_frames: int = 0,
) -> Taken:
    """Sum `count` frames, and compare each with the one before. The last two arguments are those of `Steadiness`."""
    # Left-aligned data may have anything in its lowest bits.
    ceiling = (1 << stated_full_scale.bit_length()) - 1
    start_s, coming = now_s(), iter(frames)
    full_scale = highest_step(sample(first := next(coming)), state.full_scale)
    sums = FrameSums((state.rows, state.columns), count, full_scale, ceiling)
    steadiness = Steadiness(state.full_scale, rippling, suspect_frames)
    adding: deque[Future[None]] = deque()
    comparing: deque[Future[None]] = deque()

    def finish() -> Average:
        for added in adding:
            added.result()
        average = sums.finish()
        if sums.highest > ceiling:
            raise DeviceError(
                f"The camera sent the count {sums.highest}, but says that it saturates at {stated_full_scale}. "
                "Correct `camera.bit_depth` in the rig file."
            )
        return with_early_clipping(average, sums.highest, frame, full_scale)

    adder, comparer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
    try:
        for frame in chain([first], coming):
            for waiting, worker, job in ((comparing, comparer, steadiness.add), (adding, adder, sums.add)):
                waiting.append(worker.submit(job, frame))
                if len(waiting) > FRAMES_IN_FLIGHT:
                    waiting.popleft().result()
        time_s, summing = (start_s + now_s()) / 2, adder.submit(finish)
        for compared in comparing:
            compared.result()
    finally:
        adder.shutdown(wait=False)
        comparer.shutdown(wait=False)
    return Taken(
        summing,
        state,
        time_s,
        steadiness.flicker_counts,
        steadiness.trend_counts,
        steadiness.upset(),
        frame,
        shake_px=steadiness.shake_px,
    )
