"""A message across the window. Unlike a dialog it blocks nothing, so the window stays usable."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QToolButton

from bandrig.analysis.wording import unticked
from bandrig.window.colours import BAD, RAISED, WARNING

MAX_LINES = 4


class _PlainLabel(QLabel):
    def setText(self, text: str) -> None:
        super().setText(unticked(text))


def plain_label(text: str = "", wrap: bool = False) -> QLabel:
    """A label that shows users' text as it is, never as markup."""
    label = _PlainLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    label.setText(text)
    return label


class Banner(QFrame):
    """Hidden until it has something to say, and again once dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self._label = plain_label(wrap=True)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        dismiss = QToolButton()
        dismiss.setText("Dismiss")
        dismiss.clicked.connect(self.clear)
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 3, 4, 3)
        row.addWidget(self._label, 1)
        row.addWidget(dismiss)
        self.hide()

    @property
    def text(self) -> str:
        """What it says now, or nothing."""
        return self._label.text()

    def error(self, text: str) -> None:
        """Say that something failed."""
        self._say(f"✖  {text}", BAD)

    def warn(self, text: str) -> None:
        """Say that something deserves a look."""
        self._say(f"⚠  {text}", WARNING)

    def add_warning(self, text: str) -> None:
        """The same, under what is being said already, so that one message does not hide another."""
        if not self.text:
            self.warn(text)
        elif unticked(text) not in self.text:
            first, *later = self.text.splitlines()
            self._label.setText("\n".join([first, *later[2 - MAX_LINES :], f"⚠  {text}"]))

    def clear(self) -> None:
        """Take the message away."""
        self._label.clear()
        self.hide()

    def _say(self, text: str, colour: str) -> None:
        self.setStyleSheet(f"Banner {{ background: {RAISED}; border-left: 5px solid {colour}; }}")
        self._label.setText(text)
        self.show()
