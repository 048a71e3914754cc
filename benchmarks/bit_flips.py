"""Flip one bit at a time in each kind of file that bandrig stores, and use the file as a user would.

    uv run python benchmarks/bit_flips.py [FLIPS] [SEED]

Each use runs in a process of its own, under a hard time limit. Half of the flips spare the images, which are most of a
file, so that its structure and its records are tried as well.
"""

import collections
import contextlib
import hashlib
import io
import os
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import h5py
import numpy as np

import bandrig
from bandrig.cli.main import main

LIMIT_S = 60
OUTCOMES = ("same result", "message", "CHANGED IN SILENCE", "TRACEBACK")
USES = {
    "capture.h5": "convert capture.h5 out/c.npy",
    "raw.h5": "correct raw.h5 -o out/c.h5 --no-report",
    "cube.h5": "convert cube.h5 out/c.npy",
    "references.h5": "correct capture.h5 --references references.h5 -o out/c.h5 --no-report",
    "calibration.h5": "reconstruct cube.h5 --calibration calibration.h5 -o out/c.h5",
    "model.yaml": "predict cube.h5 --model model.yaml -o out",
    "recipe.yaml": "segment cube.h5 --recipe recipe.yaml -o out",
}


def make_files():
    """One small file of each kind, in the current folder."""
    rig = bandrig.load_rig("stereoscope", camera={"width": 96, "height": 64}, frames=3)
    bandrig.capture_references(rig, "references.h5")
    cube = bandrig.capture(rig, "capture.h5", references="references.h5", object_id="Vase 1").cube
    shutil.copy("capture.h5", "raw.h5")
    bandrig.save_cube(cube, "cube.h5")
    bandrig.calibrate(None, "colorchecker", rig=rig).calibration.save("calibration.h5")
    bandrig.regress("cube.h5", cube.data[0] ** 2).model().save("model.yaml")
    bandrig.segment("cube.h5", classes=3).recipe.save("recipe.yaml")


def result():
    """A digest of the values and the description in `out`, without the times at which they were made."""
    digest = hashlib.sha256()
    for path in sorted(Path("out").iterdir()):
        if path.suffix in (".h5", ".npy", ".png") and path.stem in ("c", "prediction", "labels"):
            with bandrig.open_cube(path) as cube:
                past = {**cube.provenance.to_dict(), "history": None}
                numbers = cube.wavelength_nm, cube.fwhm_nm, cube.exposure_ms, cube.pixel_size_um, cube.full_scale
                layers = [
                    np.asarray(layer[:]).tobytes() for layer in (cube.data, cube.flags, cube.noise) if layer is not None
                ]
                digest.update(repr((past, numbers, cube.names, cube.quantity, layers)).encode())
    return digest.hexdigest()


def use(line):
    """The exit status of a command, what it said on stderr, and its result."""
    said = io.StringIO()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(said):
        status = main([*line.split(), "--force"])
    return status, said.getvalue(), None if status in (1, 2) else result()


def outcome(line, clean):
    """What comes of a command in a process of its own."""
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(LIMIT_S)
        code = 3
        try:
            _, said, made = use(line)
            code = 3 if "Traceback" in said else 0 if made == clean[2] else 1 if said and said != clean[1] else 2
        except BaseException:
            traceback.print_exc(-2)
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return OUTCOMES[code] if code >= 0 else "STUCK" if code == -signal.SIGALRM else "CRASH"


def beside_the_images(path):
    """The offsets of the bytes that belong to no image and are not padding."""
    spared = np.convolve(np.fromfile(path, np.uint8) > 0, np.ones(17), "same") > 0
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            nodes = []
            file.visit(lambda name: nodes.append(file[name]))
            for node in nodes:
                if getattr(node, "ndim", 0) > 1 and (start := node.id.get_offset()):
                    spared[start : start + node.nbytes] = False
    return np.flatnonzero(spared)


def flip(count, seed, uses=USES):
    """The outcomes of `count` flips, shared among the files in the current folder."""
    rng, outcomes = np.random.default_rng(seed), collections.Counter()
    for index, (name, line) in enumerate(uses.items()):
        path, clean = Path(name), use(line)
        assert clean[2], clean[1]
        whole, offsets = path.read_bytes(), beside_the_images(path)
        for trial in range(index, count, len(uses)):
            offset = int(rng.choice(offsets) if trial // len(uses) % 2 else rng.integers(len(whole)))
            bit = int(rng.integers(8))
            path.write_bytes(whole[:offset] + bytes([whole[offset] ^ 1 << bit]) + whole[offset + 1 :])
            outcomes[name, (found := outcome(line, clean))] += 1
            if found.isupper():
                print(f"{found}: {name}, bit {bit} of byte {offset}", flush=True)
        path.write_bytes(whole)
        shutil.rmtree("out")
    return outcomes


if __name__ == "__main__":
    flips, first_seed = map(int, [*sys.argv[1:], *("500", "0")[len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_files()
        counted = flip(flips, first_seed)
    for (file_name, what), times in sorted(counted.items()):
        print(f"{file_name:16}{what:20}{times:5}")
    sys.exit(any(what.isupper() for _, what in counted))
