"""What the tests of file formats share."""

import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from bandrig import Cube, InputError, open_cube

CUBE_OUTPUTS = ["c.h5", "c.hdr", "c.bil", "c.bip", "c.ome.tif", "c.mat", "c.npy", "bands"]
AWKWARD_NAMES = ("=1+1", "<b>", "a,b}")


def planted(shape=(3, 10, 12), dtype="u2"):
    """Values that all differ, so that any mix-up of axes shows."""
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def described_cube():
    data = planted(dtype="f4") / 512
    return Cube(data, [460, 540.5, 680], [10, 12, 40], AWKWARD_NAMES, "reflectance", 14.0, (data > 0.5).astype("u1"))


def pixels(path, **options):
    with open_cube(path, **options) as cube:
        return np.asarray(cube.data[:])


@contextmanager
def memory_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


@contextmanager
def refused_in_little_memory(cause):
    with memory_under(30), pytest.raises(InputError, match=cause):
        yield


def damaged(content, seed):
    """The bytes cut short, or with a few changed or dropped. Most changes go near the ends, where headers are."""
    rng = np.random.default_rng(seed)
    content = bytearray(content)
    if seed % 4 == 0:
        return bytes(content[: rng.integers(len(content))])
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(min(len(content), rng.choice([300, 1000, 10**9])))) * int(rng.choice([1, 1, -1]))
        if seed % 4 == 1:
            del content[at]
        else:
            content[at] = rng.choice([0, 255, 127, ord("9"), ord("-"), ord("\n"), rng.integers(256)])
    return bytes(content)


def write_envi(stem, values, lines=""):
    """An ENVI cube as another program writes it, with these further lines in its header."""
    bands, rows, columns = values.shape
    code = {"u1": 1, "f4": 4, "u2": 12}[values.dtype.str[1:]]
    values.tofile(f"{stem}.raw")
    layout = (
        f"samples = {columns}\nlines = {rows}\nbands = {bands}\ndata type = {code}\ninterleave = bsq\nbyte order = 0"
    )
    Path(f"{stem}.hdr").write_text(f"ENVI\n{layout}\n{lines}\n")
    return f"{stem}.hdr"
