"""The line across the top: the prompt, the progress or the next step, and the button that stops everything."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFrame, QProgressBar, QVBoxLayout

from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.live.state import LiveState
from bandrig.drivers.operator import Step
from bandrig.window.colours import PANEL, RAISED, TEXT
from bandrig.window.live import words
from bandrig.window.live.parts import Button, Note, beside


class StepBar(QFrame):
    """Its height never changes, so that the picture stays put."""

    def __init__(self, session: LiveSession) -> None:
        super().__init__()
        self._session, self._look = session, ""
        self._prompt: Step | None = None
        self.text = Note(size=1.2)
        self.done = Button("Done", self._confirm, "Return", "Confirm the step that is asked for")
        self.done.actions()[0].setShortcuts([QKeySequence("Return"), QKeySequence("Enter")])
        self.done.lead(True)
        self.stop = Button("Stop", session.stop, "Esc", "Stop, and take the light off")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedHeight(5)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(14, 4, 8, 4)
        layout.setSpacing(2)
        layout.addLayout(beside(self.text, self.done, self.stop, growing=self.text), 1)
        layout.addWidget(self.progress)
        for button in (self.done, self.stop):
            button.setMinimumSize(11 * self.fontMetrics().horizontalAdvance("0"), 2 * self.fontMetrics().height())
        self.setFixedHeight(2 * self.text.fontMetrics().lineSpacing() + 20)

    def refresh(self, state: LiveState) -> None:
        """Follow the session."""
        self._prompt = state.prompt
        text, colour = words.next_step(state)
        self.text.say(text, colour if state.prompt else TEXT)
        self.done.setVisible(state.prompt is not None)
        self.progress.setVisible(bool(state.job) and state.prompt is None)
        _, done, total = state.progress or ("", 0, 0)
        self.progress.setRange(0, total)
        self.progress.setValue(done)
        look = f"StepBar {{ background: {RAISED if state.prompt else PANEL}; border-left: 5px solid {colour}; }}"
        if look != self._look:
            self._look = look
            self.setStyleSheet(look)

    def _confirm(self) -> None:
        if self._prompt:
            self._session.confirm(self._prompt)
