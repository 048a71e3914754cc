"""The operator, asked through a front end that runs on another thread."""

import logging
import threading
from collections.abc import Callable

from bandrig.acquire.live.state import Board
from bandrig.drivers.errors import Cancelled
from bandrig.drivers.operator import Operator, Step

log = logging.getLogger(__name__)

POLL_S = 0.05


class Prompts(Operator):
    """Puts each step on the board and waits until it is confirmed, or the session is stopped.

    Attributes:
        watch: Shows a live picture, given the step and a test of whether it has been answered.
    """

    def __init__(self, board: Board, while_waiting: Callable[[], object]) -> None:
        self._board, self._while_waiting = board, while_waiting
        self._confirmed = threading.Event()
        self.watch: Callable[[Step, Callable[[], bool]], object] = lambda *_: board.update(watching=False)

    def request(self, step: Step) -> None:
        board = self._board
        with board.lock:
            self._confirmed.clear()
            board.update(prompt=step, watching=True)
        try:
            while not (board.stopped or self._confirmed.wait(0 if board.state.watching else POLL_S)):
                self.watch(step, lambda: board.stopped or self._confirmed.is_set())
                self._while_waiting()
        finally:
            # What was said of this prompt's live picture no longer holds.
            board.update(prompt=None, watching=False, notice="")
        if not self._confirmed.is_set():
            raise Cancelled(f'Stopped at: "{step.text}"')

    def tell(self, step: Step) -> None:
        log.warning("%s", step.text)

    def confirm(self, step: Step) -> None:
        """Say that this step is done. It never confirms a later one, which the operator has not seen."""
        with self._board.lock:
            if self._board.state.prompt is step:
                self._confirmed.set()
