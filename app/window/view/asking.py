"""The questions that the window asks."""

from pathlib import Path
from typing import Literal

from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

_BUTTON = QMessageBox.StandardButton


def existing(owner: QWidget, title: str, start: Path, kinds: str | None) -> Path | None:
    """A file of these kinds to open or, for None, a folder."""
    if kinds is None:
        name = QFileDialog.getExistingDirectory(owner, title, str(start))
    else:
        name, _ = QFileDialog.getOpenFileName(owner, title, str(start), f"{kinds};;All files (*)")
    return Path(name) if name else None


def new_name(owner: QWidget, title: str, suggested: Path, kinds: str) -> Path | None:
    """A path to write. The user has agreed to replace any file of that name."""
    dialog = QFileDialog(owner, title, str(suggested), kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    # Added by the dialog, so that its question about replacing a file is about the name that is written.
    dialog.setDefaultSuffix(suggested.suffix)
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path


def may_stop_export(owner: QWidget) -> bool:
    """Whether to give up an export that is still running."""
    question = "A folder of results is still being written.\nClose without it?"
    return QMessageBox.question(owner, "Export running", question, defaultButton=_BUTTON.No) == _BUTTON.Yes


def about_unsaved(owner: QWidget, what: str = "classes") -> Literal["save", "discard", "cancel"]:
    """What to do with classes or spots that no file holds."""
    answer = QMessageBox.question(
        owner,
        f"Unsaved {what}",
        f"The {what} have changed since they were last saved.\nSave them first?",
        _BUTTON.Save | _BUTTON.Discard | _BUTTON.Cancel,
        _BUTTON.Save,
    )
    return "save" if answer == _BUTTON.Save else "discard" if answer == _BUTTON.Discard else "cancel"
