"""Stacks, highlights and mosaics of the shipped saucer against its truth: `python benchmarks/relief_accuracy.py`.

Errors are the worst band's RMS, as a share of its mean. enfuse gets the same planes, without the unknown focus offsets'
help and band by band, and with no slide, which it cannot take out.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from bench_relief import ENFUSE

import bandrig
from bandrig.analysis.registration import measure_alignment


def error(found, truth, rim=4):
    inner = np.s_[:, rim:-rim, rim:-rim]
    return (np.sqrt(np.mean((found - truth)[inner] ** 2, axis=(1, 2))) / truth.mean(axis=(1, 2))).max()


def heights(result, rig):
    planes = np.sort(result.session.coverage.tiles[0].planes_um)
    apart = np.abs(result.cube.height_um - rig.bench.true_height_um(result.cube.shape[1:]))
    return (
        f"heights within {apart.max():.0f} µm (99%: {np.quantile(apart, 0.99):.0f}), step {np.diff(planes).min():.0f}"
    )


def beside_enfuse(folder):
    """On the wall of the saucer, in planes that all bands share."""
    flaws = {"slide": [0, 0], "vignetting": 0, "backlash_um": 0}
    rig = bandrig.load_rig("saucer", setup={"pixel_size_um": 56}, simulation={"flaws": flaws})
    with bandrig.open_rig(rig) as opened:
        result, truth = bandrig.capture(opened, stack="auto"), opened.truth()
        print(f"--stack auto: {error(result.cube.data, truth):.2%}, {heights(result, opened)}")
        planes_um = np.sort(result.session.coverage.tiles[0].planes_um)
    step_um, planes = np.diff(planes_um).min(), []
    plain = rig.changed(
        bands=[band | {"focus_offset_um": 0} for band in rig.settings["bands"]], setup={"registration": "none"}
    )
    with bandrig.open_rig(plain) as opened:
        references = bandrig.capture_references(opened, folder / "references.h5").path
        for focus_um in np.arange(planes_um[0] - step_um, planes_um[-1] + 2 * step_um, step_um):
            opened.drives["focus"].move(focus_um)
            planes.append(bandrig.capture(opened, references=references).cube)
    print(f"The best single plane: {min(error(plane.data, truth) for plane in planes):.2%}")
    with bandrig.open_cube(bandrig.stack(planes, folder / "stacked.h5").path) as cube:
        print(f"`stack` on those planes: {error(cube.data[:], truth):.2%}")
    fused = []
    for band in range(len(truth)) if shutil.which("enfuse") else ():
        for index, plane in enumerate(planes):
            tifffile.imwrite(folder / f"z{index:02}.tif", (plane.data[band] * 16000).clip(0).round().astype(np.uint16))
        command = [*ENFUSE, "-o", folder / "fused.tif", *sorted(folder.glob("z*.tif"))]
        subprocess.run(command, check=True, capture_output=True)
        fused.append(np.atleast_3d(tifffile.imread(folder / "fused.tif"))[..., 0] / 16000)
    if fused:
        print(f"enfuse on those planes: {error(np.array(fused), truth):.2%}")


def other_saucers():
    """Other paintings at other zooms, with all the shipped rig's flaws."""
    for seed, pixel_um in ((11, 35), (12, 50), (13, 62), (14, 75), (15, 44)):
        with bandrig.open_rig(
            bandrig.load_rig("saucer", setup={"pixel_size_um": pixel_um}, simulation={"seed": seed})
        ) as rig:
            result = bandrig.capture(rig, stack="auto")
            print(f"Seed {seed}: {result.verdict}, {error(result.cube.data, rig.truth()):.2%}, {heights(result, rig)}")


def mosaic():
    with bandrig.open_rig("saucer") as rig:
        result = bandrig.capture(rig, stack="auto", area_mm=(20, 15))
        found, truth = result.cube.data, rig.bench.truth(result.cube.shape[1:])
        print(
            f"{len(result.session.coverage.tiles)} tiles of stacks: {error(found, truth):.2%}, {heights(result, rig)}"
        )
        print(f"Its verdict is {result.verdict}.", *result.findings)
    ninths = [np.s_[0, row : row + 178, column : column + 238] for row in (0, 178, 356) for column in (0, 238, 476)]
    shifts_px = [np.hypot(*measure_alignment(truth[part], found[part]).alignment.shift_px) for part in ninths]
    shares = found[truth > 2.5] / truth[truth > 2.5] - 1
    print(f"The worst ninth lies {max(shifts_px):.2f} px from the truth.")
    print(f"Highlights over 2.5 whites: {np.sqrt(np.mean(shares**2)):.2%} RMS, {shares.mean():+.2%} on average.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        beside_enfuse(Path(name))
    other_saucers()
    mosaic()
