"""Fitting a calibration: from a chart in one cube, from one cube a patch, or from the rig's model alone."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, open_cube, usable_cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.tiles import one_blas_thread
from bandrig.analysis.optics import Optics
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.band_fit import possible_responses
from bandrig.analysis.reflectance.calibration import Calibration
from bandrig.analysis.reflectance.charts import Chart, pair_captures, read_chart, read_whole_frame
from bandrig.analysis.reflectance.estimators import EstimatorName, names_for
from bandrig.analysis.reflectance.layouts import possible_layouts
from bandrig.analysis.reflectance.library import Sets, output_grid, pool, supporting_library, thinned
from bandrig.analysis.reflectance.lighting import Lighting
from bandrig.analysis.reflectance.methods import Methods, evenly_lit
from bandrig.analysis.reflectance.patches import Patch
from bandrig.analysis.reflectance.readings import Samples, simulate, warn_of_leaks, with_leaks
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.uncertainty import Landmarks
from bandrig.analysis.reflectance.validation import Validation
from bandrig.analysis.signature import Signature

log = logging.getLogger(__name__)

FADGI_MEAN, FADGI_P90 = 2.0, 4.0
"""The CIEDE2000 under which FADGI's colour thresholds want the mean and the 90th percentile."""


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A calibration, and the evidence for it.

    Attributes:
        calibration: To save, and to pass to `reconstruct`.
        validation: The cross-validated errors and estimates.
        samples: The patches that were used.
        chart: The patches as read. None for a calibration from the model.
        uneven_light: What was found on the chart, whether or not correcting it helped.
        warnings: What the user was told on the way.
    """

    calibration: Calibration
    validation: Validation
    samples: Samples
    chart: Chart | None
    uneven_light: Lighting | None
    warnings: tuple[str, ...]

    @property
    def meets_fadgi(self) -> bool:
        """Whether the cross-validated CIEDE2000 of the patches' means is under both of FADGI's thresholds."""
        figures = self.validation.mean_errors.summary()
        return figures["delta_e00"] < FADGI_MEAN and figures["delta_e00_p90"] < FADGI_P90


@one_blas_thread()
def fit_calibration(
    cubes: CubeLike | Sequence[CubeLike] | None,
    reference: Sets,
    *,
    rig: RigModel | None,
    grid: tuple[int, int] | None,
    corners: ArrayLike | None,
    layout: PathLike | None,
    library: Sets,
    estimator: EstimatorName,
    range_nm: tuple[float, float] | None,
    reading: Mapping[str, Any] | None,
    progress: Progress,
) -> Calibrated:
    """What `bandrig.calibrate` does once it has the rig's model."""
    names_for(estimator)
    listed: list[Any] = [] if cubes is None else list(cubes) if isinstance(cubes, list | tuple) else [cubes]
    if len(listed) != 1 and (grid or layout or corners is not None):
        raise InputError("A grid, corners or layout describe a chart in one cube. Give one cube, or leave them out.")
    model, spectra = rig, pool(reference)
    chart, tested, frame = None, None, None
    if listed:
        with _opened(listed[0], reading) as cube:
            signature, optics, frame = Signature.of(cube), _optics_of(cube, model), np.array(cube.shape[1:])
            centre_nm = cube.wavelength_nm if optics is None else optics.centre_nm
            estimated_nm = output_grid(spectra.wavelength_nm, centre_nm, range_nm)
            responses = possible_responses(spectra.wavelength_nm, cube.shape[0], centre_nm, optics)
            expected = responses @ spectra.values.T
            if len(listed) == 1:
                chart = read_chart(cube, expected, possible_layouts(spectra, grid, layout), corners, progress)
            else:
                chart = pair_captures(*_read_captures(listed, reading, signature, progress), spectra, expected)
            chart = replace(chart, cube=replace(cube, on_close=None))
        warnings = chart.warnings(spectra.names)
        spectra, samples = chart.samples(spectra, estimated_nm)
    elif model is not None:
        signature, optics, spectra, warnings = model.require_curves(), model.optics, thinned(spectra), []
        estimated_nm = output_grid(spectra.wavelength_nm, optics.centre_nm, range_nm)
        samples = simulate(optics, spectra, estimated_nm, model.noise)
        responses = optics.weights(spectra.wavelength_nm)[:, None]
        tested = with_leaks(samples, optics, spectra.range_nm)
    else:
        raise InputError("There is nothing to calibrate from. Give a cube of a chart, or --rig to use the rig's model.")

    methods = Methods(samples, spectra, responses, supporting_library(library, spectra, estimated_nm), estimator)
    validation = methods.validate(tested, progress)
    (chosen, lighting), figures = validation.method, validation.errors.summary()
    warnings += _cautions(methods, validation)
    for warning in warnings:
        log.warning("%s", warning)
    if optics is not None and (leak := warn_of_leaks(optics, spectra.range_nm)):
        warnings.append(leak)
    calibration = Calibration(
        signature,
        estimated_nm,
        chosen,
        Landmarks.of(chosen, evenly_lit(samples, lighting), validation.estimates),
        samples.noise,
        figures["rms_percent"],
        figures["delta_e00"],
        None if optics is None or (listed and model) else optics.weights(estimated_nm),
        lighting,
        frame if lighting else None,
    )
    calibration = replace(calibration, under_d65=calibration.colour_matrix())
    return Calibrated(calibration, validation, samples, chart, methods.uneven_light, tuple(warnings))


@contextmanager
def _opened(cube: CubeLike, reading: Mapping[str, Any] | None) -> Iterator[Cube]:
    """Files are opened one at a time, since there may be one for each of many patches."""
    source = open_cube(cube, **reading or {}) if isinstance(cube, str | os.PathLike) else nullcontext(cube)
    with source as opened, usable_cube(opened) as usable:
        yield usable


def _optics_of(cube: Cube, model: RigModel | None) -> Optics | None:
    """The best curves that are known of the cube's bands."""
    if cube.quantity == "spectral_reflectance":
        raise InputError(f"{cube.source} holds reconstructed spectra. Calibrate on the cube as it was captured.")
    if model is None:
        return None if cube.wavelength_nm is None else cube.optics
    # An imported cube has its own quantity, and may know neither its bands' names nor their wavelengths.
    stated = model.require_curves().model_dump(include={"wavelength_nm", "fwhm_nm"})
    if len(model.optics.names) != len(cube.names):
        stated["names"] = model.optics.names
    Signature.of(cube).model_copy(update=stated).require_match(cube, "the rig")
    return model.optics


def _read_captures(
    cubes: list[CubeLike], reading: Mapping[str, Any] | None, signature: Signature, progress: Progress
) -> tuple[list[Patch | None], list[str]]:
    patches, sources = [], []
    for each in cubes:
        with _opened(each, reading) as cube:
            signature.require_match(cube, "the first patch's capture")
            patches.append(read_whole_frame(cube))
            sources.append(cube.source)
        progress("Reading patches", len(patches), len(cubes))
    return patches, sources


def _cautions(methods: Methods, validation: Validation) -> list[str]:
    samples, cautions = methods.samples, []
    patches, bands = samples.readings.shape
    if patches <= bands:
        cautions.append(
            f"There are {patches} patches for {bands} bands, too few to settle the step from bands to spectra by "
            "themselves. Use more patches."
        )
    if (constant := np.flatnonzero(np.ptp(samples.readings, axis=0) == 0)).size:
        cautions.append(f"Band {', '.join(map(str, constant + 1))} reads the same on every patch, so it tells nothing.")
    if (light := methods.uneven_light) and samples.positions is not None:
        levels = light.light(samples.positions)
        falls = 1 - levels.min(axis=0) / levels.max(axis=0)
        outcome = "It was corrected" if validation.method.lighting else "Correcting it did not help, so it was left"
        cautions.append(
            f"The light on the chart is uneven: it falls by {falls.min():.0%} to {falls.max():.0%} across it, "
            f"depending on the band. {outcome}. A flat field from a white would do better."
        )
    if (suspects := validation.suspects()).size:
        named = ", ".join(repr(samples.spectra.names[index]) for index in suspects[:6])
        cautions.append(
            f"The colour error of {named} is far above the other patches'. Check for dirt, fading or a wrong spectrum."
        )
    return cautions
