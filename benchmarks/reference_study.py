"""Print the tables behind the reference study in docs/accuracy.md.

Usage: python benchmarks/reference_study.py [DATA [TABLE...]], where DATA is the folder of measured spectra
(../shared/data), and each TABLE is a key of `tables` below. By default all are printed.
"""

import logging
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from scipy.ndimage import black_tophat, white_tophat

import bandrig
from bandrig.acquire.designed_rig import save_designed_rig, save_light_rig
from bandrig.analysis.reflectance.library import pool
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00
from bandrig.simulation.chart import default_grid
from bandrig.simulation.chinaware import chinaware
from bandrig.simulation.design import bandpasses

GRID_NM = np.arange(380.0, 731.0, 10.0)
CELL_PX = 20
JUDGE = "gamblin_conservation_43"
DESIGNED = ((400, 12), (450, 70), (520, 40), (570, 40), (630, 40), (720, 70))
QUIET_FRAMES = 139
"""So many frames of the paper's 2.5%, of the object and of the white, leave 0.3%."""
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
    whole, judged = joined(data, POOL), data / f"reflectance/{JUDGE}.csv"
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


def quiet_rigs(rig):
    """(name, rig) for the stock filters and the designed ones, with enough frames for 0.3% of noise in a reading."""
    bands = [
        {"name": f"{c}/{w}", "slot": slot, "centre_nm": c, "fwhm_nm": w} for slot, (c, w) in enumerate(DESIGNED, 1)
    ]
    yield "stock", rig.changed(frames=QUIET_FRAMES)
    yield "designed", rig.changed(frames=QUIET_FRAMES, bands=bands)


def quiet_rows(data, rig, folder):
    """Each set is captured as a chart and reconstructed, after a calibration on 24 patches from the other sets."""
    for filters, quiet in quiet_rigs(rig):
        for name in (JUDGE, *POOL):
            patches, judged = (
                target(joined(data, [each for each in POOL if each != name]), quiet, 24),
                joined(data, [name]),
            )
            chart, cube = captured(quiet, patches, folder, seed=1), captured(quiet, judged, folder, seed=2)
            rms = []
            for estimator in ("kernel", "auto"):
                calibration = bandrig.calibrate(chart, patches, grid=(4, 6), estimator=estimator).calibration
                found = reconstructed(cube, calibration, len(judged), folder, denoise="off", intervals=True)
                rms.append(np.sqrt(np.square(found["cube"] - judged.values).mean(axis=-1)))
            within = np.abs(found["cube"] - judged.values) <= found["interval"]
            sound, stated = found["flags"][..., 0] == 0, np.hypot(found["noise_rms"], found["estimation_rms"])[..., 0]
            shares = within.mean(), (rms[1] > 2 * stated)[sound].mean(), 1 - sound.mean()
            yield filters, name, *(100 * each.mean() for each in rms), *(f"{100 * each:.1f}" for each in shares)


def whole_pool_rows(data, rig):
    """As `study_rows`, at 0.3% of noise."""
    for filters, quiet in quiet_rigs(rig):
        for estimator in ("kernel", "auto"):
            found = bandrig.evaluate_design(
                quiet, joined(data, POOL), joined(data, [JUDGE]), estimator=estimator, frames=QUIET_FRAMES
            )
            cell = found.rows[0].cells()[0]
            yield filters, "whole pool", estimator, cell["rms_percent"], cell["delta_e00"]


def noisy_rows(data, rig, folder):
    """CIEDE2000 of single pixels at the paper's noise: on the judge's chart, and on the chinaware and its lines."""
    noisy = dict(quiet_rigs(rig))["designed"].changed(frames=1, references={"frames": 64})
    patches, judged, meter = target(joined(data, POOL), noisy, 24), joined(data, [JUDGE]), Colorimeter(GRID_NM)
    chart, cube = captured(noisy, patches, folder, seed=1), captured(noisy, judged, folder, seed=2)
    saucer = bandrig.capture(
        noisy.changed(simulation={"scene": "chinaware", "seed": 3}), folder / "saucer.h5", force=True
    )
    scene = chinaware(512, 512, 3)
    truth = meter.lab(scene.reflectance()[np.isin(scene.wavelength_nm, GRID_NM)].transpose(1, 2, 0))
    # A line is what an opening or a closing by 3 × 3 pixels removes.
    ridges = np.maximum(white_tophat(truth[..., 0], 3), black_tophat(truth[..., 0], 3))
    for estimator, denoise in (("kernel", "off"), ("auto", "off"), ("auto", "auto")):
        calibration = bandrig.calibrate(chart, patches, grid=(4, 6), estimator=estimator).calibration
        found = reconstructed(cube, calibration, len(judged), folder, denoise=denoise)["lab"]
        bandrig.reconstruct(saucer.path, calibration, folder / "out.h5", denoise=denoise, force=True)
        with h5py.File(folder / "out.h5") as file:
            errors = delta_e00(file["lab"][()].transpose(1, 2, 0), truth)
        lines = errors[ridges > 3].mean(), errors[(ridges > 1) & (ridges <= 3)].mean()
        yield estimator, denoise, delta_e00(found, meter.lab(judged.values)).mean(), errors.mean(), *lines


def least_light_rows(data, folder):
    """Planned on the pool, and rehearsed on the judge without the help of neighbouring pixels."""
    whole, judged, meter = joined(data, POOL), joined(data, [JUDGE]), Colorimeter(GRID_NM)
    patches = joined(data, ["rit_colorchecker_classic"])
    patches = bandrig.Spectra(GRID_NM, patches.values)
    for name, limit in (("led", 1.0), ("led", 0.7), ("stereoscope", 1.5), ("wideband", 1.0)):
        design = bandrig.design_light(name, delta_e00=limit, library=whole)
        save_light_rig(design, name, folder / "gentle.yaml", force=True)
        gentle = bandrig.load_rig(folder / "gentle.yaml")
        chart = captured(gentle, patches, folder, seed=1)
        calibration = bandrig.calibrate(chart, patches, grid=(4, 6), library=whole).calibration
        found = reconstructed(captured(gentle, judged, folder, seed=2), calibration, len(judged), folder, denoise="off")
        small = {"camera": {"width": 96, "height": 96}}
        taken, usual = (bandrig.capture(bandrig.load_rig(each, **small)) for each in (gentle, name))
        shares = (f"{100 * each:.1f}" for each in (design.light_share, taken.lit_s / usual.lit_s))
        yield name, limit, delta_e00(found["lab"], meter.lab(judged.values)).mean(), *shares, taken.verdict


def reconstructed(cube, calibration, count, folder, **options):
    """By dataset, the (pixel, patch, value) middles of a chart's patches."""
    (rows, columns), found = default_grid(count), {}
    with h5py.File(bandrig.reconstruct(cube, calibration, folder / "out.h5", force=True, **options).path) as file:
        for name in {"cube", "lab", "interval", "flags", "noise_rms", "estimation_rms"} & set(file):
            cells = file[name][()].reshape(-1, rows, CELL_PX, columns, CELL_PX)[:, :, 4:-4, :, 4:-4]
            found[name] = cells.transpose(2, 4, 1, 3, 0).reshape(-1, rows * columns, len(cells))[:, :count]
    return found


def rehearsed_rms(rig, calibration, spectra, folder):
    """The mean RMS error of single pixels, once these spectra have been captured as a chart and reconstructed."""
    pixels = reconstructed(captured(rig, spectra, folder, seed=2), calibration, len(spectra), folder, denoise="off")[
        "cube"
    ]
    return 100 * np.sqrt(np.square(pixels - spectra.values).mean(axis=-1)).mean()


def captured(rig, spectra, folder, seed):
    bandrig.save_spectra(spectra, folder / "chart.csv", force=True)
    height, width = CELL_PX * np.array(default_grid(len(spectra))) * (2 if rig.spec.camera.colour else 1)
    scene = {"scene": {"chart": folder / "chart.csv"}, "seed": seed}
    small = {"camera": {"width": width, "height": height}, "setup": {"registration": "none"}}
    return bandrig.capture(rig.changed(simulation=scene, **small)).cube


def rehearsal_rows(data, rig, folder):
    """(design, verification, predicted RMS, rehearsed RMS), with the default estimator."""
    whole, judged = joined(data, POOL), joined(data, [JUDGE])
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


def colour_camera_rows(data, folder):
    """(rig, filters, RMS, CIEDE2000) of single pixels, from design through capture and calibration to spectra."""
    whole, judged, chart = joined(data, POOL), joined(data, [JUDGE]), joined(data, ["rit_colorchecker_sg"])
    colour, lab = bandrig.load_rig("colour"), Colorimeter(GRID_NM).lab
    grey = bandrig.load_rig("wideband", simulation={"noise": "sensor"})
    for name, base, count in (
        ("Colour camera, no filter", colour, 0),
        ("Colour camera", colour, 2),
        ("Grey camera", grey, 6),
    ):
        rig, filters = base.changed(bands=[{"name": "none", "slot": 1}]), ["none"]
        if count:
            design = bandrig.design_filters(None, base, count, library=whole, search="exchange")
            save_designed_rig(design, base, folder / "designed.yaml", force=True)
            rig, filters = bandrig.load_rig(folder / "designed.yaml"), design.names
        calibration = bandrig.calibrate(
            captured(rig, chart, folder, 1), chart, grid=default_grid(len(chart))
        ).calibration
        pixels = reconstructed(captured(rig, judged, folder, 2), calibration, len(judged), folder, denoise="off")[
            "cube"
        ]
        rms = 100 * np.sqrt(np.square(pixels - judged.values).mean(axis=-1)).mean()
        yield name, ", ".join(filters), rms, delta_e00(lab(pixels), lab(judged.values)).mean()


def print_table(header, rows):
    print("|", " | ".join(header), "|\n|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row), "|", flush=True)
    print()


def main():
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "shared" / "data"
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        data, folder = data.resolve(), Path(name)
        rig, both = stock_rig(data, folder), ["Filters", "Calibration", "Estimator", "RMS %", "CIEDE2000"]
        quiet = ["Filters", "Held out", "kernel", "mixture", "In the interval, %", "Over twice, %", "Flagged, %"]
        noisy = ["Estimator", "Denoise", "Chart", "Chinaware", "Its lines", "Its faint lines"]
        light = ["Rig", "Stated CIEDE2000", "Rehearsed", "Planned light, %", "Lit time in rehearsal, %", "Verdict"]
        tables = {
            "study": (both, study_rows(data, rig)),
            "targets": (["Held out", "Rest of the pool", "Default 24", "Clustered 24"], held_out_rows(data, rig)),
            "rehearsal": (["Design", "Judged on", "Predicted", "Rehearsed"], rehearsal_rows(data, rig, folder)),
            "quiet": (quiet, quiet_rows(data, rig, folder)),
            "pool": (both, whole_pool_rows(data, rig)),
            "noisy": (noisy, noisy_rows(data, rig, folder)),
            "colour": (["Rig", "Filters", "RMS %", "CIEDE2000"], colour_camera_rows(data, folder)),
            "light": (light, least_light_rows(data, folder)),
        }
        for key in sys.argv[2:] or tables:
            print_table(*tables[key])


if __name__ == "__main__":
    main()
