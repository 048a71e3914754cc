"""Time the commands as whole processes, reports included: `python benchmarks/commands.py [--cpu] [INPUT...]`.

Each cell is one run: seconds, and the peak resident memory in MB. It needs Linux or macOS, and 8 GB in `TMPDIR`.
The analysis commands read a synthetic cube. The others run on a simulated rig of the same size, so `references` and
`acquire` are mostly the time to simulate frames.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import synthetic_cube


class Input(NamedTuple):
    shape: tuple[int, int, int]
    dtype: str
    file: str

    def __str__(self):
        return f"{' × '.join(map(str, self.shape))}<br>{self.dtype} {Path(self.file).suffix}"


INPUTS = {
    "usual": Input((6, 512, 512), "uint16", "cube.h5"),
    "tenfold": Input((6, 1619, 1621), "uint16", "cube.h5"),
    "8-bit": Input((3, 997, 1301), "uint8", "cube.tif"),
    "200-bands": Input((200, 251, 317), "float32", "cube.bil"),
    "20-megapixels": Input((3, 3648, 5472), "uint16", "cube.npy"),
}
FRAMES = 4

# In this order, since later commands read what earlier ones write.
COMMANDS = {
    "info": "{cube}",
    "convert": "{cube} copy.ome.tif",
    "pca": "{cube} -o pca",
    "segment": "{cube} -o classes",
    "regress": "{cube} --y y.npy -o regression",
    "predict": "{cube} --model regression -o prediction",
    "references": "rig.yaml -o references.h5",
    "acquire": "rig.yaml --references references.h5 -o capture.h5",
    "correct": "capture.h5 --white-reflectance 0.98 -o corrected.h5",
    "reconstruct": "capture.h5 --calibration calibration.h5 -o spectra.h5",
}
CALIBRATE = "calibrate --rig rig.yaml --reference colorchecker -o calibration.h5"
BANDRIG = shutil.which("bandrig", path=Path(sys.executable).parent)
# An installed program has its bytecode. Without it, every run would first compile its libraries.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
WARM_UP = Input((3, 128, 128), "uint16", "cube.h5")


def write_inputs(folder, given):
    """The cube, a binary y, and a rig of the cube's size."""
    import bandrig

    bands, rows, columns = given.shape
    counts, centres_nm = synthetic_cube(given.shape), np.linspace(450, 650, bands).round(1)
    values = {"uint8": lambda: counts >> 4, "uint16": lambda: counts, "float32": lambda: counts / np.float32(4095)}
    cube = bandrig.Cube(values[given.dtype]().astype(given.dtype, copy=False), wavelength_nm=centres_nm)
    bandrig.save_cube(cube, folder / given.file)
    np.save(folder / "y.npy", counts[0] > counts[-1])
    bit_depth = 8 if given.dtype == "uint8" else 12
    rig = {
        "camera": {"driver": "simulated", "width": columns, "height": rows, "bit_depth": bit_depth},
        "wheel": {"driver": "simulated", "slots": bands},
        "light": {"driver": "simulated"},
        "frames": FRAMES,
        "bands": [
            {"name": f"b{slot}", "slot": slot, "centre_nm": nm, "fwhm_nm": 20}
            for slot, nm in enumerate(centres_nm.tolist(), 1)
        ],
    }
    (folder / "rig.yaml").write_text(json.dumps(rig))


def run(line, folder):
    """The wall seconds, CPU seconds and peak MB of one command, which must succeed."""
    with tempfile.TemporaryFile("w+") as said:
        start_s = time.perf_counter()
        process = subprocess.Popen([BANDRIG, *line.split()], cwd=folder, env=ENVIRONMENT, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s, process.returncode = time.perf_counter() - start_s, os.waitstatus_to_exitcode(status)
        if process.returncode:
            said.seek(0)
            sys.exit(f"`bandrig {line}` ended with the status {process.returncode}:\n{said.read()[-2000:]}")
    return wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def column(given, cpu):
    """Each command's cell for one input."""
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak counts its parent's memory, so the large arrays are made in another process.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, Path(folder), given).result()
        run(CALIBRATE, folder)
        cells = []
        for name, arguments in COMMANDS.items():
            wall_s, cpu_s, peak_mb = run(f"{name} {arguments.format(cube=given.file)}", folder)
            cells.append(f"{cpu_s if cpu else wall_s:.1f} / {peak_mb:,.0f}")
            print(f"{given.shape} {name}: {cells[-1]}", file=sys.stderr)
        return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=f"Of {', '.join(INPUTS)}. By default all.")
    parser.add_argument("--cpu", action="store_true", help="Show CPU time, for a machine that is not idle.")
    options = parser.parse_args()
    chosen = [INPUTS[name] for name in options.inputs or INPUTS]
    column(WARM_UP, options.cpu)
    columns = [column(given, options.cpu) for given in chosen]
    print(f"| {'CPU s' if options.cpu else 'Seconds'} / peak MB | {' | '.join(map(str, chosen))} |")
    print(f"|---|{'--:|' * len(chosen)}")
    for name, *cells in zip(COMMANDS, *columns, strict=True):
        print(f"| `{name}` | {' | '.join(cells)} |")
