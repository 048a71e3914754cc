"""The tab in which spots teach a classifier, a library names things, and pixels are unmixed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import get_args

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from bandrig.analysis.materials.unmixing import Mixing
from bandrig.analysis.multivariate.tables import Table
from bandrig.analysis.progress import Progress
from bandrig.window.choices import new_choice, refill
from bandrig.window.theme import new_action
from bandrig.window.view import asking, pictures
from bandrig.window.view.document import Document
from bandrig.window.view.materials import Change, describe, learn, name_pixels, separate
from bandrig.window.view.parts import column, muted_label, row
from bandrig.window.view.session import ViewSession

_SPECTRA = "Spectra (*.csv *.tsv *.txt *.xlsx *.cgats *.cxf *.ti3 *.hdr *.sli)"
_MOST_FOUND = 12


class TableView(QTreeWidget):
    """A `Table` to read."""

    def __init__(self) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setFrameShape(self.Shape.NoFrame)
        self.setMinimumHeight(40)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)

    def show_table(self, table: Table | None) -> None:
        """Replace the rows. Without any, the view is hidden."""
        header, *rows = (table.cells() if table else []) or [[]]
        self.clear()
        self.setColumnCount(len(header))
        self.setHeaderLabels(header)
        self.addTopLevelItems([QTreeWidgetItem(cells) for cells in rows])
        self.setVisible(bool(rows))


class MaterialsPanel(QWidget):
    """Above, the colour and the best match of all that is drawn. Below, the table of the last model.

    Signals:
        ready: The kind of picture that shows a new result.
    """

    ready = Signal(str)

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session, self.drawn, self.result = session, TableView(), TableView()
        self.advice, self.caption = muted_label(), muted_label()
        for label in (self.advice, self.caption):
            label.setWordWrap(True)
            label.setContentsMargins(6, 2, 6, 2)
            label.setMinimumHeight(1)
        self.classify = new_action(self, "Classify", self._classify, "C", "Learn a class from the spots of each name")
        self.match = new_action(self, "Match…", self._match, "M", "Name pixels, spots and classes from a library")
        self.unmix = new_action(self, "Unmix", self._unmix, "U", "Find the amounts of some endmembers in each pixel")
        self.endmembers = new_choice("The endmembers to unmix into", lambda: None, letters=9)
        self.mixing = new_choice("How they mix", lambda: None, [each.title() for each in get_args(Mixing)])
        bar = row(self.classify, self.match, None, self.unmix, self.endmembers, self.mixing)
        column(self, bar, self.drawn, self.advice, self.result, self.caption).addStretch(0)
        for view in (self.drawn, self.result):
            self.layout().setStretchFactor(view, 1)  # type: ignore[union-attr]
        session.opened.connect(self._start)
        session.changed.connect(self._show_result)
        session.found.connect(self._describe)
        self._start()

    def load_library(self, path: Path) -> None:
        """Match every pixel with a file of spectra, and from now on all that is drawn."""
        bands = self.session.how.bands
        self._run(lambda document, progress: name_pixels(document, path, bands, progress), pictures.MATCH)

    def showEvent(self, event: QShowEvent) -> None:
        self._describe()

    def _start(self) -> None:
        document = self.session.document
        most = min(document.cube.shape[0] + 1, _MOST_FOUND) if document else 2
        refill(self.endmembers, ["the spots", *(f"{count} found" for count in range(2, most + 1))], 0)
        for action in (self.classify, self.match, self.unmix):
            action.setEnabled(document is not None)
        self._show_drawn(Table(""))
        self._show_result()

    def _classify(self) -> None:
        spots, how = self.session.spots, self.session.how
        self._run(lambda document, progress: learn(document, spots, how, progress), pictures.CLASSES)

    def _match(self) -> None:
        document = self.session.document
        if document and (path := asking.existing(self, "Open a library of spectra", document.path.parent, _SPECTRA)):
            self.load_library(path)

    def _unmix(self) -> None:
        chosen, bands = self.endmembers.currentIndex(), self.session.how.bands
        endmembers, mixing = chosen + 1 if chosen else self.session.spots, get_args(Mixing)[self.mixing.currentIndex()]
        self._run(
            lambda document, progress: separate(document, endmembers, mixing, bands, progress), pictures.ABUNDANCE
        )

    def _run(self, job: Callable[[Document, Progress], Change], kind: str) -> None:
        def adopt(change: Change) -> None:
            self.session.materials = replace(self.session.materials, **change)
            self.session.changed.emit()
            self.ready.emit(kind)
            self._describe()

        self.session.on_document(job, adopt)

    def _show_result(self) -> None:
        table = self.session.materials.table
        if table is not getattr(self, "_shown", self):
            self._shown = table
            self.result.show_table(table)
            hint = "Draw on each material in the image, press K and name it. Spots of one name are one class."
            self.caption.setText(table.caption if table else hint)

    def _describe(self) -> None:
        session = self.session
        if (document := session.document) is not None and self.isVisible():
            findings, matcher = session.findings, session.materials.matcher
            session.sums.submit(lambda _: describe(document, findings, matcher), self._show_drawn, key="materials")

    def _show_drawn(self, table: Table) -> None:
        self.drawn.show_table(table)
        self.advice.setText("\n".join(table.caption.splitlines()[:3]))
        self.advice.setVisible(bool(table.caption))
