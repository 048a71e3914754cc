"""The set-up list, and the tool that measures a set-up's pixel size on a ruler."""

import math

import pyqtgraph as pg
from PySide6.QtWidgets import QFormLayout, QLineEdit, QVBoxLayout, QWidget

from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.live.state import LiveState
from bandrig.analysis.errors import InputError
from bandrig.analysis.registration import pixel_size_um
from bandrig.window.choices import new_choice, refill
from bandrig.window.colours import BAD, MUTED, WARNING
from bandrig.window.live.parts import Button, Note, NumberBox, beside
from bandrig.window.live.picture import LivePicture


class SetupBox(QWidget):
    """Shows the form only while a ruler is being measured."""

    def __init__(self, session: LiveSession, picture: LivePicture) -> None:
        super().__init__()
        self._session, self._picture = session, picture
        self._marks: list[tuple[float, float]] = []
        self._listed: object = None
        self._line = pg.PlotDataItem(
            pen=pg.mkPen(BAD, width=2), symbol="+", symbolSize=16, symbolPen=BAD, symbolBrush=BAD
        )
        self._line.setZValue(50)
        picture.box.addItem(self._line, ignoreBounds=True)
        picture.box.clicked.connect(self._mark)
        self.setups = new_choice("The zoom and iris in use. Each has its pixel size and references", self._choose)
        self.measure = Button("Measure", self._toggle, "R", "Measure the pixel size on a ruler")
        self.measure.setCheckable(True)
        self.note = Note(colour=MUTED)
        self.length = NumberBox("mm")
        self.length.setMaximum(10_000)
        self.length.valueChanged.connect(self._explain)
        self.name = QLineEdit(placeholderText="such as zoom 2×")
        self.store = Button("Store the pixel size", self._store, "", "Write it into the rig file, under this set-up")
        self.store.lead(True)
        self._form = QWidget()
        form = QFormLayout(self._form)
        form.addRow("Length", self.length)
        form.addRow("Set-up", self.name)
        form.addRow(self.store)
        self._form.hide()
        layout = QVBoxLayout(self)
        layout.addLayout(beside(self.setups, self.measure, growing=self.setups))
        layout.addWidget(self.note)
        layout.addWidget(self._form)
        self.note.hide()
        for each in (form, layout):
            each.setContentsMargins(0, 0, 0, 0)

    def refresh(self, state: LiveState) -> None:
        """Follow the session."""
        # A cube in hand was taken at the present set-up, and so must its retakes be.
        free = not state.busy and state.capture is None
        self.setups.setEnabled(free)
        self.measure.setEnabled(free and state.picture is not None)
        if self.measure.isChecked() and not self.measure.isEnabled():
            self._show_form(False)
        if (listed := (state.setups, state.rig.spec.setup.name)) != self._listed or not free:
            self._listed = listed
            texts = [f"{name or 'Unnamed'}: " + (f"{um:.4g} µm" if um else "not measured") for name, um in state.setups]
            refill(self.setups, texts, [name for name, _ in state.setups].index(state.rig.spec.setup.name))

    def _choose(self) -> None:
        self._session.choose_setup(self._session.state.setups[self.setups.currentIndex()][0])

    def _toggle(self) -> None:
        self.name.setText(self._session.state.rig.spec.setup.name)
        self._show_form(self.measure.isChecked())

    def _show_form(self, shown: bool) -> None:
        self.measure.setChecked(shown)
        self._marks.clear()
        self.length.setValue(0)
        # It would hide the marks of a ruler along the top.
        self._picture.show_caption(not shown)
        for part in (self._form, self.note):
            part.setVisible(shown)
        self._explain()

    def _mark(self, x: float, y: float) -> None:
        if self.measure.isChecked() and self._picture.pixel_at(x, y):
            self._marks = [*self._marks[: len(self._marks) % 2], (x, y)]
            self._explain()
            if len(self._marks) == 2:
                # Anywhere else, the digits would choose a band and so its light.
                self.length.setFocus()
                self.length.selectAll()

    def _explain(self) -> None:
        self._line.setData([x for x, _ in self._marks], [y for _, y in self._marks])
        self.store.setEnabled(False)
        if len(self._marks) < 2:
            self.note.say("Click two marks of a ruler, as far apart as you can.", WARNING)
            return
        apart = f"The marks are {math.dist(*self._marks):.1f} px apart"
        if not self.length.value():
            self.note.say(f"{apart}. Type their distance.", WARNING)
            return
        try:
            size_um = pixel_size_um(self._marks[0], self._marks[1], self.length.value())
        except InputError as error:
            self.note.say(str(error), WARNING)
            return
        self.note.say(f"{apart}, so a pixel is {size_um:.4g} µm.")
        self.store.setEnabled(True)

    def _store(self) -> None:
        self.length.interpretText()
        size_um = pixel_size_um(self._marks[0], self._marks[1], self.length.value())
        self._session.store_setup(self.name.text().strip(), size_um)
        self._show_form(False)
        self._picture.setFocus()
