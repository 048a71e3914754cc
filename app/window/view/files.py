"""The commands that open, save and export."""

import logging
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress
from bandrig.window.start import ending
from bandrig.window.theme import new_action
from bandrig.window.view import asking
from bandrig.window.view.exports import export_masks, export_spectra, rescue
from bandrig.window.view.session import ViewSession
from bandrig.window.view.work import Work
from bandrig.window.worker import message_of

log = logging.getLogger(__name__)

_CUBES = "Cubes (*.h5 *.hdf5 *.hdr *.tif *.tiff *.btf *.mat *.npy *.png *.jpg)"
_YAML, _FOLDER = "YAML (*.yaml *.yml)", "A new folder (*)"


class Files:
    """The actions, for menus and buttons. `figures` gives the job that writes what is shown into a folder."""

    def __init__(self, owner: QWidget, session: ViewSession, figures: Callable[[Path], Callable[[], object]]) -> None:
        self._owner, self.session, self._figures = owner, session, figures
        self.recipe_path: Path | None = None
        self.open_cube = new_action(owner, "Open cube…", lambda: self._open(_CUBES), "Ctrl+O")
        self.open_folder = new_action(owner, "Open folder of bands…", lambda: self._open(None))
        self.load = new_action(owner, "Load recipe…", self._load, "Ctrl+L")
        self.save = new_action(owner, "Save recipe", self._save, "Ctrl+S", "Save the classes for bandrig segment")
        self.save_as = new_action(owner, "Save recipe as…", lambda: self.save_recipe(True), "Ctrl+Shift+S")
        self.spots_in = new_action(owner, "Load spots…", self._load_spots)
        self.spots_out = new_action(owner, "Save spots…", self.save_spots, tip="For bandrig classify, match and spots")
        self.calibrate = new_action(owner, "Load calibration…", self._calibrate)
        self.uncalibrate = new_action(owner, "Drop calibration", lambda: session.calibrate(None))
        self.masks = new_action(owner, "Masks and report…", self._export_masks, "Ctrl+E")
        self.materials = new_action(owner, "Materials and report…", self._export_materials)
        self.spectra = new_action(owner, "Spectra…", self._export_spectra)
        self.pictures = new_action(owner, "Pictures…", self._export_pictures)
        self.model = new_action(owner, "Regression model…", self._export_model)
        session.opened.connect(self._forget)
        session.changed.connect(self._enable)
        session.files.busy_changed.connect(lambda: self._enable())
        self._enable()

    def may_lose_classes(self) -> bool:
        """Whether the classes may go: they are saved, or the user says so. A program that must end saves them."""
        session = self.session
        if not session.history.unsaved or session.document is None:
            return True
        answer = "cancel" if ending() else asking.about_unsaved(self._owner)
        if ending():
            log.warning("The unsaved classes are in %s.", rescue(session.work.recipe, session.document.path))
            session.history.mark_saved()
            return True
        return answer == "discard" or (answer == "save" and self.save_recipe())

    def may_lose_spots(self) -> bool:
        """The same for the spots."""
        session = self.session
        if not session.history.unsaved_spots or session.document is None:
            return True
        answer = "cancel" if ending() else asking.about_unsaved(self._owner, "spots")
        if ending():
            log.warning("The unsaved spots are in %s.", rescue(session.spots, session.document.path))
            session.history.mark_spots_saved()
            return True
        return answer == "discard" or (answer == "save" and self.save_spots())

    def may_lose_all(self) -> bool:
        """Whether both the classes and the spots may go."""
        return self.may_lose_classes() and self.may_lose_spots()

    def save_spots(self) -> bool:
        """Save the spots, asking where. Returns whether they are saved."""
        session, path = self.session, self._name("Save the spots", "spots.yaml", _YAML)
        if path is None or not self._write(path, lambda: session.spots.save(path, force=True)):
            return False
        session.history.mark_spots_saved()
        session.changed.emit()
        return True

    def load_spots(self, path: Path) -> None:
        """Replace the spots with a file's, once they may go."""
        if self.may_lose_spots():
            self.session.load_spots(path)

    def may_close(self) -> bool:
        """Whether the cube may be closed: no export is cut short and no class is lost, unless the user agrees."""
        if self.session.files.has_job("export") and not ending() and not asking.may_stop_export(self._owner):
            return False
        return self.may_lose_all()

    def save_recipe(self, ask: bool = False) -> bool:
        """Save the classes, asking where if need be. Returns whether they are saved."""
        session = self.session
        path = self.recipe_path if self.recipe_path and not ask else self._name("Save the recipe", "recipe.yaml", _YAML)
        if path is None:
            return False
        work = self._classes()
        left_out = " The selection is not in it: keep it (K) to make it a class." if work.selection else ""
        if not self._write(path, lambda: work.recipe.save(path, force=True), left_out):
            return False
        self.recipe_path = path
        session.history.mark_saved()
        session.changed.emit()
        return True

    def load_recipe(self, path: Path) -> None:
        """Replace the classes with a recipe's, once they may go."""
        if self.may_lose_classes():
            # Saving then asks for a name, so that a recipe that is replayed on many cubes is not changed by habit.
            self.recipe_path = None
            self.session.load_recipe(path)

    def _forget(self) -> None:
        self.recipe_path = None

    def _enable(self) -> None:
        session, work, document = self.session, self.session.work, self.session.document
        drawn = bool(work.classes) or work.selection is not None
        for action in (self.load, self.spots_in, self.calibrate):
            action.setEnabled(document is not None)
        self.pictures.setEnabled(document is not None and not session.files.has_job("export"))
        self.save.setEnabled(drawn or bool(work.spots))
        self.save_as.setEnabled(drawn)
        self.spots_out.setEnabled(bool(work.spots))
        self.materials.setEnabled(session.materials.write is not None and not session.files.has_job("export"))
        self.masks.setEnabled(drawn and not session.files.has_job("export"))
        self.spectra.setEnabled(drawn or bool(work.spots) or session.region is not None)
        self.uncalibrate.setEnabled(document is not None and document.calibration is not None)
        self.model.setEnabled(session.predictor is not None)

    def _save(self) -> None:
        """Save whatever is drawn: the recipe, and then the spots if they have changed."""
        session = self.session
        drawn = bool(session.work.classes) or session.work.selection is not None
        if (not drawn or self.save_recipe()) and (not drawn or session.history.unsaved_spots):
            self.save_spots()

    def _classes(self) -> Work:
        """The work to write. With no class yet, the selection is what the user means."""
        if not self.session.work.classes:
            self.session.edit(Work.kept)
        return self.session.work

    def _folder(self) -> Path:
        return self.session.document.path.absolute().parent if self.session.document else Path.cwd()

    def _name(self, title: str, tail: str, kinds: str) -> Path | None:
        stem = self.session.document.path.stem if self.session.document else "cube"
        return asking.new_name(self._owner, title, self._folder() / f"{stem}-{tail}", kinds)

    def _write(self, path: Path, write: Callable[[], object], note: str = "") -> bool:
        try:
            write()
        except (InputError, OSError) as error:
            self.session.failed.emit(message_of(error))
            return False
        self.session.said.emit(f"Wrote {path}.{note}")
        return True

    def _open(self, kinds: str | None) -> None:
        if (path := asking.existing(self._owner, "Open a cube", self._folder(), kinds)) and self.may_lose_all():
            self.session.open(path)

    def _load(self) -> None:
        if path := asking.existing(self._owner, "Load a recipe", self._folder(), _YAML):
            self.load_recipe(path)

    def _load_spots(self) -> None:
        if path := asking.existing(self._owner, "Load spots", self._folder(), _YAML):
            self.load_spots(path)

    def _calibrate(self) -> None:
        if path := asking.existing(self._owner, "Load a calibration", self._folder(), "Calibrations (*.h5)"):
            self.session.calibrate(path)

    def _export_masks(self) -> None:
        document = self.session.document
        if document is not None and (folder := self._name("Export the masks", "classes", _FOLDER)):
            recipe = self._classes().recipe
            self._export(folder, lambda progress: export_masks(document, recipe, folder, progress))

    def _export_materials(self) -> None:
        write = self.session.materials.write
        if write is not None and (folder := self._name("Export the materials", "materials", _FOLDER)):
            self._export(folder, lambda progress: write(folder, progress=progress))

    def _export(self, folder: Path, job: Callable[[Progress], object]) -> None:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            self.session.failed.emit(f"{folder} already exists. Choose another name.")
            return
        self.session.files.submit(job, lambda _: self.session.said.emit(f"Wrote {folder}."), key="export")
        self._enable()

    def _export_spectra(self) -> None:
        session, document = self.session, self.session.document
        if document is not None and (path := self._name("Export the spectra", "spectra.csv", "CSV (*.csv)")):
            self._write(path, lambda: export_spectra(document, session.findings, path))

    def _export_pictures(self) -> None:
        if folder := self._name("Export the pictures", "pictures", _FOLDER):
            job = self._figures(folder)
            self._export(folder, lambda progress: job())

    def _export_model(self) -> None:
        predictor = self.session.predictor
        if predictor is not None and (path := self._name("Save the model for bandrig predict", "model.yaml", _YAML)):
            self._write(path, lambda: predictor.model.save(path, force=True))
