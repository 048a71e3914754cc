"""Each band's verdict, with a button to take it again."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from bandrig.acquire.live.state import LiveState
from bandrig.acquire.store.records import BandResult
from bandrig.window.colours import MUTED, RAISED, TEXT
from bandrig.window.live.parts import Button
from bandrig.window.live.words import VERDICTS

_TITLES = ("Band", "ms", "SNR", "Verdict", "")


class VerdictTable(QTableWidget):
    """Before there is a verdict, it lists the bands with the exposures that they will get.

    Attributes:
        retakes: Each band's button, by its name.

    Signals:
        retake: The names of the bands to take again.
    """

    retake = Signal(list)

    def __init__(self) -> None:
        super().__init__(0, len(_TITLES))
        self.retakes: dict[str, Button] = {}
        self._shown: object = None
        self.setHorizontalHeaderLabels(_TITLES)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setMinimumSectionSize(5 * self.fontMetrics().horizontalAdvance("0"))
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() * 8 // 5)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setShowGrid(False)
        self.setStyleSheet(f"QTableView {{ selection-background-color: {RAISED}; selection-color: {TEXT}; }}")
        self.setToolTip("Exposure, and the signal-to-noise ratio of a white pixel. Click a band to see it.")

    def refresh(self, state: LiveState) -> None:
        """Follow the session."""
        self.setEnabled(not state.busy)
        shown = (state.rig, state.capture, id(state.judged), id(state.references), state.correction, state.misfit)
        if shown == self._shown:
            return
        self._shown, self.retakes = shown, {}
        judged = state.verdicts
        self.setRowCount(0)
        self.setRowCount(len(judged or state.rig.spec.bands))
        for row in range(self.rowCount()):
            if judged:
                self._judged(row, judged[row])
                continue
            name = state.rig.spec.bands[row].name
            kept = state.capture is not None and name in state.capture.taken
            self._fill(row, name, state.capture_exposure_ms(row), None, "kept" if kept else "–", MUTED)
        rows_px = self.verticalHeader().length() + self.horizontalHeader().sizeHint().height() + 2 * self.frameWidth()
        self.setMaximumHeight(max(rows_px, self.minimumHeight()))
        if doubtful := [row for row, band in enumerate(judged) if band.verdict != "pass"]:
            self.scrollTo(self.model().index(doubtful[0], 0))

    def _judged(self, row: int, band: BandResult) -> None:
        self._fill(row, band.name, band.exposure_ms, band.white_snr, *VERDICTS[band.verdict])
        button = self.retakes[band.name] = Button("Retake", partial(self.retake.emit, [band.name]))
        button.setToolTip("Take this band again. The old take is kept in the file.")
        button.setMinimumHeight(0)
        button.setFixedWidth(10 * self.fontMetrics().horizontalAdvance("0"))
        button.lead(band.verdict == "fail")
        self.setCellWidget(row, len(_TITLES) - 1, button)

    def _fill(self, row: int, name: str, ms: float | None, snr: float | None, verdict: str, colour: str) -> None:
        texts = (name, "–" if ms is None else f"{ms:.4g}", "–" if snr is None else f"{snr:.0f}", verdict)
        for column, text in enumerate(texts):
            item = QTableWidgetItem(text)
            item.setForeground(QColor(colour if column == len(texts) - 1 else TEXT))
            self.setItem(row, column, item)
