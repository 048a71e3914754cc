"""Time the commands as whole processes, reports included. It needs Linux or macOS, and 8 GB in `TMPDIR`.

`python benchmarks/commands.py [--cpu] [INPUT...]` times each command once on each input: seconds, and the peak resident
memory in MB. The analysis commands read a synthetic cube of noise. Those that need an object run on a simulated rig of
the same size, so `references` and `acquire` are mostly the time to simulate frames.

`python benchmarks/commands.py --race OTHER...` races another version, which the command OTHER starts, such as
old/.venv/bin/bandrig. Each version reads its own captures and models, and the least time of its runs is kept.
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

import h5py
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
    "classify": "{cube} --labels labels.npy -o learnt",
    "unmix": "{cube} --count 3 -o amounts",
    "references": "rig.yaml -o references.h5",
    "acquire": "rig.yaml --references references.h5 -o capture.h5",
    "correct": "capture.h5 --white-reflectance 0.98 -o corrected.h5",
    "calibrate": "--rig rig.yaml --reference colorchecker -o calibration.h5",
    "reconstruct": "capture.h5 --calibration calibration.h5 -o spectra.h5",
    "match": "capture.h5 --library colorchecker -o names",
    "figure": "capture.h5 -o figure.png",
    "compare": "capture.h5 corrected.h5 -o changes",
    "align": "capture.h5 -o aligned.h5",
}
SMALL, LARGE = "6 × 512²", "3 × 20 Mpx"
# The size, the command and the number of runs. One with no size only prepares the others.
RACES = (
    ("", "acquire six-chart.yaml -o six-chart.h5", 1),
    ("", "acquire six-object.yaml -o six.h5", 1),
    ("", "calibrate --rig three.yaml --reference colorchecker -o three-calibration.h5", 1),
    (SMALL, "info six.h5", 4),
    (SMALL, "convert six.h5 copy.ome.tif", 4),
    (SMALL, "pca six.h5 -o pca", 4),
    (SMALL, "segment six.h5 -o classes", 4),
    (SMALL, "regress six.h5 --y ../y.npy -o regression", 4),
    (SMALL, "predict six.h5 --model regression -o prediction", 4),
    (SMALL, "calibrate six-chart.h5 --reference colorchecker -o calibration.h5", 3),
    (SMALL, "reconstruct six.h5 --calibration calibration.h5 -o spectra.h5", 4),
    ("24 patches", "design target general --rig stereoscope --patches 24 -o target.csv", 2),
    (f"{LARGE} of noise", "segment ../noise.npy -o classes", 2),
    (LARGE, "reconstruct ../large.h5 --calibration three-calibration.h5 -o spectra.h5", 2),
)
BANDRIG = shutil.which("bandrig", path=Path(sys.executable).parent)
# An installed program has its bytecode. Without it, every run would first compile its libraries.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
WARM_UP = Input((3, 128, 128), "uint16", "cube.h5")


def write_inputs(folder, given):
    """The cube, a binary y, a few labels, and a rig of the cube's size."""
    import bandrig

    bands, rows, columns = given.shape
    counts, centres_nm = synthetic_cube(given.shape), np.linspace(450, 650, bands).round(1)
    values = {"uint8": lambda: counts >> 4, "uint16": lambda: counts, "float32": lambda: counts / np.float32(4095)}
    cube = bandrig.Cube(values[given.dtype]().astype(given.dtype, copy=False), wavelength_nm=centres_nm)
    bandrig.save_cube(cube, folder / given.file)
    np.save(folder / "y.npy", counts[0] > counts[-1])
    labels = np.zeros((rows, columns), np.uint8)
    labels[:64, :64] = 1 + (counts[0] > counts[-1])[:64, :64]
    np.save(folder / "labels.npy", labels)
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


def write_race_inputs(folder, other):
    """Rigs for both versions, a binary y, a cube of noise, and a capture of three bands tiled to the same size."""
    from bandrig import load_rig

    six = load_rig("stereoscope")
    rigs = {
        "six-chart": six.changed(simulation={"scene": {"chart": "colorchecker"}}),
        "six-object": six,
        "three": six.changed(bands=six.settings["bands"][::2]),
    }
    for version in ("ours", "other"):
        (folder / version).mkdir()
        for name, rig in rigs.items():
            (folder / version / f"{name}.yaml").write_text(json.dumps(dict(rig.settings)))
    run("acquire other/three.yaml -o three.h5", folder, other)
    _, rows, columns = shape = INPUTS["20-megapixels"].shape
    np.save(folder / "noise.npy", synthetic_cube(shape))
    with h5py.File(folder / "three.h5") as small, h5py.File(folder / "large.h5", "w") as large:
        np.save(folder / "y.npy", small["cube"][0] > small["cube"][-1])
        large.attrs.update({key: small.attrs[key] for key in ("format_version", "quantity", "status")})
        large.update({key: small[key][()] for key in ("wavelength_nm", "fwhm_nm")})
        large.update({key: np.tile(small[key], (8, 11))[:, :rows, :columns] for key in ("cube", "noise")})


def apart(write, *arguments):
    """A child's peak counts its parent's memory, so large arrays are made in another process."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write, *arguments).result()


def run(line, folder, program=(BANDRIG,)):
    """The wall seconds, CPU seconds and peak MB of one command, which must succeed."""
    with tempfile.TemporaryFile("w+") as said:
        start_s = time.perf_counter()
        process = subprocess.Popen([*program, *line.split()], cwd=folder, env=ENVIRONMENT, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s, process.returncode = time.perf_counter() - start_s, os.waitstatus_to_exitcode(status)
        if process.returncode:
            said.seek(0)
            sys.exit(f"`bandrig {line}` ended with the status {process.returncode}:\n{said.read()[-2000:]}")
    return wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def column(given, cpu):
    """Each command's cell for one input."""
    with tempfile.TemporaryDirectory() as folder:
        apart(write_inputs, Path(folder), given)
        cells = []
        for name, arguments in COMMANDS.items():
            wall_s, cpu_s, peak_mb = run(f"{name} {arguments.format(cube=given.file)}", folder)
            cells.append(f"{cpu_s if cpu else wall_s:.1f} / {peak_mb:,.0f}")
            print(f"{given.shape} {name}: {cells[-1]}", file=sys.stderr)
        return cells


def table(chosen, cpu):
    column(WARM_UP, cpu)
    columns = [column(given, cpu) for given in chosen]
    print(f"| {'CPU s' if cpu else 'Seconds'} / peak MB | {' | '.join(map(str, chosen))} |")
    print(f"|---|{'--:|' * len(chosen)}")
    for name, *cells in zip(COMMANDS, *columns, strict=True):
        print(f"| `{name}` | {' | '.join(cells)} |")


def race(other):
    programs = {"ours": [BANDRIG], "other": other}
    print("| Job | Ours, s | Other, s | Ratio | Ratio of CPU time | Peak MB, ours / other |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        apart(write_race_inputs, folder := Path(name), other)
        for size, line, repeats in RACES:
            taken = {version: [] for version in programs}
            for version, program in [*programs.items()] * repeats:
                taken[version].append(run(f"{line} --force", folder / version, program))
                # Left there, its gigabytes would be flushed to the disk during the next run.
                (folder / version / "spectra.h5").unlink(missing_ok=True)
            ours, theirs = (np.min(each, axis=0) for each in taken.values())
            cells = f"{ours[0]:.2f} | {theirs[0]:.2f} | {theirs[0] / ours[0]:.2f} | {theirs[1] / ours[1]:.2f}"
            if size:
                print(f"| `{line.split()[0]}`, {size} | {cells} | {ours[2]:.0f} / {theirs[2]:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=f"Of {', '.join(INPUTS)}. By default all.")
    parser.add_argument("--cpu", action="store_true", help="Show CPU time, for a machine that is not idle.")
    parser.add_argument("--race", nargs=argparse.REMAINDER, help="The command that starts another version.")
    options = parser.parse_args()
    if options.race:
        race(options.race)
    else:
        table([INPUTS[name] for name in options.inputs or INPUTS], options.cpu)
