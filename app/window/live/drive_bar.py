"""The row of controls for a rig that has a focus drive or a stage."""

from functools import partial

from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QLineEdit, QSpinBox, QWidget

from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.live.state import LiveState
from bandrig.window.colours import MUTED
from bandrig.window.live.parts import Button, Note

ONE_PLANE = "one plane"
_STEPS = {
    "focus": (("−", "Alt+PgDown", "Lower the focus"), ("+", "Alt+PgUp", "Raise the focus")),
    "x": (("←", "Alt+Left", "Step the stage back in x"), ("→", "Alt+Right", "Step the stage on in x")),
    "y": (("↑", "Alt+Up", "Step the stage back in y"), ("↓", "Alt+Down", "Step the stage on in y")),
}


class DriveBar(QWidget):
    """It shows only what the rig can do, and nothing for a rig without drives."""

    def __init__(self, session: LiveSession) -> None:
        super().__init__()
        self._session, letter_px = session, self.fontMetrics().horizontalAdvance("0")
        self.steps = {
            name: [
                Button(text, partial(self._step, name, way), key, tip)
                for way, (text, key, tip) in zip((-1, 1), both, strict=True)
            ]
            for name, both in _STEPS.items()
        }
        self.step_um = QSpinBox(suffix=" µm", minimum=1, maximum=50_000, value=100)
        self.step_um.setToolTip("The length of a step")
        self.autofocus = Button("Autofocus", session.autofocus, "Ctrl+F", "Find the focus in this band")
        self.stack = QComboBox(editable=True)
        self.stack.setToolTip("One plane, auto, or FROM:TO:STEP in µm")
        self.stack.addItems([ONE_PLANE, "auto"])
        self.area = QLineEdit(placeholderText="one field")
        self.area.setToolTip("The width and height of a mosaic, such as 20x15")
        self.estimate = Note(colour=MUTED)
        self.stack.currentTextChanged.connect(self._ask)
        self.area.textChanged.connect(self._ask)
        for widget in (self.stack, self.area):
            widget.setFixedWidth(14 * letter_px)
        for button in (button for pair in self.steps.values() for button in pair):
            button.setFixedWidth(4 * letter_px)
        self._groups: dict[str, list[QWidget]] = {
            "focus": [QLabel("Focus"), *self.steps["focus"], self.autofocus],
            "x": [QLabel("Stage"), *self.steps["x"]],
            "y": [*self.steps["y"]],
            "any": [self.step_um],
            "stack": [QLabel("Stack"), self.stack],
            "area": [QLabel("Area, mm"), self.area],
        }
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 4, 10, 0)
        layout.setSpacing(4)
        for group in self._groups.values():
            for member in group:
                layout.addWidget(member)
            layout.addSpacing(letter_px // 2)
        layout.addWidget(self.estimate, 1)

    def refresh(self, state: LiveState) -> None:
        """Follow the session."""
        drives = {name: wiring.driver.manual for name, wiring in state.rig.devices.items() if wiring.kind == "axis"}
        motors = {name for name, manual in drives.items() if not manual}
        able = {name: name in motors for name in _STEPS}
        able |= {"any": bool(motors), "stack": "focus" in drives, "area": {"x", "y"} <= drives.keys()}
        self.setVisible(any(able.values()))
        for name, group in self._groups.items():
            for widget in group:
                widget.setVisible(able[name])
                widget.setEnabled(able[name] and state.camera is not None and not state.busy)
        self.estimate.say(state.estimate, MUTED)

    def _step(self, name: str, way: int) -> None:
        self._session.step_drive(name, way * self.step_um.value())

    def _ask(self) -> None:
        stack = self.stack.currentText().strip()
        self._session.set_extent(None if stack in ("", ONE_PLANE) else stack, self.area.text().strip() or None)
