"""The bottom line: what to do next, or what is being done."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QToolButton, QWidget

from bandrig.window.banner import plain_label
from bandrig.window.colours import MUTED
from bandrig.window.view.parts import row
from bandrig.window.view.session import ViewSession

_QUIET_MS = 300


class Status(QWidget):
    """A hint or the last news, the progress of long work with a button to stop it, and what the cube is."""

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session, self.text, self.summary = session, plain_label(), plain_label()
        self.bar, self.stop = QProgressBar(), QToolButton()
        self.text.setMinimumWidth(1)
        self.summary.setMinimumWidth(1)
        self.summary.setStyleSheet(f"color: {MUTED}")
        self.bar.setFixedSize(260, self.fontMetrics().height() + 4)
        self.stop.setText("Stop")
        self.stop.setStyleSheet("padding: 0 6px")
        self.stop.clicked.connect(session.stop)
        self.setLayout(row(self.text, self.bar, self.stop, self.summary, growing=self.text))
        self.setFixedHeight(self.fontMetrics().height() + 12)
        self._patience = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._patience.timeout.connect(lambda: self._show_bar(True))
        for worker in (session.files, session.sums):
            worker.busy_changed.connect(self._busy)
        session.files.progressed.connect(self._progress)
        session.said.connect(self.text.setText)
        session.changed.connect(self._hint)
        self._busy()

    def _hint(self) -> None:
        work, document = self.session.work, self.session.document
        self.summary.setText(document.summary if document else "")
        if work.model is None:
            self.text.clear()
        elif self.session.region is not None and self.session.drew_in_image:
            self.text.setText("K keeps the region as a named spot. Spots teach Classify (C), and serve Unmix (U).")
        elif work.current is not None:
            self.text.setText("Drag with Shift to add to the class, Ctrl to intersect, both to subtract. R regresses.")
        elif work.selection is not None:
            self.text.setText("K keeps the selection as a class. Drag with Ctrl in another plot to narrow it down.")
        else:
            self.text.setText("Draw around points in a score plot, or around a part of the image.")

    def _busy(self) -> None:
        if not self.session.files.busy:
            self.bar.setRange(0, 0)
        if not (self.session.files.busy or self.session.sums.busy):
            self._patience.stop()
            self._show_bar(False)
        elif not self._patience.isActive():
            self._patience.start()

    def _progress(self, task: str, done: int, total: int) -> None:
        self.bar.setRange(0, 1000)
        self.bar.setValue(1000 * done // max(total, 1))
        self.bar.setFormat(f"{task}: %p%")

    def _show_bar(self, shown: bool) -> None:
        self.bar.setVisible(shown)
        self.stop.setVisible(shown)
