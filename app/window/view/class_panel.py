"""The list of classes, and what can be done with them."""

from functools import partial

from PySide6.QtCore import QModelIndex, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QColorDialog, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from bandrig.window.colours import BACKGROUND
from bandrig.window.theme import new_action
from bandrig.window.view.findings import Found
from bandrig.window.view.parts import column, row
from bandrig.window.view.session import ViewSession
from bandrig.window.view.work import REGION_COLOUR, SELECTION_COLOUR, SIGNS, Operation, Work

_NAME, _SPOT = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1
_TIPS: dict[Operation, str] = {
    "intersection": "A new class of the pixels in all of the chosen classes",
    "union": "A new class of the pixels in any of the chosen classes",
    "difference": "A new class of the pixels in the class chosen first, and in none of the others",
}


def _swatch(colour: str, hollow: bool) -> QIcon:
    patch = QPixmap(12, 12)
    patch.fill(QColor(colour))
    if hollow:
        with QPainter(patch) as painter:
            painter.fillRect(2, 2, 8, 8, QColor(BACKGROUND))
    icon = QIcon(patch)
    icon.addPixmap(patch, QIcon.Mode.Selected)
    return icon


class ClassPanel(QWidget):
    """A row for each class and spot, then the selection and the region. A double click renames one."""

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session, self.table = session, QTreeWidget()
        table = self.table
        table.setHeaderLabels(["Class or spot", "Pixels", "mm²", "Flagged"])
        table.setRootIsDecorated(False)
        table.setFrameShape(table.Shape.NoFrame)
        table.setSelectionMode(table.SelectionMode.ExtendedSelection)
        table.setEditTriggers(table.EditTrigger.NoEditTriggers)
        table.header().setStretchLastSection(False)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._listed: object = None

        table.setMinimumHeight(50)
        self.keep = new_action(self, "Keep", self._keep, "K", "Keep the selection as a class, or the region as a spot")
        self.combine = {
            operation: new_action(self, sign, partial(self._combine, operation), tip=_TIPS[operation])
            for operation, sign in SIGNS.items()
        }
        self.rename = new_action(self, "Rename", self._rename, "F2")
        self.recolour = new_action(self, "Colour…", self._recolour, tip="Choose the class's colour")
        self.delete = new_action(self, "Delete", self._delete, "Del", "Delete the chosen classes and spots")
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        table.addActions([self.keep, self.rename, self.recolour, self.delete])
        bar = row(self.keep, *self.combine.values(), None, self.recolour, self.delete)
        column(self, bar, table, growing=table)

        table.itemSelectionChanged.connect(self._chosen)
        table.itemDoubleClicked.connect(self._rename)
        table.itemChanged.connect(self._edited)
        session.changed.connect(self._show)
        session.found.connect(self._show)
        self._show()

    def chosen(self) -> list[str]:
        """The chosen classes, in the order in which they were clicked."""
        return [name for item in self.table.selectedItems() if (name := item.data(0, _NAME)) is not None]

    def chosen_spots(self) -> list[str]:
        """The names of the chosen spots."""
        return [name for item in self.table.selectedItems() if (name := item.data(0, _SPOT)) is not None]

    def _show(self) -> None:
        session, table = self.session, self.table
        work, findings, document = session.work, session.findings, session.document
        rows: list[tuple[str | None, str | None, str, str, Found | None]] = [
            (name, None, name, work.colour_of(name), findings.classes.get(name)) for name in work.names
        ]
        rows += [(None, name, name, work.spot_colour(name), findings.spots.get(name)) for name in work.spot_names]
        rows += [(None, None, "Selection", SELECTION_COLOUR, findings.selection)] * (work.selection is not None)
        rows += [(None, None, "Image region", REGION_COLOUR, findings.region)] * (session.region is not None)
        about = "≈ " if document is not None and document.thinned else ""
        with QSignalBlocker(table):
            while table.topLevelItemCount() > len(rows):
                table.takeTopLevelItem(len(rows))
            table.addTopLevelItems([QTreeWidgetItem() for _ in range(len(rows) - table.topLevelItemCount())])
            for place, (name, spot, text, colour, found) in enumerate(rows):
                item = table.topLevelItem(place)
                assert item is not None
                self._fill(item, name, spot, text, colour)
                item.setText(1, f"{about}{found.pixels:,}" if found else "…")
                item.setText(2, f"{about}{found.area_mm2:.4g}" if found and found.area_mm2 is not None else "")
                item.setText(3, f"{about}{found.flagged:,}" if found and found.flagged else "")
            if self._listed != (work.names, work.current) and work.current not in self.chosen():
                table.setCurrentIndex(QModelIndex())
                table.clearSelection()
                if work.current is not None and (item := table.topLevelItem(work.names.index(work.current))):
                    table.setCurrentItem(item)
            self._listed = work.names, work.current
        table.setColumnHidden(2, document is None or not document.cube.pixel_size_um)
        table.setColumnHidden(3, not any(found and found.flagged for *_, found in rows))
        self._enable()

    def _fill(self, item: QTreeWidgetItem, name: str | None, spot: str | None, text: str, colour: str) -> None:
        flags, font = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable, self.font()
        ticked = Qt.CheckState.Unchecked if name in self.session.work.hidden else Qt.CheckState.Checked
        font.setItalic(name is None and spot is None)
        wanted = {
            _NAME: name,
            _SPOT: spot,
            Qt.ItemDataRole.DisplayRole: text,
            Qt.ItemDataRole.FontRole: font,
            Qt.ItemDataRole.CheckStateRole: None if name is None else ticked.value,
            Qt.ItemDataRole.AccessibleDescriptionRole: colour,
        }
        # Any change to the row would put the old name back into an editor that the user is typing in.
        if all(item.data(0, role) == value for role, value in wanted.items()):
            return
        for role, value in wanted.items():
            item.setData(0, role, value)
        flags |= Qt.ItemFlag.ItemIsEditable if name or spot else Qt.ItemFlag.NoItemFlags
        item.setFlags(flags if name is None else flags | Qt.ItemFlag.ItemIsUserCheckable)
        item.setIcon(0, _swatch(colour, spot is not None))
        for place in (1, 2, 3):
            item.setTextAlignment(place, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def _enable(self) -> None:
        work, chosen = self.session.work, self.chosen()
        self.keep.setEnabled(self.session.document is not None)
        for action in self.combine.values():
            action.setEnabled(len(chosen) > 1)
        self.rename.setEnabled(work.current is not None or bool(self.chosen_spots()))
        self.recolour.setEnabled(work.current is not None)
        self.delete.setEnabled(bool(chosen or self.chosen_spots()))

    def _chosen(self) -> None:
        chosen = self.chosen()
        self.session.look(current=chosen[-1] if chosen else None)

    def _edited(self, item: QTreeWidgetItem) -> None:
        name, work = item.data(0, _NAME), self.session.work
        if (spot := item.data(0, _SPOT)) is not None:
            self.session.edit(lambda work: work.spots_renamed(spot, item.text(0)))
        elif item.text(0) != name:
            self.session.edit(lambda work: work.renamed(name, item.text(0)))
        else:
            shown = item.checkState(0) == Qt.CheckState.Checked
            self.session.look(hidden=work.hidden - {name} if shown else work.hidden | {name})

    def _keep(self) -> None:
        session = self.session
        if session.region is None or (session.work.selection is not None and not session.drew_in_image):
            session.edit(Work.kept)
        else:
            session.keep_region()
            work = session.work
            if item := self.table.topLevelItem(len(work.names) + len(work.spot_names) - 1):
                self.table.setCurrentItem(item)
        self._rename()

    def _combine(self, operation: Operation) -> None:
        self.session.edit(lambda work: work.combined(self.chosen(), operation))

    def _rename(self) -> None:
        work = self.session.work
        spots = [len(work.names) + work.spot_names.index(name) for name in self.chosen_spots()]
        places = spots if work.current is None else [work.names.index(work.current)]
        if places and (item := self.table.topLevelItem(places[-1])):
            self.table.editItem(item, 0)

    def _recolour(self) -> None:
        if (name := self.session.work.current) is not None:
            colour = QColorDialog.getColor(QColor(self.session.work.colour_of(name)), self, "The class's colour")
            if colour.isValid():
                self.session.edit(lambda work: work.coloured(name, colour.name()))

    def _delete(self) -> None:
        self.session.edit(lambda work: work.without(*self.chosen()).without_spots(*self.chosen_spots()))
