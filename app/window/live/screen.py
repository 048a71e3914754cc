"""Which picture the window shows: the latest frame or, once a capture has ended, its cube."""

import time

from PySide6.QtCore import QObject

from bandrig.acquire.capture.result import CaptureResult
from bandrig.acquire.live.state import LiveFrame, LiveState
from bandrig.analysis.frames.monitor import levels
from bandrig.window.live.picture import LivePicture
from bandrig.window.live.stills import Still, captured
from bandrig.window.live.viewing_panel import ViewingPanel
from bandrig.window.worker import Worker

JOB_FRAME_S = 0.1
"""A capture's frames are shown no faster than this, to leave the processor to the capture."""


class Screen(QObject):
    """Feeds the picture and the gauges. A frame that came while the last was being drawn is skipped, never queued."""

    def __init__(self, picture: LivePicture, viewing: ViewingPanel) -> None:
        super().__init__(picture)
        self._picture, self._viewing, self.worker = picture, viewing, Worker(self)
        self._frame: LiveFrame | None = None
        self._result: CaptureResult | None = None
        self._still: Still | None = None
        self._shown_at_s = 0.0

    def refresh(self, state: LiveState) -> None:
        """Follow the session."""
        self._picture.set_pixel_size(state.rig.spec.setup.pixel_size_um)
        due = not state.job or state.watching or time.monotonic() >= self._shown_at_s + JOB_FRAME_S
        result = state.capture.result if state.capture else None
        if result is not self._result:
            self._result, self._frame = result, state.picture if result else None
            self.show_band(None)
        if state.picture is not self._frame and due:
            self._show_frame(state)
        if state.picture is None and self._picture.image_shape:
            self._show_still(None)
        self._picture.set_notice("" if state.picture or state.busy else "Press Live view to see the object.")
        self._picture.set_caption(self._caption(state))

    def show_band(self, band: int | None) -> None:
        """Show a band of the finished cube or, for None, its colour."""
        if result := self._result:
            path = result.path
            assert path
            self.worker.submit(lambda progress: captured(path, band), self._show_still, key="still")

    def reading(self, pixel: tuple[int, int] | None) -> str:
        """The frame's count at a (row, column)."""
        if pixel is None:
            return ""
        frame = None if self._still or self._frame is None else self._frame.frame
        return f"x {pixel[1]}, y {pixel[0]}" + ("" if frame is None else f": {frame[pixel]} counts")

    def _show_frame(self, state: LiveState) -> None:
        self._frame = state.picture
        if state.picture:
            self.worker.cancel("still")
            self._still = None
            self._shown_at_s = time.monotonic()
            seen = levels(state.picture.frame, state.picture.full_scale)
            self._picture.show_frame(state.picture, seen)
            self._viewing.measure(state.picture, seen, state)

    def _show_still(self, still: Still | None) -> None:
        self.worker.cancel("still")
        self._still = still
        self._picture.show_still(still)
        self._picture.set_caption(still.caption if still else "")
        self._viewing.clear()

    def _caption(self, state: LiveState) -> str:
        if self._still or self._frame is None:
            return self._still.caption if self._still else ""
        if state.live and state.prompt and state.prompt.action == "move" and state.prompt.device != "focus":
            return "● Live: move until nothing looks double"
        if state.live:
            return f"● Live{' on the white' if state.viewing == 'white' else ''}, band {self._frame.band}"
        return f"Band {self._frame.band}" if state.job and not state.prompt else f"Not live: band {self._frame.band}"
