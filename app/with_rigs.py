"""The public functions of calibration and design. Their work lies below the rig file's reader, so rigs load here.

Each imports its own work, so that a calibration does not wait for the design tools or for the simulator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.departures import Drift
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.spectral.optics import Optics

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from bandrig.acquire.rig.file import RigLike
    from bandrig.analysis.formats.cubes import CubeLike
    from bandrig.analysis.formats.output import PathLike
    from bandrig.analysis.multivariate.selection import Bands
    from bandrig.analysis.reflectance.calibrating import Calibrated
    from bandrig.analysis.reflectance.diagnosis import Geometry
    from bandrig.analysis.reflectance.estimators import EstimatorName
    from bandrig.analysis.reflectance.library import Sets
    from bandrig.simulation.design import Catalogue, Evaluation, FilterDesign, LightDesign, TargetDesign
    from bandrig.simulation.design.clusters import Linkage
    from bandrig.simulation.design.materials import Groups
    from bandrig.simulation.design.objectives import Goal
    from bandrig.simulation.design.patch_curve import TargetMethod
    from bandrig.simulation.design.search import Search

    Rig = RigLike | Optics | RigModel


def _model(rig: Rig) -> RigModel:
    from bandrig.acquire.rig.model import rig_model

    if isinstance(rig, RigModel):
        return rig
    return RigModel.metered(rig) if isinstance(rig, Optics) else rig_model(rig)


def calibrate(
    cubes: CubeLike | Sequence[CubeLike] | None,
    reference: Sets,
    *,
    rig: Rig | None = None,
    grid: tuple[int, int] | None = None,
    corners: ArrayLike | None = None,
    layout: PathLike | None = None,
    bands: Bands = None,
    geometry: Geometry = "auto",
    trap: CubeLike | None = None,
    field_angle_deg: float | None = None,
    verify: CubeLike | None = None,
    verify_reference: Sets = None,
    verify_corners: ArrayLike | None = None,
    library: Sets = None,
    estimator: EstimatorName = "auto",
    range_nm: tuple[float, float] | None = None,
    reading: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Calibrated:
    """Fit the step from bands to spectra, and judge it on patches that were left out.

    Args:
        cubes: One cube of a chart, a list with one for each patch, or None to use the rig's model alone.
        reference: The spectra of the patches or, without cubes, of materials like the object's.
        rig: A rig file, a shipped rig's name or a loaded rig. Its curves take the place of a cube's own.
        grid: The chart's rows and columns. By default they are found.
        corners: (4, 2), x and y of the corner patches' centres or outer corners. By default they fill the frame.
        layout: A file that names the patch in each cell. By default that beside `reference`, if there is one.
        bands: Those to use, by name, wavelength or number. By default the plain ones within the reference's range.
        geometry: How the reference was measured: "45/0" without gloss, "sphere" with it. By default the chart tells.
        trap: A cube with a black trap in it, to measure flare. By default the chart's dark patches show it.
        field_angle_deg: The angle at which light from the frame's corners meets interference filters in front of the
            camera. By default the chart shows it, if it reaches far enough from the middle.
        verify: The cube of a second chart, to judge the calibration on.
        verify_reference: Its spectra.
        verify_corners: Its corners, as for the first.
        library: More spectra, used where they help. By default the built-in `general`; "none" for none.
        estimator: One estimator, or "auto" for the mixture unless another does far better.
        range_nm: What to estimate. By default 380-750 nm, as far as `reference` covers it.
        reading: Keywords for `open_cube`, for cubes that are given as paths.
    """
    from bandrig.analysis.reflectance.calibrating import fit_calibration

    return fit_calibration(
        cubes,
        reference,
        rig=None if rig is None else _model(rig),
        grid=grid,
        corners=corners,
        layout=layout,
        bands=bands,
        geometry=geometry,
        trap=trap,
        field_angle_deg=field_angle_deg,
        verify=verify,
        verify_reference=verify_reference,
        verify_corners=verify_corners,
        library=library,
        estimator=estimator,
        range_nm=range_nm,
        reading=reading,
        progress=progress,
    )


def design_filters(
    catalogue: Catalogue | Sets,
    rig: Rig,
    count: int = 6,
    *,
    library: Sets = None,
    goal: Goal = "spectral",
    groups: Groups | None = None,
    ignore_brightness: bool = False,
    keep: Sequence[str] = (),
    exposure_ms: float | None = None,
    search: Search = "auto",
    centre_tolerance_nm: float = 2.0,
    width_tolerance_percent: float = 10.0,
    tilt_tolerance_deg: float | None = None,
    lamp_tolerance_k: float = Drift.lamp_k,
    flare_tolerance_percent: float = Drift.flare_percent,
    range_nm: tuple[float, float] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> FilterDesign:
    """Choose `count` parts for this rig's lamp, common filters and sensor.

    Args:
        catalogue: A `Catalogue`, measured transmittance curves, "leds", or "bandpasses", which None gives too.
        rig: A rig file, a shipped rig's name, a loaded rig or its optics.
        library: Spectra like the objects', or the materials to tell apart. None is the built-in `general`.
        goal: The least spectral error, the least colour error, or the least confusion of materials.
        groups: For separation, which samples are one material: "name" (the default) for names that differ by a last
            number, "word", "file", "none", a table's path, a mapping from names to materials, or a material for each.
        ignore_brightness: For separation, tell materials apart by the shapes of their spectra alone.
        keep: The names of parts, or of the rig's bands, that must be among the `count`.
        exposure_ms: The total over all bands and frames, under sensor noise. By default the rig's present total.
        search: By default exhaustive where that takes seconds, and by exchange beyond.
        tilt_tolerance_deg: How far light may come off the axis after calibration. By default 10, or 0 for glass.
        lamp_tolerance_k: How far the lamp may change, as a halogen lamp's temperature.
        flare_tolerance_percent: How far stray light may change, in percent of a white.
        range_nm: Where error counts. By default 380-750 nm, as far as the library covers it.
    """
    from bandrig.simulation.design.filters import choose_filters

    return choose_filters(
        catalogue,
        _model(rig),
        count,
        library=library,
        goal=goal,
        groups=groups,
        ignore_brightness=ignore_brightness,
        keep=keep,
        exposure_ms=exposure_ms,
        search=search,
        centre_tolerance_nm=centre_tolerance_nm,
        width_tolerance_percent=width_tolerance_percent,
        tilt_tolerance_deg=tilt_tolerance_deg,
        lamp_tolerance_k=lamp_tolerance_k,
        flare_tolerance_percent=flare_tolerance_percent,
        range_nm=range_nm,
        seed=seed,
        progress=progress,
    )


def design_target(
    spectra: Sets,
    rig: Rig,
    patches: int = 24,
    *,
    method: TargetMethod = "optimal",
    linkage: Linkage = "average",
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    verify: Sets = None,
    range_nm: tuple[float, float] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> TargetDesign:
    """Choose the patches of a target.

    Args:
        spectra: The pool. None is the built-in `general`.
        rig: A rig file, a shipped rig's name, a loaded rig or its optics.
        patches: How many to choose.
        method: `optimal` has the least expected error on the pool, `cluster` is the paper's, `random` a baseline.
        linkage: For `cluster`.
        include: The names of patches that must be among them.
        exclude: Names, or words in names, of those that must not.
        verify: Spectra to judge on. By default each quarter of the pool is held out in turn.
        range_nm: Where error counts. By default 380-750 nm, as far as the spectra cover it.
        seed: Of the noise and the random draws.
    """
    from bandrig.simulation.design.target import choose_target

    return choose_target(
        spectra,
        _model(rig),
        patches,
        method=method,
        linkage=linkage,
        include=include,
        exclude=exclude,
        verify=verify,
        range_nm=range_nm,
        seed=seed,
        progress=progress,
    )


def evaluate_design(
    rig: Rig,
    calibration: Sets = None,
    verify: Sets = None,
    *,
    estimator: EstimatorName = "auto",
    library: Sets = None,
    examples: Sequence[str] = (),
    frames: int | None = None,
    tilt_tolerance_deg: float = Drift.tilt_deg,
    lamp_tolerance_k: float = Drift.lamp_k,
    flare_tolerance_percent: float = Drift.flare_percent,
    range_nm: tuple[float, float] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Predict what `calibrate` on each calibration set, and `reconstruct` of each verification set, would give.

    Args:
        rig: A rig file, a shipped rig's name, a loaded rig or its optics.
        estimator: As for `calibrate`. `pinv` is the paper's.
        library: As for `calibrate`.
        examples: The names of verification spectra to show in detail. By default the two hardest.
        frames: Predict a capture of so many frames. By default the rig's own, or one under `paper` noise.
        tilt_tolerance_deg: As for `design_filters`, like the next two.
        range_nm: Where error counts. By default 380-750 nm, as far as all the sets cover it.
        seed: Of the noise.
    """
    from bandrig.simulation.design.evaluation import compare_calibrations

    return compare_calibrations(
        _model(rig),
        calibration,
        verify,
        estimator=estimator,
        library=library,
        examples=examples,
        frames=frames,
        drift=Drift(tilt_tolerance_deg, lamp_tolerance_k, flare_tolerance_percent),
        range_nm=range_nm,
        seed=seed,
        progress=progress,
    )


def design_light(
    rig: Rig,
    *,
    delta_e00: float | None = None,
    rms_percent: float | None = None,
    library: Sets = None,
    range_nm: tuple[float, float] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> LightDesign:
    """Choose the bands, exposures and frames that reach an error with the least light on the object.

    Args:
        rig: A rig file, a shipped rig's name, a loaded rig or its optics.
        delta_e00: The mean CIEDE2000 of single pixels that may be left.
        rms_percent: Likewise the mean RMS error of their spectra. Give either, or both.
        library: Spectra like the objects'. None is the built-in `general`.
        range_nm: Where error counts. By default 380-750 nm, as far as the library covers it.
        seed: Of the noise.
    """
    from bandrig.simulation.design.least_light import plan_least_light

    return plan_least_light(
        _model(rig),
        delta_e00=delta_e00,
        rms_percent=rms_percent,
        library=library,
        range_nm=range_nm,
        seed=seed,
        progress=progress,
    )
