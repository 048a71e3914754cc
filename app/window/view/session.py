"""The state that the panels share, and the signals that link them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Qt, Signal

from bandrig.analysis.errors import InputError
from bandrig.analysis.materials import Spot, Spots, load_spots
from bandrig.analysis.multivariate import Recipe, segment
from bandrig.window.view.document import ComponentOptions, Document
from bandrig.window.view.findings import Finder, Findings
from bandrig.window.view.history import History
from bandrig.window.view.materials import MaterialModels
from bandrig.window.view.pictures import Predictor
from bandrig.window.view.work import (
    REGION_COLOUR,
    Axes,
    Mask,
    Operation,
    Work,
    combined_masks,
    polygon_shape,
    spot_after,
)
from bandrig.window.worker import Worker

_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
_HELD: dict[Qt.KeyboardModifier, Operation] = {
    _SHIFT: "union",
    _CONTROL: "intersection",
    _SHIFT | _CONTROL: "difference",
}


class ViewSession(QObject):
    """One cube and the work on it.

    Only `files` reads the cube's file, since not every reader serves two threads. `sums` and `paints` work on what is
    in memory, so that drawing never waits for an export or a picture.

    Signals:
        opened: Another cube, or none, is the `document`.
        changed: The work, the calibration, the predictor or the materials have changed.
        found: `findings` has caught up with a change.
        brushed: The mask and colour of a stroke in progress, and whether it is in the image.
        pointed: The excerpt and its (row, column) under the cursor, or None twice.
        said, warned, failed: Something to tell the user.
    """

    opened = Signal()
    changed = Signal()
    found = Signal()
    brushed = Signal(object, str, bool)
    pointed = Signal(object, object)
    said = Signal(str)
    warned = Signal(str)
    failed = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.files, self.sums, self.paints = self._workers = Worker(self), Worker(self), Worker(self)
        for worker in self._workers:
            worker.failed.connect(self.failed)
            worker.warned.connect(self.warned)
        self.document: Document | None = None
        self.history, self.findings = History(), Findings()
        self.region: Mask | None = None
        self.region_spot: Spot | None = None
        self.drew_in_image = False
        self.materials = MaterialModels()
        self.predictor: Predictor | None = None
        self.operation: Operation | None = None
        self.plots: list[Axes] = []
        self._finder: Finder | None = None

    @property
    def work(self) -> Work:
        """What is drawn now."""
        return self.history.work

    @property
    def how(self) -> ComponentOptions:
        """How the present components were fitted."""
        return ComponentOptions.of(self.work.model)

    @property
    def spots(self) -> Spots:
        """The spots, as they are saved."""
        return Spots(self.work.spots, self.document.cube.shape[:0:-1] if self.document else None)

    @property
    def busy(self) -> bool:
        """Whether anything is still being worked out."""
        return any(worker.busy for worker in self._workers)

    def open(
        self,
        path: Path,
        reading: Mapping[str, Any] | None = None,
        recipe: Path | None = None,
        calibration: Path | None = None,
        how: ComponentOptions | None = None,
        spots: Path | None = None,
    ) -> None:
        """Show a cube, then fit its components or load a recipe's. If it cannot be opened, the open cube stays."""
        given_up = self.work.classes, self.work.spots

        def fit_instead(message: str) -> None:
            self.failed.emit(message)
            self.fit(how or ComponentOptions())

        def show(document: Document) -> None:
            unsaved = self.history.unsaved or self.history.unsaved_spots
            if unsaved and (self.work.classes, self.work.spots) != given_up:
                document.cube.close()
                self.failed.emit(f"{path.name} was not opened, since the classes changed meanwhile. Open it again.")
                return
            self._set_document(document)
            if document.warning:
                self.warned.emit(document.warning)
            if calibration is not None:
                self.calibrate(calibration)
            if recipe is not None:
                self.load_recipe(recipe, fit_instead)
            elif document.cube.shape[0] > 1:
                self.fit(how or ComponentOptions())
            if spots is not None:
                self.load_spots(spots)

        self.files.submit(lambda progress: Document.open(path, reading, progress), show, key="open")

    def stop(self) -> None:
        """Give up the long work: opening, fitting, regressing and exporting."""
        self.files.cancel()
        self.sums.cancel("regression")
        self.said.emit("Stopped.")

    def release(self) -> None:
        """Stop reading, and return once the file is closed."""
        self.files.cancel()
        self._set_document(None)
        self.files.wait()

    def _set_document(self, document: Document | None) -> None:
        self.sums.cancel()
        self.paints.cancel()
        self.files.cancel("detail")
        if (old := self.document) is not None:
            self.files.submit(lambda progress: old.cube.close())
        self.document, self._finder = document, Finder(document) if document else None
        self.history, self.findings, self.region, self.predictor = History(), Findings(), None, None
        self.materials = MaterialModels()
        self.opened.emit()
        self.found.emit()
        self._refresh()

    def close(self) -> None:
        """Stop all work and release the file."""
        for worker in self._workers:
            worker.close()
        if self.document is not None:
            self.document.cube.close()

    def fit(self, how: ComponentOptions, to_region: bool = False) -> None:
        """Fit new components. The classes belong to the old ones and go, until undone."""
        region = self.region if to_region else None
        self.on_document(lambda document, progress: Work(document.fit(how, region, progress)), self._start_from)

    def load_recipe(self, path: Path, failed: Callable[[str], object] | None = None) -> None:
        """Replace the model and the classes with a recipe's."""

        def adopt(recipe: Recipe) -> None:
            self._start_from(Work.of(recipe))
            self.history.mark_saved()
            self.changed.emit()
            self.said.emit(f"Loaded {path.name}.")

        self.on_document(lambda document, progress: document.read_recipe(path, progress), adopt, failed)

    def load_spots(self, path: Path) -> None:
        """Replace the spots with those of a file."""

        def read(document: Document, progress: object) -> Spots:
            spots = load_spots(path)
            spots.require_match(document.cube)
            for spot in spots.spots:
                spot.outlines(document.cube)
            return spots

        def adopt(spots: Spots) -> None:
            self.history.do(replace(self.work, spots=spots.spots))
            self.history.mark_spots_saved()
            self._refresh()

        self.on_document(read, adopt)

    def keep_region(self) -> None:
        """Make the region a spot, under a new name."""
        if self.region is not None and (spot := self.region_spot) is not None:
            self.region = None
            self.edit(lambda work: work.with_spot(spot))

    def find_classes(self, count: int | None) -> None:
        """Replace the classes with those that k-means finds, until undone."""
        recipe = Recipe(self.work.model)
        self.on_document(
            lambda document, progress: segment(document.preview.cube, recipe, classes=count, progress=progress).recipe,
            lambda found: self._start_from(Work.of(found)),
        )

    def calibrate(self, path: Path | None) -> None:
        """Reconstruct spectra and colour with a calibration's file, or with None show the bands again."""

        def adopt(document: Document) -> None:
            self.document, self._finder = document, Finder(document)
            # The spectra that were found lie on the other axis.
            self.findings = replace(self.findings, classes={}, spots={}, selection=None, region=None)
            self._refresh()

        self.on_document(
            lambda document, progress: document.calibrated(path) if path else replace(document, calibration=None), adopt
        )

    def edit(self, change: Callable[[Work], Work]) -> None:
        """Take a step that can be undone. One that is refused gives its message."""
        try:
            self.history.do(change(self.work))
        except InputError as error:
            self.failed.emit(str(error))
        self._refresh()

    def look(self, **how: Any) -> None:
        """Change which class is current or which are hidden, which is no step to undo."""
        self.history.work = replace(self.work, **how)
        self._refresh()

    def undo(self) -> None:
        """Go one step back."""
        self.history.undo()
        self._refresh()

    def redo(self) -> None:
        """Go one step forward."""
        self.history.redo()
        self._refresh()

    def deselect(self) -> None:
        """Drop the selection and the region."""
        self.region = None
        self.edit(lambda work: replace(work, selection=None))

    def set_plots(self, plots: list[Axes]) -> None:
        """Say which score plots are shown."""
        self.plots = plots
        self._find()

    def set_predictor(self, predictor: Predictor | None) -> None:
        """Choose the regression model whose prediction can be shown."""
        self.predictor = predictor
        self.changed.emit()

    def stroke_in_plot(self, axes: Axes, outline: NDArray[np.float64], held: Qt.KeyboardModifier, done: bool) -> None:
        """Light a lasso's pixels while it is drawn, and apply it when `done`."""
        operation = _HELD.get(held & (_SHIFT | _CONTROL), self.operation)
        if (cloud := self.findings.clouds.get(axes)) is None or self.findings.work.model is not self.work.model:
            return
        if done:
            self.drew_in_image = False
            self.edit(lambda work: work.drawn(polygon_shape(axes, outline), operation) if len(outline) > 2 else work)
            return
        target = self.work.current if operation else None
        base = self.findings.of(target)
        mask = combined_masks(base.mask if base else None, cloud.plot.select(outline), operation)
        self.brushed.emit(mask, self.work.colour_of(target), False)

    def stroke_in_image(self, outline: NDArray[np.float64], held: Qt.KeyboardModifier, done: bool) -> None:
        """Light a region's place in the plots while it is drawn, and make it the region when `done`."""
        if self.document is None:
            return
        operation = _HELD.get(held & (_SHIFT | _CONTROL), self.operation)
        mask = combined_masks(self.region, self.document.preview.inside(outline), operation)
        if done:
            if len(outline) > 2:
                self.region_spot = spot_after(None if self.region is None else self.region_spot, outline, operation)
            self.region, self.drew_in_image = mask if mask.any() else None, True
            self._refresh()
        else:
            self.brushed.emit(mask, REGION_COLOUR, True)

    def on_document(self, job: Callable[..., Any], done: Callable[[Any], object], failed: Any = None) -> None:
        """Run `job(document, progress)`. Its result is dropped if another cube has been opened meanwhile."""
        if (document := self.document) is None:
            return

        def deliver(result: object) -> None:
            if self.document is not None and self.document.cube is document.cube:
                done(result)

        self.files.submit(partial(job, document), deliver, failed=failed)

    def _start_from(self, work: Work) -> None:
        work = replace(work, spots=self.work.spots)
        if self.work.model is None and not self.work.spots:
            self.history = History(work)
        else:
            self.history.do(work)
        self._refresh()

    def _refresh(self) -> None:
        self.changed.emit()
        self._find()

    def _find(self) -> None:
        def adopt(findings: Findings) -> None:
            self.findings = findings
            self.found.emit()

        if self._finder is not None:
            job = partial(self._finder.find, self.work, self.region, list(self.plots))
            self.sums.submit(job, adopt, key="findings")
