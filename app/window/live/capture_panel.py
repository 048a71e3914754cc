"""The guided capture: references, the object's details, the capture and its verdict."""

from collections.abc import Callable, Sequence
from typing import get_args

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.live.state import Correction, LiveState
from bandrig.window.choices import new_choice
from bandrig.window.live import words
from bandrig.window.live.parts import Button, Note, beside, fill_panel, heading
from bandrig.window.live.verdicts import VerdictTable

_CORRECTIONS = ("Stored, for a series of objects", "Taken anew with each object", "None: capture counts")


class CapturePanel(QWidget):
    """The button of the next step stands out. `release` is asked before a finished cube's file is replaced.

    Signals:
        warned: Something that the operator should read.
        inspect: The finished cube is to open in the analysis window.
    """

    warned = Signal(str)
    inspect = Signal()

    def __init__(self, session: LiveSession, operator: str, release: Callable[[], bool], setup: QWidget) -> None:
        super().__init__()
        self._session, self._release = session, release
        self._warned_of: object = None
        self.correction = new_choice("Which darks and whites correct the cube", self._choose_correction, _CORRECTIONS)
        self.references = Note()
        self.take = Button("Take references", session.take_references, "Ctrl+R", "Take darks and whites")
        self.load = Button("Load…", self._load, "Ctrl+L", "Load stored references")
        self.object_id = QLineEdit(placeholderText="Number or name; it names the file")
        self.operator, self.notes = QLineEdit(operator), QLineEdit()
        form = QFormLayout()
        for label, field in {"&Object": self.object_id, "Ope&rator": self.operator, "&Notes": self.notes}.items():
            form.addRow(label, field)
        self.capture = Button("Capture", self._capture, "Ctrl+Return", "Capture or resume")
        self.resume = Button(
            "Resume", lambda: self._retake(()), "", "Keep the bands as they are, and finish the capture"
        )
        self.anew = Button("Start anew", self._anew, "Ctrl+Shift+N", "Capture this object again, into a new file")
        self.outcome, self.verdicts = Note(size=1.1, bold=True), VerdictTable()
        self.verdicts.retake.connect(self._retake)
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.details.setPlaceholderText("Causes and remedies appear here.")
        self.view = Button("Analyse", self.inspect.emit, "Ctrl+O", "Open the cube in the analysis window")
        self.next = Button("Next object", self._next, "Ctrl+N", "Go on to the next object")
        self._layout = fill_panel(
            self,
            50,
            *(
                heading("1  Set-up and references"),
                setup,
                self.correction,
                self.references,
                beside(self.take, self.load),
            ),
            *(heading("2  Object"), form),
            *(
                heading("3  Capture"),
                beside(self.capture, self.resume, self.anew),
                self.outcome,
                self.verdicts,
                self.details,
            ),
            beside(self.view, self.next),
            growing=(self.verdicts, self.details),
        )

    def refresh(self, state: LiveState) -> None:
        """Follow the session."""
        free, made = not state.busy, state.capture
        connected, stored, result = (
            free and state.camera is not None,
            state.correction == "stored",
            made.result if made else None,
        )
        doubtful = self._doubtful(state)
        self.correction.setCurrentIndex(get_args(Correction).index(state.correction))
        self.correction.setEnabled(free)
        self.references.say(*words.references(state))
        self.take.setEnabled(connected and stored)
        self.take.lead(made is None and bool(state.obstacle))
        self.load.setEnabled(free and stored)
        # The details are in the file by now, and another name would be another object with this one's lit time.
        for field in (self.object_id, self.operator, self.notes):
            field.setEnabled(free and made is None)
        retaking = f"Retake {len(doubtful)} bands" if len(doubtful) > 1 else "Retake 1 band"
        self.capture.setText(retaking if doubtful else "Resume" if made and not result else "Capture")
        self.capture.setEnabled(connected and (not state.obstacle if made is None else bool(doubtful) or not result))
        # A retake mends few warnings, and the object may have made way for the white by now.
        sound = result is not None and result.verdict != "fail"
        self.capture.lead(not sound)
        self.anew.setEnabled(free and made is not None and not state.obstacle)
        self.outcome.say(*words.outcome(state))
        self.outcome.setVisible(made is not None or bool(state.judged))
        self.resume.setVisible(bool(doubtful) and made is not None and not result)
        self.resume.setEnabled(connected)
        self.verdicts.refresh(state)
        self._layout.setStretchFactor(self.verdicts, 1 if doubtful else 3)
        if (details := words.details(state)) != self.details.toPlainText():
            self.details.setPlainText(details)
        self.view.setEnabled(free and bool(result))
        self.next.setEnabled(free)
        self.next.lead(sound)

    @staticmethod
    def _doubtful(state: LiveState) -> list[str]:
        return [band.name for band in state.verdicts if band.verdict != "pass"]

    def _choose_correction(self) -> None:
        self._session.set_correction(get_args(Correction)[self.correction.currentIndex()])

    def _capture(self) -> None:
        if self._session.state.capture is None:
            self._anew()
        else:
            self._retake(self._doubtful(self._session.state))

    def _anew(self) -> None:
        if not self.object_id.text().strip() and self._warned_of != "no name":
            self._warned_of = "no name"
            self.warned.emit("The object has no name. Type one or, to capture it without, press Capture again.")
            self.object_id.setFocus()
            return
        self._warned_of = None
        self._session.capture(*(field.text().strip() for field in (self.object_id, self.operator, self.notes)))

    def _retake(self, bands: Sequence[str]) -> None:
        if self._release():
            self._session.resume(bands)

    def _load(self) -> None:
        self._session.view(None)
        path, _ = QFileDialog.getOpenFileName(self, "Load references", str(self._session.folder), "HDF5 (*.h5 *.hdf5)")
        if path:
            self._session.load_references(path)

    def _next(self) -> None:
        state = self._session.state
        if (reason := words.reason_to_stay(state)) and state.capture is not self._warned_of:
            self._warned_of = state.capture
            self.warned.emit(f"{reason} It cannot be mended once the object has moved. To go on, press Next again.")
            return
        self._session.next_object()
        for field in (self.object_id, self.notes):
            field.clear()
