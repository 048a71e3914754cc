"""A rig file as calibration and design see it."""

import os
from dataclasses import replace

import numpy as np

from bandrig.acquire.rig.file import RigFile, RigLike, load_rig
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.reflectance.rig_model import RigModel, least_of_shot
from bandrig.analysis.signature import Signature
from bandrig.analysis.spectral.optics import Optics

ModelledRig = RigLike | Optics | RigModel


def rig_model(rig: ModelledRig) -> RigModel:
    """The curves, exposures and frames of this rig's captures."""
    if isinstance(rig, RigModel):
        return rig
    if isinstance(rig, Optics):
        return RigModel.metered(rig)
    if not isinstance(rig, RigFile | str | os.PathLike):
        raise InputError(f"{rig!r} is no rig. Give a rig file, a shipped rig's name or the result of bandrig.load_rig.")
    whole = load_rig(rig)
    file = whole.plain
    spec, metered = file.spec, RigModel.metered(file.optics)
    dyes, shots = file.instrument.dyes, np.array(spec.shot_numbers) if spec.camera.colour else None
    usual_ms = np.minimum(
        least_of_shot(metered.exposure_ms, shots) / spec.metering.highlight, spec.metering.max_exposure_ms
    )
    exposure_ms = np.array([band.exposure_ms or ms for band, ms in zip(spec.bands, usual_ms, strict=True)])
    frames = np.array([band.frames or spec.frames for band in spec.bands])
    references = np.array([spec.references.frames or each for each in frames])
    optics = file.optics
    on_object = (
        optics.lamp * optics.common * file.instrument.filters if spec.filters_in == "illumination" else optics.lamp
    )
    return RigModel(
        optics,
        exposure_ms,
        frames,
        references,
        None if file.wavelength_nm is None else _signature(whole),
        on_object.sum(axis=1),
        np.array([*dyes.values()]) if dyes else None,
        shots,
    )


def _signature(file: RigFile) -> Signature:
    """That of its cubes."""
    bands = file.spec.bands
    marks = tuple(band.raking for band in bands), tuple(band.polarised for band in bands)
    cube = Cube(
        np.zeros((len(bands), 1, 1)),
        file.wavelength_nm,
        file.fwhm_nm,
        tuple(band.name for band in bands),
        "reflectance",
    )
    return Signature.of(replace(cube, kinds=tuple(band.kind for band in bands), raking=marks[0], polarised=marks[1]))
