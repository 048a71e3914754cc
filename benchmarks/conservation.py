"""Luminescence against the planted glow, and `compare` against a planted fading on simulated and real pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import bandrig
from bandrig.analysis.rendering import look_of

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


def fading(name, spectra, wavelength_nm, faded, folder):
    later = ndimage.rotate(spectra * (1 + 0.02 * faded), 20, (2, 1), reshape=False, mode="reflect", order=3).clip(0)
    result = bandrig.compare(captured(spectra, wavelength_nm, folder, 1), captured(later, wavelength_nm, folder, 2))
    found, false = (result.changed[result.compared & part].mean() for part in (faded, ~faded))
    print(f"{name}: turned {result.placing.turn_deg:.3f}°; {found:.1%} of it marked, {false:.2%} of the rest")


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
