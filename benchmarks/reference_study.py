"""Print the tables of the reference study in docs/design.md.

Usage: python benchmarks/reference_study.py [DATA], where DATA is the folder of measured spectra (../shared/data).
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import bandrig
from bandrig.acquire.designed_rig import save_designed_rig
from bandrig.analysis.reflectance.library import pool
from bandrig.simulation.chart import default_grid
from bandrig.simulation.design import bandpasses

GRID_NM = np.arange(380.0, 731.0, 10.0)
CELL_PX = 20
POOL = (
    "rit_ngt",
    "rit_artist_paint_target",
    "rit_colorchecker_sg",
    "rit_colorchecker_classic",
    "esser_113",
    "usgs_pigment_minerals",
)


def stock_rig(data, folder):
    """Six Gaussians under D65, with the paper's noise. The sensor is cut, so nothing passes outside the grid."""
    sensor = bandrig.read_spectra(data / "sensors/onsemi_mt9v024_mono_qe.csv").resample(GRID_NM)
    bandrig.save_spectra(sensor, folder / "sensor.csv")
    return bandrig.load_rig(
        "wideband", camera={"sensitivity": folder / "sensor.csv", "sensitivity_kind": "responsivity"}, common_filters=[]
    )


def joined(data, names):
    """These sets as one on the grid, without flat spectra."""
    spectra = pool([data / f"reflectance/{name}.csv" for name in names]).resample(GRID_NM)
    return spectra.take(np.flatnonzero(np.ptp(spectra.values, axis=1) > 0))


def errors(rig, calibration, verify, estimator="pinv"):
    """The mean RMS in percent and the mean CIEDE2000."""
    cell = bandrig.evaluate_design(rig, calibration, verify, estimator=estimator).rows[0].cells()[0]
    return cell["rms_percent"], cell["delta_e00"]


def target(spectra, rig, patches, method="optimal"):
    return bandrig.design_target(spectra, rig, patches, method=method).spectra


def study_rows(data, rig):
    """(filters, calibration, estimator, RMS, CIEDE2000), judged on a set that no choice has looked at."""
    whole, judged = joined(data, POOL), data / "reflectance/gamblin_conservation_43.csv"
    calibrations = {
        "24 by clustering (the paper's method)": target(whole, rig, 24, "cluster"),
        "ColorChecker": joined(data, ["rit_colorchecker_classic"]),
        "24 by the default method": target(whole, rig, 24),
        "12 by the default method": target(whole, rig, 12),
        "whole pool": whole,
    }
    for estimator in ("pinv", "auto"):
        for name, spectra in calibrations.items():
            yield "stock", name, estimator, *errors(rig, spectra, judged, estimator)
    design = bandrig.design_filters(bandpasses(), rig, 6, library=whole)
    for estimator in ("pinv", "auto"):
        yield " ".join(design.optics.names), "whole pool", estimator, *errors(design.rig, whole, judged, estimator)


def held_out_rows(data, rig):
    """(set, RMS by the pseudo-inverse from: the rest of the pool, the default 24 of it, and its clustered 24)."""
    for name in POOL:
        rest = joined(data, [other for other in POOL if other != name])
        calibrations = rest, target(rest, rig, 24), target(rest, rig, 24, "cluster")
        yield name, *(errors(rig, each, joined(data, [name]))[0] for each in calibrations)


def rehearsed_rms(rig, calibration, spectra, folder):
    """The mean RMS error of single pixels, once these spectra have been captured as a chart and reconstructed."""
    rows, columns = default_grid(len(spectra))
    bandrig.reconstruct(
        captured(rig, spectra, folder, seed=2), calibration, folder / "out.h5", denoise="off", force=True
    )
    with bandrig.open_cube(folder / "out.h5") as cube:
        cells = cube.data[()].reshape(-1, rows, CELL_PX, columns, CELL_PX)[:, :, 4:-4, :, 4:-4]
    pixels = cells.transpose(2, 4, 1, 3, 0).reshape(-1, rows * columns, len(cells))[:, : len(spectra)]
    return 100 * np.sqrt(np.square(pixels - spectra.values).mean(axis=-1)).mean()


def captured(rig, spectra, folder, seed):
    bandrig.save_spectra(spectra, folder / "chart.csv", force=True)
    height, width = CELL_PX * np.array(default_grid(len(spectra)))
    scene = {"scene": {"chart": folder / "chart.csv"}, "seed": seed}
    return bandrig.capture(rig.changed(camera={"width": width, "height": height}, simulation=scene)).cube


def rehearsal_rows(data, rig, folder):
    """(design, verification, predicted RMS, rehearsed RMS), with the default estimator."""
    whole, judged = joined(data, POOL), joined(data, ["gamblin_conservation_43"])
    for noise, leds in (("paper", False), ("sensor", False), ("sensor", True)):
        base = rig.changed(simulation={"noise": noise})
        design = bandrig.design_filters(bandpasses(leds=leds), base, 6, library=whole, search="exchange")
        save_designed_rig(design, base, folder / "designed.yaml", force=True)
        designed = bandrig.load_rig(folder / "designed.yaml")
        patches = target(whole, designed, 24)
        chart = captured(designed, patches, folder, seed=1)
        calibration = bandrig.calibrate(chart, patches, grid=default_grid(24)).calibration
        for name, spectra in (("Gamblin", judged), ("the target itself", patches)):
            figures = (
                errors(designed, patches, spectra, "auto")[0],
                rehearsed_rms(designed, calibration, spectra, folder),
            )
            yield f"{'LEDs' if leds else 'bandpasses'}, {noise} noise", name, *figures


def print_table(header, rows):
    print("|", " | ".join(header), "|\n|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row), "|", flush=True)
    print()


def main():
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "shared" / "data"
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        rig = stock_rig(data.resolve(), Path(folder))
        print_table(["Filters", "Calibration", "Estimator", "RMS %", "CIEDE2000"], study_rows(data, rig))
        print_table(["Held out", "Rest of the pool", "Default 24", "Clustered 24"], held_out_rows(data, rig))
        print_table(["Design", "Judged on", "Predicted", "Rehearsed"], rehearsal_rows(data, rig, Path(folder)))


if __name__ == "__main__":
    main()
