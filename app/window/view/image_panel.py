"""The image, with the choice of what it shows."""

import math
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QSlider, QWidget

from bandrig.analysis.browsing.excerpt import excerpt_step, read_excerpt
from bandrig.analysis.multivariate import FeatureSpace
from bandrig.analysis.progress import Progress
from bandrig.window.choices import new_choice, refill
from bandrig.window.colours import BACKGROUND, TEXT, rgba
from bandrig.window.drawing import Outline
from bandrig.window.image_pane import ImagePane, Layer
from bandrig.window.theme import new_action
from bandrig.window.view import pictures
from bandrig.window.view.findings import label_image
from bandrig.window.view.key import Key
from bandrig.window.view.parts import column, row
from bandrig.window.view.pictures import KINDS, Picture, Sources, render
from bandrig.window.view.session import ViewSession
from bandrig.window.view.sheet import Sheet
from bandrig.window.view.work import REGION_COLOUR, SELECTION_COLOUR, Mask

DETAIL_PIXELS = 2_500_000
_SETTLED_MS = 200
_REGION_OPACITY = 0.35


class ImagePanel(QWidget):
    """Shows the preview and, once the view rests on a part of a thinned cube, that part in full detail."""

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session, self.pane, self.key = session, ImagePane(), Key()
        self.preview, self.detail = Sheet(self.pane, 20), Sheet(self.pane, 30)
        self._region, self._outline = Layer(self.pane.box, 40), Outline(self.pane.box)
        self._spots: list[pg.GraphicsItem] = []
        self.picture: Picture | None = None
        self._choices: dict[str, tuple[int, ...]] = {}
        self._asked: object = None
        self.settling = QTimer(self, singleShot=True, interval=_SETTLED_MS)
        self.settling.timeout.connect(self._read_detail)

        self.kind = new_choice("What to show (keys 1 to 9, and 0)", self._refresh, KINDS)
        self.kind.setMaxVisibleItems(len(KINDS))
        self.kind.setMinimumWidth(self.fontMetrics().horizontalAdvance(pictures.FALSE_COLOUR) + 30)
        self.options = [new_choice("Step with [ and ]", self._options_chosen) for _ in range(3)]
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setMaximum(100)
        self.opacity.setValue(85)
        self.opacity.setFixedWidth(52)
        self.opacity.setToolTip("How strongly the overlay covers the picture")
        self.overlay = new_action(self, "Overlay", self._cover, "O", "Show classes and selection on the picture")
        self.overlay.setCheckable(True)
        self.overlay.setChecked(True)
        fit = new_action(self, "Fit", self.pane.fit, "F", "Show the whole image")
        new_action(self, "Zoom in", partial(self.pane.zoom, 1.5), "+")
        new_action(self, "Zoom in", partial(self.pane.zoom, 1.5), "=")
        new_action(self, "Zoom out", partial(self.pane.zoom, 1 / 1.5), "-")
        new_action(self, "Previous", partial(self.step, -1), "[")
        new_action(self, "Next", partial(self.step, 1), "]")
        for number, kind in enumerate(KINDS[:10], 1):
            new_action(self, kind, partial(self.choose, kind), str(number % 10))
        bar = row(self.kind, *self.options, None, self.overlay, self.opacity, fit)
        self.framed = QWidget()
        column(self.framed, self.pane, self.key, growing=self.pane)
        column(self, bar, self.framed, growing=self.framed)

        self.overlay.toggled.connect(self._cover)
        self.opacity.valueChanged.connect(self._cover)
        self.pane.hovered.connect(self._point)
        self.pane.box.drawing.connect(partial(session.stroke_in_image, done=False))
        self.pane.box.drawn.connect(partial(session.stroke_in_image, done=True))
        self.pane.box.sigRangeChanged.connect(self._unsettle)
        session.opened.connect(self._start)
        session.files.busy_changed.connect(self._notify)
        session.changed.connect(self._refresh)
        session.found.connect(self._show_findings)
        session.brushed.connect(self._show_stroke)
        self._cover()
        self._start()

    def sources(self) -> Sources | None:
        """What pictures can be made from now."""
        session = self.session
        if session.document is None:
            return None
        return Sources(session.document, session.work.model, session.predictor, session.materials)

    def choose(self, kind: str) -> None:
        """Show a kind of picture, if it can be made."""
        if (sources := self.sources()) and sources.offers(kind):
            self.kind.setCurrentText(kind)
            self._refresh()

    def step(self, by: int) -> None:
        """Go to the next or the previous band or component."""
        if not self.options[0].isVisibleTo(self):
            self.choose(pictures.BAND)
        elif count := self.options[0].count():
            self.options[0].setCurrentIndex((self.options[0].currentIndex() + by) % count)
            self._options_chosen()

    def _start(self) -> None:
        document = self.session.document
        self._choices, self._asked, self.picture = {}, None, None
        self.preview.start(document.preview if document else None)
        self.detail.start(None)
        self.key.describe(None)
        self.kind.setCurrentIndex(0)
        if document is not None and document.cube.status != "complete":
            # One missing band makes every colour picture black.
            self.kind.setCurrentText(pictures.BAND)
            self._choices[pictures.BAND] = (0,)
        self.pane.image_shape = document.cube.shape[1:] if document else None
        self.pane.set_pixel_size(document.cube.pixel_size_um if document else None)
        self._notify()
        self.pane.fit()
        for box in self.options:
            box.hide()
        if sources := self.sources():
            # A band is quicker to draw than true colour, and stands in for it meanwhile.
            band = sources.options(pictures.BAND)[1]
            self.session.paints.submit(lambda progress: render(sources, pictures.BAND, band), self.preview.show_picture)

    def _notify(self) -> None:
        empty = "Opening…" if self.session.files.busy else "No cube is open. Open one with Ctrl+O, or drop it here."
        self.pane.set_notice("" if self.session.document else empty)

    def _options_chosen(self) -> None:
        shown = (box.currentIndex() for box in self.options if box.isVisibleTo(self))
        self._choices[self.kind.currentText()] = tuple(shown)
        self._refresh()

    def _refresh(self) -> None:
        if (sources := self.sources()) is None:
            return
        items = self.kind.model()
        assert isinstance(items, QStandardItemModel)
        # A calibration may bring true colour only after another picture has had to stand in.
        gained_colour = sources.offers(KINDS[0]) and not items.item(0).isEnabled()
        for index, kind in enumerate(KINDS):
            items.item(index).setEnabled(sources.offers(kind))
        if gained_colour or not sources.offers(self.kind.currentText()):
            fallback = pictures.FALSE_COLOUR if sources.document.cube.shape[0] > 2 else pictures.BAND
            self.kind.setCurrentText(KINDS[0] if sources.offers(KINDS[0]) else fallback)
        kind = self.kind.currentText()
        names, default = sources.options(kind)
        chosen = self._choices[kind] = tuple(min(index, len(names) - 1) for index in self._choices.get(kind, default))
        for place, box in enumerate(self.options):
            box.setVisible(place < len(chosen))
            if place < len(chosen):
                refill(box, names, chosen[place])
        if (asked := (kind, chosen, sources.needed_for(kind))) != self._asked:
            self._asked = asked
            self.session.paints.submit(
                lambda progress: render(sources, kind, chosen), self._show_picture, key="picture"
            )

    def _show_picture(self, picture: Picture) -> None:
        before = self.picture.legend.colour_map if self.picture else None
        if picture.legend.colour_map not in (before, None, "grey"):
            # Under the overlay its colours would not match their key.
            self.overlay.setChecked(False)
        self.picture = picture
        self.preview.show_picture(picture)
        self.key.describe(picture.legend)
        self._drop_detail()

    def _show_findings(self) -> None:
        findings = self.session.findings
        self.preview.show_classes(findings.labels, findings.work)
        self.preview.show_spotlight(findings.selection.mask if findings.selection else None, SELECTION_COLOUR)
        self._show_region(findings.region.mask if findings.region else None)
        document, region = self.session.document, self.session.region_spot
        self._outline.trace(region.outlines(document.cube) if document and region and findings.region else [])
        self._show_spots()
        self._drop_detail()

    def _show_spots(self) -> None:
        work, document = self.session.findings.work, self.session.document
        while self._spots:
            self.pane.box.removeItem(self._spots.pop())
        for spot in work.spots if document else ():
            outlines, colour = spot.outlines(document.cube) if document else [], work.spot_colour(spot.name)
            for x, y in (np.vstack([each, each[:1]]).T for each in outlines):
                self._spots += [
                    pg.PlotCurveItem(x, y, pen=pg.mkPen(c, width=w)) for c, w in ((BACKGROUND, 4), (colour, 2))
                ]
            self._spots.append(name := pg.TextItem(spot.name, TEXT, anchor=(0, 1), fill=rgba(BACKGROUND, 0.7)))
            name.setPos(*outlines[0].min(axis=0))
        for item in self._spots:
            item.setZValue(90)
            self.pane.box.addItem(item, ignoreBounds=True)

    def _show_stroke(self, mask: Mask, colour: str, in_image: bool) -> None:
        if in_image:
            self._show_region(mask)
        else:
            self.session.files.cancel("detail")
            self.detail.start(None)
            self.overlay.setChecked(True)
            self.preview.show_spotlight(mask, colour)

    def _show_region(self, mask: Mask | None) -> None:
        step = self.preview.excerpt.step if self.preview.excerpt else 1
        self._region.show_labels(mask, [rgba(REGION_COLOUR, _REGION_OPACITY)], step)

    def _cover(self) -> None:
        opacity = self.opacity.value() / 100 * self.overlay.isChecked()
        self.preview.set_opacity(opacity)
        self.detail.set_opacity(opacity)
        self._region.setVisible(self.overlay.isChecked())

    def _point(self, pixel: tuple[int, int] | None) -> None:
        if self.pane.box.in_stroke:
            return
        for excerpt in (self.detail.excerpt, self.preview.excerpt):
            if pixel and excerpt and (index := excerpt.index_of(*pixel)):
                self.session.pointed.emit(excerpt, index)
                return
        self.session.pointed.emit(None, None)

    def _unsettle(self) -> None:
        if self.session.document is not None and self.session.document.thinned:
            self.settling.start()

    def _drop_detail(self) -> None:
        self.session.files.cancel("detail")
        self.detail.start(None)
        self._unsettle()

    def _read_detail(self) -> None:
        sources, picture, kind = self.sources(), self.picture, self.kind.currentText()
        # The class behind a prediction's error is known on the preview alone.
        if sources is None or picture is None or kind == pictures.PREDICTION_ERROR:
            return
        cube, work, chosen = sources.document.cube, self.session.work, self._choices[kind]
        across, down = (
            np.clip(ends, 0, size) for ends, size in zip(self.pane.box.viewRange(), cube.shape[:0:-1], strict=True)
        )
        rows, columns = (slice(math.floor(low), math.ceil(high)) for low, high in (down, across))
        pixels = (rows.stop - rows.start) * (columns.stop - columns.start)
        if not 0 < excerpt_step(cube.shape[0], pixels, DETAIL_PIXELS) < sources.document.preview.step:
            return

        def read(progress: Progress) -> Any:
            excerpt = read_excerpt(cube, (rows, columns), DETAIL_PIXELS, progress)
            labels = selected = None
            if work.model is not None:
                space = FeatureSpace(work.model, excerpt.cube)
                labels, selected = (
                    label_image(work, space.masks(work.recipe)),
                    work.selection and space.select(work.selection),
                )
            return excerpt, render(sources, kind, chosen, excerpt.cube, picture.legend.limits), labels, selected

        def show(read: Any) -> None:
            excerpt, detailed, labels, selected = read
            self.detail.start(excerpt)
            self.detail.show_picture(detailed)
            self.detail.show_classes(labels, work)
            self.detail.show_spotlight(selected, SELECTION_COLOUR)

        self.session.files.submit(read, show, key="detail")
