"""Work off the GUI thread. Results, progress and errors come back on it."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import NO_MEMORY
from bandrig.drivers.errors import Cancelled, DeviceError, SettingError
from bandrig.window.listening import analysis_warnings

log = logging.getLogger(__name__)

T = TypeVar("T")


def message_of(error: BaseException) -> str:
    """What to tell the user. An error that nobody expected is also logged with its traceback."""
    if isinstance(error, MemoryError):
        return NO_MEMORY
    if isinstance(error, InputError | SettingError | DeviceError | OSError):
        return " ".join([str(error), *getattr(error, "__notes__", ())])
    log.error("Unexpected error", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error})."


@dataclass(eq=False)
class _Job:
    done: Callable[[Any], object] | None
    failed: Callable[[str], object] | None
    key: str | None
    warnings: Sequence[str] = ()
    cancelled: threading.Event = field(default_factory=threading.Event)


class Worker(QObject):
    """Runs jobs one after another on one thread of its own.

    Signals:
        failed: The message of a job that raised, unless the job has a `failed` of its own.
        warned: Each warning that the library gave during a job, after the job's callback.
        progressed: The task's name, the steps done and the steps in all.
        busy_changed: Whether any job is waiting or running.
    """

    failed = Signal(str)
    warned = Signal(str)
    progressed = Signal(str, object, object)
    busy_changed = Signal(bool)
    _finished = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "bandrig-window")
        self._jobs: list[_Job] = []
        self._closed = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        """Whether any job has yet to report back."""
        return bool(self._jobs)

    def has_job(self, key: str) -> bool:
        """Whether a job of this key is waiting or running."""
        return any(job.key == key and not job.cancelled.is_set() for job in self._jobs)

    def submit(
        self,
        work: Callable[[Progress], T],
        done: Callable[[T], object] | None = None,
        *,
        failed: Callable[[str], object] | None = None,
        key: str | None = None,
    ) -> None:
        """Run `work(progress)`, then `done(result)` or `failed(message)` on the GUI thread.

        A job cancels the earlier jobs of its `key`. A cancelled job stops at its next call of `progress`, which raises
        `Cancelled`, and neither of its callbacks runs.
        """
        if self._closed:
            return
        if key is not None:
            self.cancel(key)
        job = _Job(done, failed, key)
        self._jobs.append(job)
        if len(self._jobs) == 1:
            self.busy_changed.emit(True)
        self._thread.submit(self._run, job, work)

    def cancel(self, key: str | None = None) -> None:
        """Cancel the jobs of one key, or all."""
        for job in self._jobs:
            if key in (None, job.key):
                job.cancelled.set()

    def wait(self) -> None:
        """Block until every job so far has run or stopped. Their callbacks follow later, as always."""
        if not self._closed:
            self._thread.submit(int).result()

    def close(self) -> None:
        """Cancel everything, and wait until the running job has stopped."""
        self._closed = True
        self.cancel()
        self._thread.shutdown()

    def _run(self, job: _Job, work: Callable[[Progress], object]) -> None:
        def progress(task: str, done: int, total: int) -> None:
            if job.cancelled.is_set():
                raise Cancelled("Cancelled.")
            self.progressed.emit(task, done, total)

        result, message = None, None
        try:
            if not job.cancelled.is_set():
                with analysis_warnings() as job.warnings:
                    result = work(progress)
        except Cancelled:
            job.cancelled.set()
        except BaseException as error:
            message = message_of(error)
        self._finished.emit((job, result, message))

    def _deliver(self, outcome: tuple[_Job, object, str | None]) -> None:
        job, result, message = outcome
        try:
            if job.cancelled.is_set():
                return
            if message is not None:
                (job.failed or self.failed.emit)(message)
            elif job.done is not None:
                job.done(result)
            for warning in job.warnings:
                self.warned.emit(warning)
        finally:
            # Only now, so that a chain of jobs counts as busy throughout.
            self._jobs.remove(job)
            if not self._jobs:
                self.busy_changed.emit(False)
