"""Fitting a calibration: from a chart in one cube, from one cube a patch, or from the rig's model alone."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.cubes import CubeLike
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.selection import Bands
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.band_fit import LEAST_PATCHES_FOR_CURVES
from bandrig.analysis.reflectance.calibration import Calibration
from bandrig.analysis.reflectance.captures import ChartCaptures, opened
from bandrig.analysis.reflectance.chart_fit import ChartFit
from bandrig.analysis.reflectance.charts import Chart
from bandrig.analysis.reflectance.departures import MOST_TILT_DEG, Drift, shift_share
from bandrig.analysis.reflectance.diagnosis import ChartDiagnosis, Geometry
from bandrig.analysis.reflectance.estimators import EstimatorName, names_for
from bandrig.analysis.reflectance.library import Sets, output_grid, pool, subsampled, supporting_library
from bandrig.analysis.reflectance.lighting import ChartLighting
from bandrig.analysis.reflectance.methods import Methods, evenly_lit
from bandrig.analysis.reflectance.mixture import Mixture
from bandrig.analysis.reflectance.readings import BandModel, Samples, simulate, warn_of_leaks, with_leaks
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.scene import Obliquity
from bandrig.analysis.reflectance.uncertainty import Landmarks
from bandrig.analysis.reflectance.validation import ChartValidation, Errors
from bandrig.analysis.reflectance.verification import Verification, verify_on_chart
from bandrig.analysis.series.threads import one_blas_thread
from bandrig.analysis.signature import Signature
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import Spectra

log = logging.getLogger(__name__)

FADGI_MEAN, FADGI_P90 = 2.0, 4.0
"""The CIEDE2000 under which FADGI's colour thresholds want the mean and the 90th percentile."""
UNKNOWN_RIG = Drift(lamp_k=350, flare_percent=1)
"""How far a rig that was never measured may well be from its file."""


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A calibration, and the evidence for it.

    Attributes:
        calibration: To save, and to pass to `reconstruct`.
        validation: The cross-validated errors and estimates.
        samples: The patches that were used, without flare and gloss.
        chart: The patches as read. None for a calibration from the model.
        uneven_light: What was found on the chart, whether or not correcting it helped.
        diagnosis: How the rig departs from its file.
        drift_errors: By a change that no calibration can see, how far it would move the samples' estimates.
        verification: The errors on a second chart, if one was given.
        warnings: What the user was told on the way.
    """

    calibration: Calibration
    validation: ChartValidation
    samples: Samples
    chart: Chart | None
    uneven_light: ChartLighting | None
    diagnosis: ChartDiagnosis
    drift_errors: dict[str, Errors]
    verification: Verification | None
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Calibrated on {len(self.samples)} patches: {self.calibration!r}>"

    @property
    def patch_errors(self) -> Errors:
        """Those of the patches' means: on the second chart if there is one, and otherwise cross-validated."""
        return self.verification.errors if self.verification else self.validation.mean_errors

    @property
    def meets_fadgi(self) -> bool:
        """Whether the CIEDE2000 of `patch_errors` is under both of FADGI's thresholds."""
        figures = self.patch_errors.summary()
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
    bands: Bands,
    geometry: Geometry,
    trap: CubeLike | None,
    field_angle_deg: float | None,
    verify: CubeLike | None,
    verify_reference: Sets,
    verify_corners: ArrayLike | None,
    library: Sets,
    estimator: EstimatorName,
    range_nm: tuple[float, float] | None,
    reading: Mapping[str, Any] | None,
    progress: Progress,
) -> Calibrated:
    """What `bandrig.calibrate` does once it has the rig's model."""
    names_for(estimator)
    listed: list[Any] = [] if cubes is None else list(cubes) if isinstance(cubes, list | tuple) else [cubes]
    if (verify is None) != (not verify_reference) or (verify is None and verify_corners is not None):
        raise InputError("A second chart needs both its cube, as --verify, and its spectra, as --verify-reference.")
    oblique, spectra = _checked(geometry, bool(listed), field_angle_deg), pool(reference)
    second = pool(verify_reference) if verify_reference else None
    given = ChartCaptures.read(
        listed,
        spectra,
        rig=rig,
        grid=grid,
        corners=corners,
        layout=layout,
        bands=bands,
        trap=trap,
        reading=reading,
        progress=progress,
    )
    cube, chart, optics = given.cube, given.chart, given.cube.optics
    estimated_nm = output_grid(
        spectra.wavelength_nm, cube.wavelength_nm if optics is None else optics.centre_nm, range_nm
    )

    if chart:
        found = ChartFit.of(given, *chart.samples(spectra, estimated_nm), geometry, oblique)
        flare, obliquity, diagnosis, model = found.flare, found.obliquity, found.diagnosis, found.fit.model
        support = supporting_library(
            library, replace(spectra, values=spectra.values - diagnosis.gloss), estimated_nm, second
        )
        methods = Methods(found.samples, found.reference, found.fitter, support, estimator, 0, found.light_terms)
        uneven_light, warnings, tested = found.fit.lighting, chart.warnings(spectra.names), None
    else:
        assert rig is not None and optics is not None
        spectra, model = subsampled(spectra), BandModel.exact(given.curves.near[:, 0])
        noise = rig.take(np.searchsorted(rig.whole_description().plain_bands, given.used)).noise
        samples = simulate(optics, spectra, estimated_nm, noise)
        methods = Methods(
            samples, spectra, model, supporting_library(library, spectra, estimated_nm, second), estimator
        )
        flare, obliquity = given.trap, Obliquity.of(oblique, model, spectra) if oblique else None
        diagnosis = ChartDiagnosis().with_corrections(flare, True, obliquity)
        uneven_light, warnings, tested = None, [], with_leaks(samples, optics, spectra.range_nm)

    validation = methods.validate(tested, progress)
    calibration = replace(
        _calibration(given.signature, methods, validation),
        weights=None if optics is None or (listed and rig) else optics.weights(estimated_nm),
        frame=np.array(cube.shape[1:]) if validation.method.lighting else None,
        bands=None if len(given.used) == len(given.signature.names) else given.used,
        flare=flare,
        obliquity=obliquity,
        provenance=given.provenance,
    )
    warnings += diagnosis.warnings() + _cautions(methods, validation, uneven_light, cube.names)
    warnings += [doubt] if chart and flare and (doubt := flare.doubt(cube)) else []
    verification = None
    if verify is not None and second is not None:
        with opened(verify, reading) as other:
            verification = verify_on_chart(calibration, other, second, verify_corners, diagnosis.gloss, progress)
        warnings += verification.warnings(second.names, methods.reference)
    for warning in warnings:
        log.warning("%s", warning)
    if optics is not None and (leak := warn_of_leaks(optics, spectra.range_nm)):
        warnings.append(leak)
    drift = (
        {} if optics is None else _drift_errors(Drift() if chart else UNKNOWN_RIG, optics, model, methods, calibration)
    )
    return Calibrated(
        calibration, validation, methods.samples, chart, uneven_light, diagnosis, drift, verification, tuple(warnings)
    )


def _checked(geometry: str, has_chart: bool, field_angle_deg: float | None) -> float | None:
    """The `Obliquity.share` of the angle."""
    if geometry not in get_args(Geometry):
        raise InputError(f"There is no geometry {geometry!r}. {suggest(geometry, get_args(Geometry))}")
    if geometry != "auto" and not has_chart:
        raise InputError("A geometry describes the reference of a captured chart. Give its cube, or leave that out.")
    if field_angle_deg is not None and not 0 <= field_angle_deg <= MOST_TILT_DEG:
        raise InputError(f"The field angle cannot be {field_angle_deg:g}°. Give 0 to {MOST_TILT_DEG:g}.")
    return None if field_angle_deg is None else shift_share(field_angle_deg)


def _calibration(signature: Signature, methods: Methods, validation: ChartValidation) -> Calibration:
    """The chosen method with its uncertainty."""
    (chosen, lighting), figures, samples = validation.method, validation.errors.summary(), methods.samples
    landmarks, others = None, list[Mixture]()
    if isinstance(chosen, Mixture):
        chosen, *others = methods.mixtures(validation)
    else:
        landmarks = Landmarks.of(chosen, evenly_lit(samples, lighting), validation.estimates)
    grid, errors = samples.spectra.wavelength_nm, (figures["rms_percent"], figures["delta_e00"])
    made = Calibration(signature, grid, chosen, landmarks, samples.noise, *errors, lighting=lighting)
    return replace(made, under_d65=made.colour_matrix(), by_noise=tuple(others))


def _drift_errors(
    drift: Drift, optics: Optics, bands: BandModel, methods: Methods, calibration: Calibration
) -> dict[str, Errors]:
    spectra = subsampled(methods.reference, 500)
    readings = spectra.values @ bands.weights.T + bands.black
    steady = Spectra(calibration.wavelength_nm, calibration.estimator(readings))
    effects = bands.gain * drift.effects(optics, spectra.wavelength_nm, spectra.values)
    return {
        label: Errors.between(calibration.estimator(readings + effect)[None], steady)
        for label, effect in zip(drift.labels, effects, strict=True)
        if np.abs(effect).max() > 0
    }


def _cautions(
    methods: Methods, validation: ChartValidation, light: ChartLighting | None, names: Sequence[str]
) -> list[str]:
    samples, cautions = methods.samples, []
    patches, bands = samples.readings.shape
    helped = isinstance(validation.method.estimator, Mixture) and validation.method.estimator.with_library
    if patches <= bands and not (helped and patches >= LEAST_PATCHES_FOR_CURVES):
        cautions.append(
            f"There are {patches} patches for {bands} bands, too few to settle the step from bands to spectra by "
            "themselves. Use more patches."
        )
    if constant := [repr(names[band]) for band in range(bands) if np.ptp(samples.readings[:, band]) == 0]:
        cautions.append(f"Band {', '.join(constant)} reads the same on every patch, so it tells nothing.")
    if light and samples.positions is not None:
        falls = light.falls(samples.positions)
        outcome = "It was corrected" if validation.method.lighting else "Correcting it did not help, so it was left"
        cautions.append(
            f"The light on the chart is uneven: it falls by {falls.min():.0%} to {falls.max():.0%} across it, "
            f"depending on the band. {outcome}. A flat field from a white would do better."
        )
    if not isinstance(methods.bands, BandModel) and (suspects := validation.suspects()).size:
        named = ", ".join(repr(samples.spectra.names[index]) for index in suspects[:6])
        cautions.append(
            f"The colour error of {named} is far above the other patches'. Check for dirt, fading or a wrong spectrum."
        )
    return cautions
