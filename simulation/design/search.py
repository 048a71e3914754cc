"""The best subsets of a catalogue: by trying them all, or by exchange."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, islice
from math import comb
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.series.threads import one_blas_thread
from bandrig.simulation.design.objectives import SquaredError
from bandrig.simulation.design.separation import Separation
from bandrig.simulation.design.triples import Triples

Objective = SquaredError | Separation | Triples
Search = Literal["auto", "exhaustive", "exchange"]
Subsets = NDArray[np.intp]

STARTS = 20
AUTO_WORK = 1.5e9
"""The most `exhaustive_work` that is done unasked: some seconds."""
_TAIL = 3
_CACHED_VALUES = 24_000
_BOUNDED_FROM_SUBSETS, _BOUNDED_FROM_TAILS = 20_000_000, 3000
"""A smaller search, or a prefix with fewer tails, is tried sooner than its bounds are worked out."""
_PREFIXES_AT_A_TIME = 4096


def exhaustive_work(objective: Objective, count: int) -> float:
    """About how long trying every subset takes, in units of the cheapest subset."""
    size = objective.size
    subsets = min(comb(size, count), 10**30)
    if isinstance(objective, SquaredError) and count > _TAIL:
        return subsets + min(comb(size - _TAIL, count - _TAIL), 10**30) * count**3
    return subsets * objective.work(count)


@one_blas_thread()
def exhaustive(objective: Objective, count: int, keep: int, progress: Progress = silent) -> Subsets:
    """The `keep` best of all subsets of `count`, the best first. Each is tried, or ruled out by a bound."""
    best, total, done = _Best(keep, count), comb(objective.size, count), 0
    if isinstance(objective, SquaredError) and count > _TAIL:
        batches = _by_shared_prefixes(objective, count, best)
    else:
        batches = _one_by_one(objective, count, best)
    for tried in batches:
        done += tried
        progress("Trying every set", done, total)
    return best.subsets[np.argsort(objective.costs(best.subsets), kind="stable")]


def exchange(
    objective: Objective, count: int, keep: int, seed: int = 0, progress: Progress = silent, starts: int = STARTS
) -> Subsets:
    """The `keep` best subsets met while swapping one member at a time, from a greedy start and from random ones."""
    rng, best = np.random.default_rng([seed, 5]), _Best(keep, count)
    for start in range(starts):
        chosen = rng.choice(objective.size, count, replace=False).tolist() if start else []
        while len(chosen) < count:
            chosen.append(int(objective.costs_with(chosen).argmin()))
        unchanged = 0
        # The limit is for costs that rounding makes go round in a circle.
        for _ in range(50 * count):
            member, costs = chosen.pop(0), objective.costs_with(chosen)
            better = costs.min() < costs[member] - 1e-12 * abs(costs[member])
            chosen.append(int(costs.argmin()) if better else member)
            unchanged = 1 if better else unchanged + 1
            near = np.argpartition(costs, min(2, len(costs) - 1))[:3]
            near = near[np.isfinite(costs[near])]
            best.offer(costs[near], np.column_stack([np.tile(np.array(chosen[:-1], np.intp), (len(near), 1)), near]))
            if unchanged >= count:
                break
        progress("Exchanging filters", start + 1, starts)
    return best.subsets


class _Best:
    """The cheapest distinct subsets so far. `bar` is the cost to beat."""

    def __init__(self, keep: int, count: int) -> None:
        self.keep, self.bar = keep, np.inf
        self.costs, self.subsets = np.empty(0), np.empty((0, count), np.intp)

    def offer(self, costs: NDArray[np.float64], subsets: Subsets) -> None:
        if costs.min(initial=np.inf) >= self.bar:
            return
        few = np.argsort(costs, kind="stable")[: self.keep]
        merged, first = np.unique(np.vstack([self.subsets, np.sort(subsets[few], axis=1)]), axis=0, return_index=True)
        costs = np.append(self.costs, costs[few])[first]
        order = np.argsort(costs, kind="stable")[: self.keep]
        self.costs, self.subsets = costs[order], merged[order]
        self.bar = self.costs[-1] if len(order) == self.keep else np.inf


def _batches(size: int, count: int, rows: int) -> Iterator[Subsets]:
    subsets = combinations(range(size), count)
    while batch := list(islice(subsets, rows)):
        yield np.array(batch, np.intp).reshape(len(batch), count)


def _one_by_one(objective: Objective, count: int, best: _Best) -> Iterator[int]:
    for subsets in _batches(objective.size, count, max(1, int(3e6 // objective.work(count)))):
        best.offer(objective.costs(subsets), subsets)
        yield len(subsets)


@cache
def _pairs(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    first, second = np.triu_indices(size, 1)
    return first, second


class _State:
    """The `covariance` and `yield` matrices of the candidates that are left, given a prefix, for a batch of prefixes.

    Each is held as its diagonal (candidate, prefix) and its upper triangle (pair, prefix), row by row, so that dropping
    the first candidates leaves a contiguous tail. `cost` is (prefix,).
    """

    def __init__(self, cost: Any, variance: Any, covariance: Any, own_yield: Any, cross_yield: Any) -> None:
        self.cost, self.variance, self.covariance = cost, variance, covariance
        self.own_yield, self.cross_yield = own_yield, cross_yield

    def given(self, member: int) -> "_State":
        """The Schur complement for the candidates after `member`, once that is added to every prefix."""
        left = len(self.variance) - member - 1
        tail = len(self.covariance) - left * (left - 1) // 2
        (first, second), row, gain = _pairs(left), self.covariance[tail - left : tail], self.own_yield[member]
        slope = row / self.variance[member]
        shared = self.cross_yield[tail - left : tail] - 0.5 * gain * slope
        slopes = slope.take(first, axis=0)
        covariance = row.take(second, axis=0)
        covariance *= slopes
        np.subtract(self.covariance[tail:], covariance, out=covariance)
        slopes *= shared.take(second, axis=0)
        cross = shared.take(first, axis=0)
        cross *= slope.take(second, axis=0)
        cross += slopes
        np.subtract(self.cross_yield[tail:], cross, out=cross)
        variance, own = self.variance[member + 1 :] - row * slope, self.own_yield[member + 1 :] - 2 * shared * slope
        return _State(self.cost - gain / self.variance[member], variance, covariance, own, cross)

    def pair_gains(self) -> NDArray[np.float64]:
        """(pair, prefix), how much each pair lowers the cost: the second's gain given the first, plus the first's."""
        first, second = _pairs(len(self.variance))
        slope = (1 / self.variance).take(first, axis=0)
        slope *= self.covariance
        alone = (self.own_yield / self.variance).take(first, axis=0)
        gains = alone * self.covariance
        gains -= self.cross_yield
        gains -= self.cross_yield
        gains *= slope
        gains += self.own_yield.take(second, axis=0)
        slope *= self.covariance
        gains /= np.subtract(self.variance.take(second, axis=0), slope, out=slope)
        gains += alone
        return np.asarray(gains)


def _by_shared_prefixes(objective: SquaredError, count: int, best: _Best) -> Iterator[int]:
    """Prefixes that end in the same member have the same candidates left, so they go through their tails together."""
    size, matrices = objective.size, objective.matrices()
    if bounded := comb(size, count) >= _BOUNDED_FROM_SUBSETS:
        # The bound rules out most when the cost to beat is low from the start.
        found = exchange(objective, count, best.keep)
        best.offer(objective.costs(found), found)
    for last in range(count - _TAIL - 1, size - _TAIL):
        rest = np.arange(last + 1, size)
        tails, rows = comb(len(rest), _TAIL), max(8, 2 * _CACHED_VALUES // comb(len(rest) + count - _TAIL, 2))
        for heads in _batches(last, count - _TAIL - 1, _PREFIXES_AT_A_TIME):
            prefixes = np.column_stack([heads, np.full(len(heads), last)])
            if bounded and tails >= _BOUNDED_FROM_TAILS:
                prefixes = prefixes[objective.floors(prefixes, rest, _TAIL) < best.bar]
            for start in range(0, len(prefixes), rows):
                _try_tails(objective.total, *matrices, prefixes[start : start + rows], rest, best)
            yield len(heads) * tails


def _try_tails(
    total: float, covariance: NDArray[Any], yields: NDArray[Any], prefixes: Subsets, rest: NDArray[np.intp], best: _Best
) -> None:
    """Offer each prefix with every three of `rest`."""
    size, members = len(covariance), np.vstack([prefixes.T, rest[:, None].repeat(len(prefixes), axis=1)])
    first, second = _pairs(len(members))
    own, cross = members * (size + 1), members[first] * size + members[second]
    start = np.full(len(prefixes), total)
    state = _State(start, covariance.take(own), covariance.take(cross), yields.take(own), yields.take(cross))
    for _ in range(prefixes.shape[1]):
        state = state.given(0)
    for member in range(len(rest) - 2):
        pairs = state.given(member)
        gains = pairs.pair_gains()
        if gains.max() > pairs.cost.min() - best.bar and (hits := gains > pairs.cost - best.bar).any():
            pair, prefix = np.nonzero(hits)
            tails = [rest[member + 1 + side[pair]] for side in _pairs(len(pairs.variance))]
            subsets = np.column_stack([prefixes[prefix], np.full(len(pair), rest[member]), *tails])
            best.offer(pairs.cost[prefix] - gains[hits], subsets)
