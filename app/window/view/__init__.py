"""The analysis window. `view` runs it, and `widget.CubeView` embeds it.

`work`, `history`, `document`, `findings`, `pictures`, `materials`, `figures` and `exports`
hold its logic and need no Qt.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.window.start import run_window

if TYPE_CHECKING:
    from PySide6.QtWidgets import QWidget


def view(
    cube: PathLike | None = None,
    *,
    recipe: PathLike | None = None,
    calibration: PathLike | None = None,
    spots: PathLike | None = None,
    scale: bool = False,
    bands: str | None = None,
    pretreat: str | None = None,
    **reading: Any,
) -> None:
    """Show the window until it is closed. `reading` holds keywords of `open_cube`.

    A missing file is refused at once. One that turns out unreadable gives its message in the window.
    """
    paths = [None if path is None else Path(path) for path in (cube, recipe, calibration, spots)]
    if missing := [path for path in paths if path is not None and not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Check the path.")
    if cube is None and (recipe or calibration or spots):
        raise InputError("A recipe, a calibration or a file of spots needs a cube to apply to. Name one.")
    if recipe is not None and (scale or bands or pretreat):
        raise InputError("The recipe fixes bands, scaling and pretreatment. Leave those options out.")

    def make() -> "QWidget":
        from bandrig.window.view.document import ComponentOptions
        from bandrig.window.view.widget import CubeView

        how = ComponentOptions(scale, bands, pretreat)
        return CubeView(paths[0], reading=reading, recipe=paths[1], calibration=paths[2], spots=paths[3], how=how)

    run_window(make)
