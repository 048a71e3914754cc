"""The operator's window."""

import html
import logging
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QKeySequence
from PySide6.QtWidgets import QHBoxLayout, QMessageBox, QVBoxLayout, QWidget

from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.live.state import LiveState
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.manual import DARKEN
from bandrig.window.banner import Banner, plain_label
from bandrig.window.colours import MUTED, WARNING
from bandrig.window.listening import Warnings
from bandrig.window.live import words
from bandrig.window.live.capture_panel import CapturePanel
from bandrig.window.live.drive_bar import DriveBar
from bandrig.window.live.measuring import SetupBox
from bandrig.window.live.overlay import OverlayBox
from bandrig.window.live.parts import BUTTON_STYLE, Button, Note, beside, scrolling
from bandrig.window.live.picture import LivePicture
from bandrig.window.live.screen import Screen
from bandrig.window.live.step_bar import StepBar
from bandrig.window.live.viewing_panel import ViewingPanel
from bandrig.window.start import ending
from bandrig.window.theme import fit_to_screen, new_action
from bandrig.window.worker import message_of

if TYPE_CHECKING:
    from bandrig.window.view.widget import CubeView

log = logging.getLogger(__name__)

POLL_MS = 8
_DEVICE_LOGGERS = [logging.getLogger(f"bandrig.{name}") for name in ("acquire", "drivers")]


class LiveWindow(QWidget):
    """Shows a running session, and closes it when it is closed itself.

    Attributes:
        state: The session's state as it is shown.
        viewer: The analysis window, once a cube has been opened in it.
    """

    def __init__(self, session: LiveSession, operator: str = "") -> None:
        super().__init__()
        self.session, self.state = session, LiveState(session.state.rig)
        self.viewer: CubeView | None = None
        self.picture, self.banner, self.step = LivePicture(), Banner(), StepBar(session)
        self.setup, self.overlay = SetupBox(session, self.picture), OverlayBox(session, self.picture, self.banner.error)
        self.viewing = ViewingPanel(session, self.picture, self.overlay)
        self.capturing = CapturePanel(session, operator, self._release, self.setup)
        self.drives = DriveBar(session)
        self.showing = Screen(self.picture, self.viewing)
        self.reconnect = Button("Reconnect", session.reconnect, "F5", "Read the rig file and open its devices again")
        self.keys = Button("Keys", self._list_keys, "F1", "List the keys")
        self.status, self.reading, self.simulated = Note(colour=MUTED), plain_label(), plain_label()
        self.status.setWordWrap(False)
        self.simulated.setStyleSheet(f"color: {WARNING}")
        self._lay_out()
        new_action(self, "Close", self.close, "Ctrl+Q")
        self.showing.worker.failed.connect(self.banner.error)
        self.capturing.warned.connect(self.banner.warn)
        self.capturing.inspect.connect(self._inspect)
        self.capturing.verdicts.cellClicked.connect(self._band_clicked)
        self.picture.hovered.connect(lambda pixel: self.reading.setText(self.showing.reading(pixel)))
        for field in (self.capturing.object_id, self.capturing.operator, self.capturing.notes):
            field.returnPressed.connect(self.picture.setFocus)
        self._warnings = Warnings()
        for logger in _DEVICE_LOGGERS:
            logger.addHandler(self._warnings)
        self._poll = QTimer(self, interval=POLL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._poll.timeout.connect(self.refresh)
        self._poll.start()
        self.picture.setFocus()
        fit_to_screen(self)
        self.refresh()

    def _lay_out(self) -> None:
        self.setStyleSheet(BUTTON_STYLE)
        middle, body, whole = QVBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        # Across the whole window, so that a long prompt can be read on a narrow screen.
        whole.addWidget(self.step)
        for widget in (self.banner, self.picture):
            middle.addWidget(widget, int(widget is self.picture))
        body.addWidget(scrolling(self.viewing))
        body.addLayout(middle, 1)
        body.addWidget(scrolling(self.capturing))
        foot = beside(self.reconnect, self.keys, self.simulated, self.status, self.reading, growing=self.status)
        foot.setContentsMargins(10, 4, 10, 4)
        foot.setSpacing(10)
        whole.addLayout(body, 1)
        whole.addWidget(self.drives)
        whole.addLayout(foot)
        whole.setContentsMargins(0, 4, 0, 0)
        whole.setSpacing(0)

    def refresh(self) -> None:
        """Show the session's state, if it has changed."""
        before, state = self.state, self.session.state
        if state is before:
            return
        self.state = state
        for part in (self.step, self.viewing, self.capturing, self.drives, self.showing, self.setup, self.overlay):
            part.refresh(state)
        self._tell(before, state)
        self.reconnect.setEnabled(not state.busy)
        self.reconnect.lead(state.camera is None or isinstance(state.error, DeviceError))
        self.simulated.setText(f"Simulated: {', '.join(state.simulated)}" if state.simulated else "")
        line = words.rig_line(state, self.session.folder)
        self.status.setText(self.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, self.status.width()))
        self.setWindowTitle(f"{state.rig.name} – bandrig live")
        if state.busy and not before.busy:
            self.picture.setFocus()
        elif before.capture and not state.capture:
            self.capturing.object_id.setFocus()

    def _tell(self, before: LiveState, state: LiveState) -> None:
        began = (state.job and not before.job) or (state.viewing and not before.viewing)
        if state.error and state.error is not before.error:
            self.banner.error(words.for_window(message_of(state.error)))
        elif state.notice and state.notice != before.notice:
            self.banner.warn(words.for_window(state.notice))
        elif (
            began
            or (before.error and not state.error)
            or (before.capture and not state.capture)
            or (before.notice and not state.notice)
        ):
            self.banner.clear()
        warnings = [self._warnings.waiting.popleft() for _ in range(len(self._warnings.waiting))]
        if warnings and not state.error:
            self.banner.warn("\n".join(list(dict.fromkeys(warnings))[:4]))

    def _band_clicked(self, band: int) -> None:
        if self.state.viewing is None:
            self.showing.show_band(band)
        self.session.select_band(band)

    def _inspect(self) -> None:
        from bandrig.window.view.widget import CubeView

        if made := self.state.capture:
            self.session.view(None)
            if self.viewer is None or not self.viewer.isVisible():
                self.viewer = CubeView()
            self.viewer.show()
            self.viewer.activateWindow()
            self.viewer.open(made.path)

    def _release(self) -> bool:
        """Windows replaces no file that is open, and the viewer would go on showing the old take."""
        return self.viewer is None or not self.viewer.isVisible() or self.viewer.close()

    def _list_keys(self) -> None:
        rows = {"1 to 9": "Choose a band", "Wheel, drag": "Zoom and pan"} | {
            action.shortcut().toString(QKeySequence.SequenceFormat.NativeText): action.toolTip().rpartition(" (")[0]
            for action in self.findChildren(QAction)
            if action.text() and not action.shortcut().isEmpty()
        }
        cells = (f"<tr><td><b>{html.escape(key)}</b>&emsp;</td><td>{what}</td></tr>" for key, what in rows.items())
        # Not modal, so that Stop stays within reach.
        box = QMessageBox(QMessageBox.Icon.NoIcon, "Keys", f"<table>{''.join(cells)}</table>", parent=self)
        box.setWindowModality(Qt.WindowModality.NonModal)
        box.show()

    def closeEvent(self, event: QCloseEvent) -> None:
        # The light goes off before any question is put.
        self.session.stop()
        if not self._release():
            event.ignore()
            return
        self._poll.stop()
        self.session.close()
        self.showing.worker.close()
        self.overlay.worker.close()
        for logger in _DEVICE_LOGGERS:
            logger.removeHandler(self._warnings)
        state = self.session.state
        if state.capture and not state.capture.result:
            log.warning("%s is unfinished. `bandrig acquire --resume` finishes it.", state.capture.path)
        if state.lamp == "unsure" and not ending():
            QMessageBox.warning(self, "The light may be on", DARKEN.text)
