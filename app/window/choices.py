"""Drop-down lists, for both windows."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox


def new_choice(tip: str, chosen: Callable[[], object], items: Sequence[str] = (), letters: int = 0) -> QComboBox:
    """A drop-down list that calls `chosen` on the user's choices alone. It asks room for `letters` at least."""
    box = QComboBox()
    box.setToolTip(tip)
    box.addItems(list(items))
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
    box.setMinimumContentsLength(letters)
    # Long names give way, so that they never widen the window.
    box.setMinimumWidth(48)
    # With the focus it would take the letters that are shortcuts.
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    box.activated.connect(lambda: chosen())
    return box


def refill(box: QComboBox, items: Sequence[str], index: int) -> None:
    """Give a drop-down list these items, and choose one."""
    if [box.itemText(each) for each in range(box.count())] != list(items):
        box.clear()
        box.addItems(list(items))
    box.setCurrentIndex(index)
