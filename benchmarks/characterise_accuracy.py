"""Print the table behind docs/accuracy.md: `uv run python benchmarks/characterise_accuracy.py [CAMERAS]`."""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from characterise_support import PATTERNS, ROUGH, by_emva1288, hidden, random_rig, record_frames, white_snr

from bandrig import characterise

ROWS = (
    "Gain",
    "Read noise",
    "Gain, against `emva1288`",
    "Read noise, against `emva1288`",
    "The twin's signal-to-noise",
)


def errors(file, twin):
    with hidden(file) as rig:
        kept = record_frames(rig)
        result = characterise(rig, twin, force=True)
    truth, theirs = file.spec.camera, by_emva1288(kept, [flat.exposure_ms for flat in result.flats])
    ours = np.tile([result.electrons_per_count, result.read_noise_e], 2)
    ratios = ours / [truth.electrons_per_count, truth.read_noise_e, *theirs[:2]]
    exposures_ms = np.multiply([band.exposure_ms for band in result.bands], [1, 0.03])
    snr = white_snr(twin, exposures_ms)[:, 1] / white_snr(file, exposures_ms)[:, 1]
    return [*np.abs(ratios - 1), np.abs(snr - 1).max()]


def main(cameras):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        twin = Path(folder) / "twin.yaml"
        found = [[errors(random_rig(seed, flaws), twin) for seed in range(cameras)] for flaws in ({}, PATTERNS, ROUGH)]
    print("| Median and worst error | No flaws | Patterns | Patterns and flicker |\n|---|--:|--:|--:|")
    for name, row in zip(ROWS, np.transpose(found, (2, 0, 1)), strict=True):
        print(f"| {name} | " + " | ".join(f"{np.median(each):.1%}, {each.max():.1%}" for each in row) + " |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
