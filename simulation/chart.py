"""A chart of measured spectra as a scene."""

import math

import numpy as np

from bandrig.analysis.errors import InputError
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.scene import Cover, Painted

SURROUND_REFLECTANCE = 0.04
GAP_SHARE = 0.1


def default_grid(patches: int) -> tuple[int, int]:
    """(rows, columns) in about the proportions of a ColorChecker, with no empty cell where that is possible."""
    near = math.sqrt(1.5 * patches)
    exact = [columns for columns in range(1, patches + 1) if patches % columns == 0 and 0.8 <= columns / near <= 1.2]
    columns = min(exact, key=lambda each: abs(each - near)) if exact else min(math.ceil(near), patches)
    return math.ceil(patches / columns), columns


def chart(patches: Spectra, rows: int, columns: int, grid: tuple[int, int] | None = None) -> Painted:
    """Patches in reading order on a grid that fills the frame. The last material is the dark surround between them."""
    grid_rows, grid_columns = grid or default_grid(len(patches))
    if grid_rows * grid_columns < len(patches):
        raise InputError(
            f"A {grid_rows}x{grid_columns} grid cannot hold the {len(patches)} patches of {patches.source}."
        )
    if rows < grid_rows or columns < grid_columns:
        raise InputError(
            f"A {columns} × {rows} camera is too small for a {grid_rows}x{grid_columns} chart. Enlarge it."
        )
    row, within_row = np.divmod((np.arange(rows) + 0.5) * grid_rows / rows, 1)
    column, within_column = np.divmod((np.arange(columns) + 0.5) * grid_columns / columns, 1)
    labels = (row[:, None] * grid_columns + column).astype(np.int32)
    labels[np.abs(within_row - 0.5) > (1 - GAP_SHARE) / 2] = len(patches)
    labels[:, np.abs(within_column - 0.5) > (1 - GAP_SHARE) / 2] = len(patches)
    values = np.vstack([patches.values, np.full(patches.wavelength_nm.size, SURROUND_REFLECTANCE)])
    materials = Spectra(patches.wavelength_nm, values, (*patches.names, "surround"), patches.source)
    cover = Cover(np.minimum(labels, len(patches)))
    return Painted(materials, lambda: cover)
