"""`bandrig view`."""

from pathlib import Path

from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.window.view import view


def command(
    cube: Path | None = None,
    *,
    recipe: Path | None = None,
    calibration: Path | None = None,
    spots: Path | None = None,
    scale: bool = False,
    bands: str | None = None,
    pretreat: str | None = None,
    reading: CubeOptions = AS_STORED,
) -> None:
    """Open the window of linked score plots and images. F1 there lists the mouse and the keys.

    Args:
        cube: Any cube that bandrig reads. Without one, the window opens empty.
        recipe: Start from this recipe's model and classes.
        calibration: Show spectra and colour as this calibration reconstructs them.
        spots: Start with the spots of this file.
        scale: Give each band a variance of 1 after centring it.
        bands: The bands to use, by name, wavelength or number from 1, as 460,540,630 or 1-3,6 or 450-700nm.
        pretreat: What to do to each spectrum before the components are fitted, as for `bandrig pca`.
    """
    view(
        cube,
        recipe=recipe,
        calibration=calibration,
        spots=spots,
        scale=scale,
        bands=bands,
        pretreat=pretreat,
        **reading.keywords(),
    )
