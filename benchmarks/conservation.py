"""Luminescence against the planted glow, and `compare` against a planted fading on simulated and real pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import bandrig
from bandrig.analysis.rendering import look_of
from bandrig.simulation.chinaware import chinaware

REAL = Path(__file__).resolve().parents[2] / "shared" / "data" / "cubes"


def glow():
    flaws = {"lamps": {"uv": {"uneven": 0.4, "leak": 0.01}}}
    with bandrig.open_rig(bandrig.load_rig("conservation", simulation={"flaws": flaws, "seed": 5})) as rig:
        cube, truth, plain = bandrig.capture(rig).cube, rig.truth(), rig.file.plain
    for band in np.flatnonzero(np.array(cube.kinds) == "luminescence"):
        share = np.sqrt(np.nanmean((cube.data[band] - truth[band]) ** 2) / np.mean(truth[band] ** 2))
        print(f"{cube.names[band]}: {share:.2%} RMS off the planted glow")
    with_all, alone = (look_of(each).picture(each) for each in (cube, bandrig.capture(plain).cube))
    print(
        "Mean true colour with and without the other kinds:",
        *(each.mean(axis=(0, 1)).round(1) for each in (with_all, alone)),
    )


def captured(spectra, wavelength_nm, folder, seed):
    """Through the stereoscope's optics and noise."""
    bandrig.save_cube(
        bandrig.Cube(spectra.astype(np.float32), wavelength_nm, quantity="reflectance"), folder / "scene.h5", force=True
    )
    simulation = {"scene": {"cube": str(folder / "scene.h5")}, "seed": seed}
    size = {"height": spectra.shape[1], "width": spectra.shape[2]}
    return bandrig.capture(
        bandrig.load_rig("stereoscope", camera=size, simulation=simulation, setup={"registration": "none"})
    ).cube


def fading(name, spectra, wavelength_nm, faded, folder, seeds=(1, 2)):
    later = ndimage.rotate(spectra * (1 + 0.02 * faded), 20, (2, 1), reshape=False, mode="reflect", order=3).clip(0)
    result = bandrig.compare(
        *(captured(each, wavelength_nm, folder, seed) for each, seed in zip((spectra, later), seeds, strict=True))
    )
    found, false = (result.changed[result.compared & part].mean() for part in (faded, ~faded))
    print(f"{name}: turned {result.placing.turn_deg:.3f}°; {found:.1%} of it marked, {false:.2%} of the rest")


def unseen(folder):
    """Scenes and seeds that played no part in setting the limits of `compare`."""
    for seed, enamel in enumerate(("bright red", "turquoise", "aubergine", "porcelain"), 11):
        scene = chinaware(512, 512, seed)
        spectra, seeds = scene.reflectance()[20:72:4], (seed, seed + 10)
        fading(
            f"Unseen: chinaware {seed}, {enamel}",
            spectra,
            scene.wavelength_nm[20:72:4],
            scene.mask(enamel),
            folder,
            seeds,
        )
    if not REAL.is_dir():
        return
    for name, files in {"manuscript_z35": "F*.png", "llanos_colorchecker": "*0nm.tif"}.items():
        # Their bands are taken as a spectrum across the visible, with a white at their brightest.
        data = np.array([Image.open(each) for each in sorted((REAL / name).glob(files))], float)[:, :512, :512]
        data = (0.85 * data / np.percentile(data, 99.5, axis=(1, 2), keepdims=True)).clip(0, 1)
        down, right = np.indices(data.shape[1:]) - np.array(data.shape[1:])[:, None, None] / 2
        disc = (np.hypot(down, right) < 110) & (data.max(axis=0) > 0.05)
        fading(f"Unseen: a disc of {name}", data, np.linspace(440, 700, len(data)), disc, folder, (31, 32))


if __name__ == "__main__":
    import tempfile

    glow()
    with tempfile.TemporaryDirectory() as temporary:
        with bandrig.open_rig("stereoscope") as rig:
            scene = rig.bench.stage.scene
        fading(
            "Chinaware's green",
            scene.reflectance()[20:72:4],
            scene.wavelength_nm[20:72:4],
            scene.mask("green"),
            Path(temporary),
        )
        if REAL.is_dir():
            with bandrig.open_cube(REAL / "cave_chart_and_stuffed_toy", wavelength_nm="400-700:10") as toy:
                toy = replace(
                    toy, data=np.asarray(toy.data[4::2]) / 65535 * 0.9, wavelength_nm=toy.wavelength_nm[4::2], names=()
                )
            # Its black backdrop has too little light for 2% of it to show.
            disc = (np.hypot(*(np.indices(toy.shape[1:]) - 256)) < 110) & (toy.data.max(axis=0) > 0.05)
            fading("A disc of the CAVE chart and toy", toy.data, toy.wavelength_nm, disc, Path(temporary))
        unseen(Path(temporary))
