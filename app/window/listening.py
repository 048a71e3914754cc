"""The library's warnings, which a window's user would otherwise never see."""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager


class Warnings(logging.Handler):
    """Collects the warnings of the loggers that it is added to, from any thread."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.waiting: deque[str] = deque()

    def emit(self, record: logging.LogRecord) -> None:
        self.waiting.append(record.getMessage())


@contextmanager
def analysis_warnings() -> Iterator[deque[str]]:
    """What reading and analysis warn of on this thread during the block."""
    logger, handler, thread = logging.getLogger("bandrig.analysis"), Warnings(), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread)
    logger.addHandler(handler)
    try:
        yield handler.waiting
    finally:
        logger.removeHandler(handler)
