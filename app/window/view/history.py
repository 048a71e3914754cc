"""Undo, redo, and whether there is anything to lose."""

from bandrig.window.view.work import Work


class History:
    """The `work` as it stands, with every earlier state and every undone one."""

    def __init__(self, work: Work | None = None) -> None:
        self.work = self._saved = work or Work()
        self._saved_spots = self.work.spots
        self._before: list[Work] = []
        self._undone: list[Work] = []

    @property
    def can_undo(self) -> bool:
        """Whether there is an earlier state."""
        return bool(self._before)

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone state."""
        return bool(self._undone)

    @property
    def unsaved(self) -> bool:
        """Whether there are classes that no file holds. A selection is only a look, and does not count."""
        work, saved = self.work, self._saved
        return bool(work.classes) and (work.classes != saved.classes or work.model is not saved.model)

    @property
    def unsaved_spots(self) -> bool:
        """Whether there are spots that no file holds."""
        return bool(self.work.spots) and self.work.spots != self._saved_spots

    def mark_spots_saved(self) -> None:
        """The present spots are in a file."""
        self._saved_spots = self.work.spots

    def mark_saved(self) -> None:
        """The present classes are in a file."""
        self._saved = self.work

    def do(self, work: Work) -> None:
        """Take a step that can be undone."""
        if work != self.work:
            self._before.append(self.work)
            self._undone.clear()
            self.work = work

    def undo(self) -> None:
        """Go one step back, if there is one."""
        if self._before:
            self._undone.append(self.work)
            self.work = self._before.pop()

    def redo(self) -> None:
        """Go one step forward again, if there is one."""
        if self._undone:
            self._before.append(self.work)
            self.work = self._undone.pop()
