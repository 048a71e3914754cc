"""The controls of live view: the lamp, the band, the exposure and the gauges."""

import time
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractSpinBox, QCheckBox, QWidget

from bandrig.acquire.engine.shots import Shown
from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.live.state import LiveFrame, LiveState
from bandrig.analysis.frames.focus import sharpness
from bandrig.analysis.frames.monitor import Levels
from bandrig.window.choices import new_choice, refill
from bandrig.window.colours import MUTED, WARNING
from bandrig.window.live import words
from bandrig.window.live.gauges import FocusMeter, Histogram
from bandrig.window.live.parts import Button, Note, NumberBox, beside, fill_panel, heading
from bandrig.window.live.picture import LivePicture
from bandrig.window.theme import new_action

HISTOGRAM_S = 0.1
EXPOSURE_STEP = 2 ** (1 / 3)


class ViewingPanel(QWidget):
    """Whatever is done here, or to the picture, counts as using live view."""

    def __init__(self, session: LiveSession, picture: LivePicture, overlay: QWidget) -> None:
        super().__init__()
        self._session, self._picture = session, picture
        self._histogram_due_s = 0.0
        self._focused_on: object = None
        self._listed: object = None
        self._shown_ms: float | None = None
        self.lamp, self.lit = Note(size=1.25, bold=True), Note()
        self.live = Button("Live view", lambda: self._toggle("object"), "L", "Live view on or off")
        self.white = Button("On white", lambda: self._toggle("white"), "W", "Live view of the white tile")
        self.band = new_choice("The band of live view (1 to 9, Page Up, Page Down)", self._choose_band, letters=8)
        self.exposure = NumberBox("ms")
        self.exposure.setKeyboardTracking(False)
        self.exposure.setStepType(QAbstractSpinBox.StepType.AdaptiveDecimalStepType)
        self.exposure.setToolTip("The exposure of live view ([ and ])")
        self.exposure.valueChanged.connect(session.set_exposure)
        self.exposure.editingFinished.connect(lambda: picture.setFocus() if self.exposure.hasFocus() else None)
        self.meter = Button("Meter", lambda: session.set_exposure(None), "M", "Expose for the brightest part")
        self.match = Button("As capture", session.match_exposure, "A", "Use the capture's exposure")
        self.exposure_note = Note()
        self.exposure_note.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.exposure_note.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.histogram, self.focus = Histogram(), FocusMeter()
        self.histogram.setMaximumHeight(320)
        self.marks = QCheckBox("Mark clipped pixels")
        self.marks.setChecked(True)
        self.marks.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.marks.setToolTip(new_action(self, "Mark clipped pixels in orange", self.marks.click, "C").toolTip())
        self.marks.toggled.connect(picture.mark_clipping)
        self.reset_peak = Button("Reset peak", self._refocus, "P", "Forget the focus peak")
        self.fit = Button("Fit", picture.fit, "F", "Show the whole frame")
        self.actual = Button("1:1", picture.actual_size, "Z", "One screen pixel for each of the camera")
        for button in (self.live, self.white):
            button.setCheckable(True)
        for button in (self.fit, self.actual):
            button.setFixedWidth(7 * self.fontMetrics().horizontalAdvance("0"))
        self._add_keys()
        picture.moved.connect(self._refocus)
        picture.box.clicked.connect(session.stay_lit)
        fill_panel(
            self,
            36,
            *(self.lamp, self.lit, beside(self.live, self.white)),
            *(heading("Band"), self.band),
            *(heading("Exposure"), self.exposure, beside(self.meter, self.match), self.exposure_note),
            *(self.histogram, self.marks),
            *(heading("Focus"), self.focus, beside(self.reset_peak, self.fit, self.actual)),
            overlay,
            growing=(self.histogram,),
        )

    def refresh(self, state: LiveState) -> None:
        """Follow the session."""
        self.lamp.say(*words.lamp(state))
        self.lit.say(words.lit_time(state))
        free = state.camera is not None and not state.busy
        for button, shown in ((self.live, "object"), (self.white, "white")):
            button.setChecked(state.viewing == shown)
            button.setEnabled(free)
        if state.prompt:
            self.live.setChecked(state.watching)
            self.live.setEnabled(state.camera is not None)
        if (state.rig, state.band) != self._listed:
            self._listed = state.rig, state.band
            refill(self.band, [band.name for band in state.rig.spec.bands], state.band)
        self.band.setEnabled(not state.busy)
        self._refresh_exposure(state, free)

    def measure(self, picture: LiveFrame, levels: Levels, state: LiveState) -> None:
        """Put a new frame on the gauges."""
        if time.monotonic() >= self._histogram_due_s or not state.live:
            self._histogram_due_s = time.monotonic() + HISTOGRAM_S
            self.histogram.show_levels(levels)
        # A peak means nothing in another band or of another scene, and clipping changes it with the exposure.
        if (focused_on := (state.viewing, state.prompt, picture.band, state.exposure_ms)) != self._focused_on:
            self._focused_on = focused_on
            self.focus.reset()
        if state.live:
            self.focus.measure(sharpness(self._picture.in_sight(picture.frame)))

    def clear(self) -> None:
        """Empty the gauges."""
        self.histogram.clear()
        self.focus.reset()

    def _choose_band(self) -> None:
        self._session.select_band(self.band.currentIndex())

    def _refresh_exposure(self, state: LiveState, free: bool) -> None:
        limits_ms = state.camera and state.camera.exposure_range_ms
        note, differs = words.exposure_note(state)
        self.exposure_note.say(note, WARNING if differs else MUTED)
        self.exposure.setEnabled(free and bool(limits_ms))
        self.meter.setEnabled(self.exposure.isEnabled() and state.viewing is not None)
        self.match.setEnabled(self.exposure.isEnabled() and differs)
        if state.camera is None:
            return
        self.histogram.set_full_scale(state.camera.full_scale)
        capture_ms = state.capture_exposure_ms(state.band)
        shown_ms = state.exposure_ms or capture_ms or self._shown_ms or state.camera.exposure_ms
        # Only a change is written, so that what is being typed stays.
        if shown_ms != self._shown_ms:
            self._shown_ms = shown_ms
            shortest_ms, longest_ms = limits_ms or (0.0, shown_ms or 0.0)
            self.exposure.blockSignals(True)
            most_ms = max(state.rig.spec.metering.max_exposure_ms, shown_ms or 0)
            self.exposure.setRange(max(shortest_ms, 0.001), min(longest_ms, most_ms))
            self.exposure.setValue(shown_ms or 0)
            self.exposure.blockSignals(False)

    def _toggle(self, shown: Shown) -> None:
        state = self._session.state
        self._session.view(None if (state.watching if state.prompt else state.viewing == shown) else shown)
        self._picture.setFocus()

    def _refocus(self) -> None:
        self.focus.reset()
        self._session.stay_lit()

    def _scale_exposure(self, factor: float) -> None:
        if self.exposure.isEnabled():
            self.exposure.setValue(self.exposure.value() * factor)

    def _add_keys(self) -> None:
        session = self._session

        def choose(band: int) -> None:
            if band < len(session.state.rig.spec.bands):
                session.select_band(band)

        for number in range(1, 10):
            new_action(self, "", partial(choose, number - 1), str(number))
        new_action(self, "Next band", lambda: session.select_band(session.state.band + 1), "PgDown")
        new_action(self, "Band before", lambda: session.select_band(session.state.band - 1), "PgUp")
        new_action(self, "Longer exposure", lambda: self._scale_exposure(EXPOSURE_STEP), "]")
        new_action(self, "Shorter exposure", lambda: self._scale_exposure(1 / EXPOSURE_STEP), "[")
        new_action(self, "Zoom in", lambda: self._picture.zoom(1.5), "+")
        new_action(self, "Zoom out", lambda: self._picture.zoom(1 / 1.5), "-")
