"""Print the tables behind docs/accuracy.md: what a rig that departs from its file costs, and what `calibrate` says.

Usage: python benchmarks/rig_faults.py [DATA], where DATA is the folder of measured spectra (../shared/data).
The cubes are plain sums over wavelength, and share nothing with the simulator or with the fit.
"""

import logging
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from reference_study import joined, print_table

import bandrig
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00

PAINTS = ("rit_ngt", "rit_artist_paint_target", "gamblin_conservation_43")
CELL_PX = 12


@dataclass(frozen=True)
class Bench:
    """A rig as it really is. Its file says that all of these have their defaults."""

    rig: object
    lamp_k: float = 3200
    shifts_nm: tuple = (0,) * 6
    order: tuple = tuple(range(6))
    tilt_deg: float = 0
    corner_deg: float = 0
    flare: float = 0
    noise: float = 0.003

    def readings(self, spectra, tilt_deg):
        optics = self.rig.optics
        fine = optics.wavelength_nm
        blue = np.sqrt(1 - np.sin(np.radians(tilt_deg)) ** 2 / 4)
        shifts = np.resize(self.shifts_nm, len(optics.names))
        filters = [np.interp(fine / blue - nm, fine, each) for nm, each in zip(shifts, optics.filters, strict=True)]
        response = np.array(filters) * optics.detection * fine**-5 / np.expm1(1.4388e7 / fine / self.lamp_k)
        values = np.array([np.interp(fine, spectra.wavelength_nm, each) for each in spectra.values])
        return (values @ response.T / response.sum(axis=1))[:, [*self.order, *range(6, len(filters))]]

    def cube(self, spectra, columns, surround=None, seed=0):
        """A chart that fills the frame or, with the reflectance of a `surround`, its upper half."""

        def painted(tilt_deg):
            cells = np.resize(self.readings(spectra, tilt_deg), (-(-len(spectra) // columns), columns, bands))
            return np.moveaxis(cells.repeat(CELL_PX, 0).repeat(CELL_PX, 1), -1, 0)

        bands = len(self.rig.optics.names)
        data = painted(self.tilt_deg)
        y, x = np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in data.shape[1:]), indexing="ij")
        data = data + (painted(self.corner_deg) - painted(0)) * (x**2 + y**2) / (x**2 + y**2).max()
        if surround is not None:
            data = np.hstack([data, np.full_like(data, surround)])
        data = (1 - self.flare) * data + self.flare * data.mean(axis=(1, 2), keepdims=True)
        data = (data * np.random.default_rng(seed).normal(1, self.noise, data.shape)).astype(np.float32)
        names, optics = self.rig.optics.names, self.rig.optics
        return bandrig.Cube(data, self.rig.wavelength_nm, names=names, quantity="reflectance", optics=optics)


def cases(plain):
    """(name, the bench for the chart, that for the object, gloss in the reference, surround)."""
    far = [{"name": f"{nm}", "slot": slot, "centre_nm": nm, "fwhm_nm": 40} for slot, nm in ((7, 850), (8, 940))]
    infrared = replace(plain, rig=plain.rig.changed(common_filters=[], bands=[*plain.rig.settings["bands"], *far]))
    little = replace(plain, lamp_k=3050, shifts_nm=(1, -2, 2, -1, 0, 2), flare=0.01, corner_deg=6)
    for name, bench in {
        "Nothing departs": plain,
        "The lamp is 2850 K, not 3200 K": replace(plain, lamp_k=2850),
        "Two filters lie 4 and 6 nm off": replace(plain, shifts_nm=(0, 4, 0, -6, 0, 0)),
        "Two filters have changed places": replace(plain, order=(0, 4, 2, 3, 1, 5)),
        "The frame's corners are 14° off the axis": replace(plain, corner_deg=14),
        "Bands at 850 and 940 nm": infrared,
    }.items():
        yield name, bench, bench, 0, None
    yield "The reference includes 4% of gloss", plain, plain, 0.04, None
    yield "Flare of 0.3% on the chart and 1% on the object", *[replace(plain, flare=0.015)] * 2, 0, 1.0
    yield "The chart on the axis, the object 10° off it", plain, replace(plain, tilt_deg=10), 0, None
    yield "A little of each", little, little, 0.01, None
    yield "The same, with a trap", little, little, 0.01, None


def fault_rows(data, folder):
    chart, paints = joined(data, ["rit_colorchecker_classic"]), joined(data, PAINTS)
    chart = bandrig.Spectra(chart.wavelength_nm, chart.values)
    plain, meter = Bench(bandrig.load_rig("wideband", light={"spectrum": "halogen"})), Colorimeter(chart.wavelength_nm)
    for name, at_chart, at_object, gloss, surround in cases(plain):
        reference, trap = replace(chart, values=chart.values + gloss), None
        if name.endswith("trap"):
            trap = at_chart.cube(replace(chart, values=np.outer(np.arange(24) != 8, np.full(36, 0.8))), 6)
        result = bandrig.calibrate(at_chart.cube(chart, 6), reference, grid=(4, 6), trap=trap)
        # Four rows of six at a time, so that the object has the chart's frame.
        found = []
        for first in range(0, len(paints), 24):
            cube = at_object.cube(paints.take(np.arange(first, first + 24) % len(paints)), 6, surround, seed=1 + first)
            with h5py.File(bandrig.reconstruct(cube, result.calibration, folder / "out.h5", force=True).path) as file:
                found.append(file["cube"][:36, 6:48:CELL_PX, 6::CELL_PX].reshape(36, 24).T)
        found = np.vstack(found)[: len(paints)]
        rms = 100 * np.sqrt(np.square(found - paints.values).mean(axis=1)).mean()
        colour = delta_e00(meter.lab(found), meter.lab(paints.values)).mean()
        notes = result.diagnosis.notes()
        if at_object.tilt_deg:
            notes.append(
                f"A tilt of 10° would move colours by {result.drift_errors['10° of tilt'].delta_e00.mean():.2f}"
            )
        said = " ".join(each.split(". ")[0].rstrip(".") + "." for each in (*result.warnings, *notes))
        yield name, result.calibration.delta_e00, colour, rms, said


def llanos_rows(data):
    """The errors, and the largest step inside a patch of each band, which only the picture's making can cause."""
    centres_nm, corners = [400, 442, 500, 550, 600, 647, 700], [59, 57, 351, 58, 336, 222, 74, 217]
    path = data / "cubes/llanos_colorchecker/d2_colorChecker30cm_dHyper.mat"
    with bandrig.open_cube(path, wavelength_nm=centres_nm) as cube:
        result, planes = bandrig.calibrate(cube, "colorchecker", corners=corners), np.asarray(cube.data[:])
    for label, errors in result.validation.candidates.items():
        yield label, errors.rms_percent.mean(), errors.delta_e00.mean()
    yield "the default", result.calibration.rms_percent, result.calibration.delta_e00
    print(*result.warnings, f"Median CIEDE2000: {np.median(result.validation.errors.delta_e00):.1f}", sep="\n")
    for nm, plane in zip(centres_nm[1:], planes[1:], strict=True):
        spans = [
            np.percentile(plane[y - 12 : y + 12, x - 12 : x + 12], [5, 95])
            for x, y in result.samples.positions.astype(int)
        ]
        print(
            f"{nm} nm: within one patch, the 95th percentile is up to {max(b / a for a, b in spans):.2f} times the 5th"
        )


def main():
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "shared" / "data"
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        header = ["The rig", "Reported CIEDE2000", "True CIEDE2000", "True RMS %", "`calibrate` says"]
        print_table(header, fault_rows(data, Path(folder)))
    print_table(["Cross-validated", "RMS %", "CIEDE2000"], llanos_rows(data))


if __name__ == "__main__":
    main()
