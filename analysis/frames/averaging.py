"""The mean, variance and clip count of a stream of frames, in memory that does not depend on their number."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Result = TypeVar("Result")

Upset = Literal["level", "moved", "foreign"]
"""How an average's frames disagreed: their level jumped, the picture moved, or some held foreign pixels."""

MIN_FRAMES = 3
"""With fewer, a change between frames has nothing to be compared with."""
BLOCK = 1 << 17
THREADED_BLOCKS = 8
BATCH = 8
"""Frames added to a block while it is in the cache, since the sums of a large frame do not fit there."""


@dataclass(frozen=True)
class Average:
    """What is kept of some frames, each (row, column).

    Attributes:
        variance: Of one frame, unbiased, in counts². None for a single frame.
        clipped: In how many frames each pixel was at full scale. None if none ever was.
        sites: From a colour camera, the averages of all the sites that were kept of these frames, by name.
    """

    mean: NDArray[np.float32]
    variance: NDArray[np.float32] | None
    clipped: NDArray[np.uint16] | None
    frames: int
    sites: Mapping[str, "Average"] = field(default_factory=dict)

    @property
    def clipped_share(self) -> float:
        """The share of the pixels that were at full scale in any frame."""
        return 0.0 if self.clipped is None else np.count_nonzero(self.clipped) / self.clipped.size


def _aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line. NumPy's own do not, which slows vector arithmetic by a third."""
    spare = np.zeros(size + 64, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:size]


class FrameSums:
    """Exact integer sums of up to `frames` frames.

    Attributes:
        highest: The largest count in the frames summed so far.
    """

    def __init__(self, shape: tuple[int, int], frames: int, full_scale: int, ceiling: int | None = None) -> None:
        """Counts of `full_scale` or more are clipped. `ceiling` is the largest possible count, if that is higher."""
        # The variance comes from n Σx² - (Σx)², which is at most (n ceiling)² / 4. Unsigned arithmetic wraps, so that
        # result is exact whenever it fits, even if its two terms do not.
        ceiling = ceiling or full_scale
        dtype = np.uint64 if frames * ceiling >= 1 << 17 else np.uint32
        self._shape, self._frames, self._full_scale = shape, frames, full_scale
        self._sum, self._squares = (_aligned_zeros(shape[0] * shape[1], dtype) for _ in range(2))
        # A batch is summed in the narrowest types that hold it, since time goes with the bytes that are touched.
        narrow = [np.min_scalar_type(BATCH * ceiling**power) for power in (1, 2, 2)]
        blocks = [slice(start, start + BLOCK) for start in range(0, self._sum.size, BLOCK)]
        halves = [blocks] if len(blocks) < THREADED_BLOCKS else [blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]]
        self._lanes = [(half, [_aligned_zeros(min(BLOCK, self._sum.size), each) for each in narrow]) for half in halves]
        self._other = ThreadPoolExecutor(1)
        self._clipped = np.zeros(self._sum.size, np.uint16)
        self._waiting: list[NDArray[Any]] = []
        self._count = 0
        self.highest = 0

    def add(self, frame: NDArray[Any]) -> None:
        """Take in a frame of unsigned counts. It must not be changed afterwards."""
        self._waiting.append(frame.ravel())
        self._count += 1
        # The next band waits for what is left once the last frame has come, so that is one frame alone.
        if len(self._waiting) == BATCH or self._count == self._frames - 1:
            self._sum_waiting()

    def _in_halves(self, work: Callable[[list[slice], list[NDArray[Any]]], Result]) -> list[Result]:
        """Run `work` on the blocks and their scratch space: for a large frame, on half of them in another thread."""
        others = [self._other.submit(work, *lane) for lane in self._lanes[1:]]
        return [work(*self._lanes[0]), *(other.result() for other in others)]

    def _sum_waiting(self) -> None:
        if self._waiting:
            self.highest = max(self.highest, *self._in_halves(self._sum_blocks))
        self._waiting.clear()

    def _sum_blocks(self, blocks: list[slice], scratch: list[NDArray[Any]]) -> int:
        """Add the waiting frames in these blocks, and return their largest count."""
        highest = 0
        for block in blocks:
            parts = [frame[block] for frame in self._waiting]
            total, squares, wide = (each[: parts[0].size] for each in scratch)
            peak = parts[0].copy()
            total[:] = squares[:] = parts[0]
            np.square(squares, out=squares)
            for counts in parts[1:]:
                wide[:] = counts
                total += counts
                np.maximum(peak, counts, out=peak)
                squares += np.square(wide, out=wide)
            self._squares[block] += squares
            wide[:] = total
            self._sum[block] += wide
            highest = max(highest, brightest := int(peak.max()))
            if brightest >= self._full_scale:
                where = np.flatnonzero(peak >= self._full_scale)
                hits = np.array([counts.take(where) for counts in parts]) >= self._full_scale
                self._clipped[block][where] += hits.sum(axis=0, dtype=np.uint16)
        return highest

    def finish(self) -> Average:
        """The result. No frame can be added afterwards."""
        self._sum_waiting()
        count = self._count
        # Where the sums are as wide as the results, they become them: fresh memory costs more than the arithmetic.
        mean, variance = (
            sums.view(np.float32) if sums.itemsize == 4 else np.empty(sums.size, np.float32)
            for sums in (self._sum, self._squares)
        )

        def divide(blocks: list[slice], scratch: object) -> None:
            for block in blocks:
                total, spread = self._sum[block], self._squares[block]
                spread *= count
                spread -= np.square(total)
                np.divide(spread.astype(np.float32), max(count * (count - 1), 1), out=variance[block])
                mean[block] = total.view(np.int32).astype(np.float32) / count if total.itemsize == 4 else total / count

        self._in_halves(divide)
        self._other.shutdown()
        clipped = self._clipped.reshape(self._shape) if self.highest >= self._full_scale else None
        return Average(mean.reshape(self._shape), variance.reshape(self._shape) if count > 1 else None, clipped, count)
