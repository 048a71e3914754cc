"""The outlines of an earlier cube over the live picture."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.live.state import LiveFrame, LiveState
from bandrig.window.colours import ACCENT, rgba
from bandrig.window.live.parts import Button, Note
from bandrig.window.live.picture import LivePicture
from bandrig.window.worker import Worker

if TYPE_CHECKING:
    from bandrig.acquire.live.putting_back import EarlierView

ADVICE_S = 0.5


class OverlayBox(QWidget):
    """Its button loads the cube, and takes it away again."""

    def __init__(self, session: LiveSession, picture: LivePicture, failed: Callable[[str], object]) -> None:
        super().__init__()
        self._session, self._picture, self.worker = session, picture, Worker(self)
        self.worker.failed.connect(failed)
        self._earlier: EarlierView | None = None
        self._advised: LiveFrame | None = None
        self._due_s, self._captured = 0.0, False
        self.button = Button("Overlay a cube…", self._toggle, "O", "Overlay an earlier cube, to put its object back")
        self.note = Note(colour=ACCENT)
        self.note.hide()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.button)
        layout.addWidget(self.note)

    def load(self, path: Path) -> None:
        """Show this cube's outlines."""
        from bandrig.acquire.live.putting_back import earlier_view

        self.worker.submit(lambda progress: earlier_view(path), self._show, key="load")

    def refresh(self, state: LiveState) -> None:
        """Say how the object in the latest frame must move."""
        # Its dialog would stand between the operator and Stop.
        self.button.setEnabled(not state.job or state.prompt is not None)
        captured, self._captured = self._captured, bool(state.capture and state.capture.result)
        if self._captured and not captured:
            # It has served, and would lie over the new cube.
            self._show(None)
        placing = state.prompt.action == "object" if state.prompt else not state.job and state.viewing != "white"
        for part in (self._picture.overlay, self.note):
            part.setVisible(placing and self._earlier is not None)
        earlier, seen, size_um = self._earlier, state.picture, state.rig.spec.setup.pixel_size_um
        if (
            earlier
            and seen
            and state.live
            and placing
            and seen is not self._advised
            and not self.worker.busy
            and time.monotonic() > self._due_s
        ):
            from bandrig.acquire.live.putting_back import advice

            if self._advised is None:
                self.note.say("Looking for the object…", ACCENT)
            self._advised = seen
            self.worker.submit(lambda progress: advice(earlier, seen.frame, size_um), self._advise, key="advice")

    def _advise(self, text: str) -> None:
        self._due_s = time.monotonic() + ADVICE_S
        self.note.say(text, ACCENT)

    def _toggle(self) -> None:
        if self._earlier:
            self._show(None)
            return
        # The light must not wait on a dialog.
        was_live = self._session.state.live and self._session.state.viewing != "white"
        self._session.view(None)
        if path := QFileDialog.getOpenFileName(self, "Overlay an earlier cube", str(self._session.folder))[0]:
            self.load(Path(path))
            if was_live:
                self._session.view()

    def _show(self, earlier: "EarlierView | None") -> None:
        self._earlier, self._advised, camera = earlier, None, self._session.state.camera
        self.worker.cancel("advice")
        self.button.setText("Remove the overlay" if earlier else "Overlay a cube…")
        for part in (self._picture.overlay, self.note):
            part.setVisible(earlier is not None)
        if earlier is None:
            self._picture.overlay.clear()
            return
        self.note.say(f"{earlier.name}: in live view, bring the object under its lines.", ACCENT)
        rows, columns = (camera.rows, camera.columns) if camera else earlier.shape
        corner = (columns - earlier.shape[1]) / 2, (rows - earlier.shape[0]) / 2
        self._picture.overlay.show_labels(earlier.edges, [rgba(ACCENT, 0.75)], earlier.step, corner)
