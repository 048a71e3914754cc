"""Array work on several cores, with results in order and few of them held."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")

MOST_THREADS = 4
"""Each holds a few pictures, and memory is the limit beyond this."""


def in_threads(work: Callable[[Job], Done], jobs: Iterable[Job]) -> Iterator[Done]:
    """Like `map`. It works only as far ahead as there are threads."""
    count = min(os.cpu_count() or 1, MOST_THREADS)
    waiting: deque[Future[Done]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for job in jobs:
            waiting.append(pool.submit(work, job))
            if len(waiting) > count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
