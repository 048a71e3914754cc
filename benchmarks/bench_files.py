"""Saving and loading our cube file, against the limit: bare, uncompressed h5py."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
from harness import CUBE_SHAPES, race, synthetic_cube

from bandrig import Cube, open_cube, save_cube

GOAL = 1 / 1.5


def rows():
    data = synthetic_cube(CUBE_SHAPES["medium"])
    cube = Cube(data, np.linspace(400, 700, len(data)), quantity="counts", pixel_size_um=14)
    size = f"{data.nbytes / 1e6:.0f} MB"
    with tempfile.TemporaryDirectory() as folder:
        ours, bare = Path(folder, "ours.h5"), Path(folder, "bare.h5")

        # Both remove their last file first, so that neither waits for the disk to finish with it.
        def save():
            ours.unlink(missing_ok=True)
            save_cube(cube, ours)

        def save_bare():
            bare.unlink(missing_ok=True)
            with h5py.File(bare, "w") as file:
                file["cube"] = data

        def load():
            with open_cube(ours) as opened:
                return opened.data[:]

        def load_bare():
            with h5py.File(bare) as file:
                return file["cube"][()]

        yield race(f"Save {size}", "bare h5py", save, save_bare, GOAL)
        yield race(f"Load {size}", "bare h5py", load, load_bare, GOAL)
        assert np.array_equal(load(), data)
