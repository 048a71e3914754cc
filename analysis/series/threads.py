"""Array work on several cores, with results in order and few of them held."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")

MOST_THREADS = 4
"""Each holds a few pictures, and memory is the limit beyond this."""


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads gain little on our thin or small matrices, and on a busy machine they wait for each other."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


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
