"""`stack` beside enfuse and `stitch` beside ASHLAR, each as whole processes that read files and write one.

ASHLAR pins old libraries and needs Java, so set ASHLAR_PYTHON to the Python of an environment that has it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from harness import Row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from relief_support import defocused, dome, painted

BRAIN = Path(__file__).parents[2] / "shared" / "data" / "tiles" / "brain"
BANDRIG = [sys.executable, "-m", "bandrig"]
ENFUSE = ["enfuse", "--exposure-weight=0", "--saturation-weight=0", "--contrast-weight=1", "--hard-mask"]
SPAWN = (
    "import os, subprocess, sys; p = subprocess.Popen(sys.argv[1:], stdout=-3, stderr=-3); _, s, u = os.wait4(p.pid, 0)"
)
REPORT = "; print(u.ru_maxrss, u.ru_utime + u.ru_stime); sys.exit(s > 0)"


def timed(*commands):
    """Seconds and peak MB. A small process starts each, since a child's peak begins at its parent's."""
    start, peak_kb, cpu_s = time.perf_counter(), 0, 0.0
    for command in commands:
        said = subprocess.check_output([sys.executable, "-S", "-c", SPAWN + REPORT, *map(str, command)]).split()
        peak_kb, cpu_s = max(peak_kb, int(said[0])), cpu_s + float(said[1])
    return cpu_s if os.environ.get("CPU_TIME") else time.perf_counter() - start, peak_kb / 1e3


def raced(job, peer_name, ours, peer, goal, repeats=2):
    runs = [(timed(ours), timed(*peer)) for _ in range(repeats)]
    (ours_s, ours_mb), (peer_s, peer_mb) = (min(each) for each in zip(*runs, strict=True))
    return Row(job, peer_name, ours_s, peer_s, goal, ours_mb, peer_mb)


def counts(image, rng):
    return (3500 * image + 64 + 8 * rng.standard_normal(image.shape, np.float32)).astype(np.uint16)


def stacking(folder, planes=16, bands=6, side=2048):
    """The picture slides by a pixel a plane, which only we take out."""
    rng, part = np.random.default_rng(0), (side // 4, side // 4)
    scene, height = painted(part, 1)[0], dome(part, 1, planes - 2)
    for plane in range(planes):
        picture = np.roll(np.tile(defocused(scene, 0.8 * (plane - height)).astype(np.float32), (4, 4)), plane, 1)
        (folder / f"z{plane:02}").mkdir()
        for band in range(bands):
            tifffile.imwrite(
                folder / f"z{plane:02}" / f"{450 + 40 * band}nm.tif", counts(picture ** (1 + band / 6), rng)
            )
    ours = [*BANDRIG, "stack", *sorted(folder.glob("z*")), "-o", folder / "sharp.h5", "--force"]
    peer = [[*ENFUSE, "-o", folder / "e.tif", *sorted(folder.glob(f"z*/{450 + 40 * b}nm.tif"))] for b in range(bands)]
    return raced(f"`stack`, {planes} planes × {bands} × {side}²", "enfuse, band by band", ours, peer, 5, 1)


def stitching(job, folder, repeats):
    table = folder / "positions.csv"
    tiles = [folder / line.split(",")[0] for line in table.read_text().splitlines()[1:]]
    ours = [*BANDRIG, "stitch", *tiles, "--positions", table, "-o", folder / "whole.h5", "--force"]
    peer = [os.environ["ASHLAR_PYTHON"], Path(__file__).with_name("ashlar_peer.py"), table, folder / "a.tif"]
    return raced(job, "ASHLAR", ours, [peer], 3, repeats)


def hundred_tiles(folder, across=10, bands=6, side=1024):
    rng, step = np.random.default_rng(0), round(0.9 * side)
    scene, lines = np.tile(painted((1500, 1500), bands), (1, 2, 2)), ["name,x,y"]
    for row, column in np.ndindex(across, across):
        top, left = (np.array([row, column]) * step + rng.integers(-6, 7, 2)) % 1500
        tile = counts(scene[:, top : top + side, left : left + side], rng)
        tifffile.imwrite(folder / f"t{row}{column}.tif", tile, photometric="minisblack")
        lines.append(f"t{row}{column}.tif,{column * step},{row * step}")
    (folder / "positions.csv").write_text("\n".join(lines))
    return stitching(f"`stitch`, {across**2} tiles of {bands} × {side}²", folder, 1)


def brain(folder):
    from bandrig.analysis.mosaic.positions import read_positions

    names = [Path(shutil.copy(path, folder)).name for path in sorted(BRAIN.glob("C3*.png"))]
    corners = read_positions(BRAIN / "TileConfiguration.txt", names, None)
    lines = [f"{name},{x},{y}" for name, (y, x) in zip(names, corners, strict=True)]
    (folder / "positions.csv").write_text("\n".join(["name,x,y", *lines]))
    return stitching("`stitch`, 12 real tiles of 512²", folder, 3)


def rows():
    ashlar = "ASHLAR_PYTHON" in os.environ
    for job, possible in (
        (stacking, shutil.which("enfuse")),
        (brain, ashlar and BRAIN.exists()),
        (hundred_tiles, ashlar),
    ):
        if not possible:
            print(f"{job.__name__} is left out: its peer or its data is not there.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            yield job(Path(folder))
