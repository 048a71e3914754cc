"""The thread on which a capture writes and develops each band, while the next is exposed."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from bandrig.drivers.interrupts import uninterrupted


class Saver:
    """Does one job at a time in the background. However the block ends, the last job is finished."""

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._job: Future[object] | None = None

    def wait(self) -> None:
        """Wait for the job, and raise what it raised."""
        job, self._job = self._job, None
        if job:
            job.result()

    def submit(self, job: Callable[[], object]) -> None:
        """Start a job once the last has ended, so that memory does not grow with a slow disk."""
        with uninterrupted():
            self.wait()
            self._job = self._worker.submit(job)

    def after(self, job: Callable[[], object]) -> Callable[[], object]:
        """A job for another thread, which first waits for what is being saved now."""
        saving = self._job
        return lambda: (saving and saving.result(), job())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        with uninterrupted():
            self._worker.shutdown()
        if kind is None:
            self.wait()
