"""The public functions of design. Their work lies in a layer that knows no rig files, so rigs are read here.

Each imports its own work, so that none waits for the others' libraries.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bandrig.acquire.rig.model import ModelledRig, rig_model
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.departures import Drift

if TYPE_CHECKING:
    from bandrig.analysis.reflectance.estimators import EstimatorName
    from bandrig.analysis.reflectance.library import Sets
    from bandrig.simulation.design import Catalogue, Evaluation, FilterDesign, LightDesign, TargetDesign
    from bandrig.simulation.design.clusters import Linkage
    from bandrig.simulation.design.materials import Groups
    from bandrig.simulation.design.objectives import Goal
    from bandrig.simulation.design.patch_curve import TargetMethod
    from bandrig.simulation.design.search import Search


def design_filters(
    catalogue: Catalogue | Sets,
    rig: ModelledRig,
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
        rig_model(rig),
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
    rig: ModelledRig,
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
        rig_model(rig),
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
    rig: ModelledRig,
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
        rig_model(rig),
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
    rig: ModelledRig,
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
        rig_model(rig),
        delta_e00=delta_e00,
        rms_percent=rms_percent,
        library=library,
        range_nm=range_nm,
        seed=seed,
        progress=progress,
    )
