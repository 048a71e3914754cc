"""Keeping BLAS to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products, which more threads do not speed up and, on a busy machine, slow tenfold.

    It also serves as a decorator: `@one_blas_thread()`.
    """
    with threadpool_limits(limits=1, user_api="blas"):
        yield
