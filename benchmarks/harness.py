"""Timing for the benchmarks. Each `bench_*.py` beside this file has a `rows()` that yields `Row`s."""

import time
import tracemalloc
from dataclasses import dataclass

import numpy as np

CUBE_SHAPES = {"small": (6, 512, 512), "medium": (16, 2048, 2048), "wide": (100, 1000, 1000)}


@dataclass
class Row:
    """One job beside its peer. `goal` is the least ratio of the peer's time to ours; under 1 for a physical limit."""

    job: str
    peer: str
    ours_s: float
    peer_s: float
    goal: float
    ours_mb: float | None = None
    peer_mb: float | None = None

    @property
    def ratio(self):
        return self.peer_s / self.ours_s

    def __str__(self):
        memory = " / ".join("-" if mb is None else f"{mb:.3g}" if mb < 100 else f"{mb:.0f}" for mb in self._memory)
        met = "met" if self.ratio >= self.goal else "**missed**"
        times = f"{self.ours_s * 1e3:,.1f} | {self.peer_s * 1e3:,.1f}"
        return f"| {self.job} | {self.peer} | {times} | {self.ratio:.3g} | {self.goal:.3g}, {met} | {memory} |"

    @property
    def _memory(self):
        return self.ours_mb, self.peer_mb


HEADER = "| Job | Peer | Ours, ms | Peer, ms | Ratio | Goal | Peak MB, ours / peer |\n|---|---|--:|--:|--:|---|--:|"


def peak_mb(job):
    """The most memory that Python and NumPy held at once, over what they held before."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def race(job, peer_name, ours, peer, goal, repeats=7):
    """Time two callables in turn, and keep the least time of each."""
    times = {ours: [], peer: []}
    for _ in range(repeats):
        for runner, taken in times.items():
            start = time.perf_counter()
            runner()
            taken.append(time.perf_counter() - start)
    return Row(job, peer_name, min(times[ours]), min(times[peer]), goal, peak_mb(ours), peak_mb(peer))


def synthetic_cube(shape, seed=0):
    """Correlated 12-bit bands with noise, as (band, row, column) uint16."""
    rng = np.random.default_rng(seed)
    sources = rng.random((4, *shape[1:]), np.float32)
    cube = np.empty(shape, np.uint16)
    for band in cube:
        mix = rng.dirichlet(np.ones(4)).astype(np.float32)
        band[:] = np.tensordot(3500 * mix, sources, 1) + 200 + 20 * rng.standard_normal(shape[1:], np.float32)
    return cube
