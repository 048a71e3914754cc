"""The file with which a capture begins."""

import logging
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np

from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.run.conditions import present_conditions
from bandrig.acquire.store.capture_file import BYTES_PER_PIXEL, CaptureFile, lay_out
from bandrig.acquire.store.layout import require_space
from bandrig.acquire.store.records import Session
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import new_file

log = logging.getLogger(__name__)

MAX_TEXT = 100_000


def new_session(rig: Rig, references: str, object_id: str, operator: str, notes: str) -> Session:
    """The record of a capture that is about to begin."""
    spec, conditions = rig.file.spec, present_conditions(rig)
    (rows, columns), patch = conditions.size_px, spec.drift.white_patch
    if patch and (patch.y + patch.height > rows or patch.x + patch.width > columns):
        raise InputError(f"{rig.file.source}: drift.white_patch: it lies outside the frame of {columns} × {rows} px.")
    if spec.metering.target_snr and references == "none":
        raise InputError(f"{rig.file.source}: metering.target_snr: it needs references, to measure the noise on.")
    if len(object_id + operator + notes) > MAX_TEXT or "\0" in object_id:
        raise InputError(f"The object, operator and notes must be plain text of at most {MAX_TEXT:,} characters.")
    remarks = list(rig.notes)
    if rig.camera.state().exposure_range_ms is None:
        remarks.append("The camera has no exposure control, so it was captured as it is.")
        log.warning("%s", remarks[-1])
    return Session(
        capture_id=str(uuid.uuid4()),
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        rig=rig.file.name,
        object_id=object_id,
        operator=operator,
        notes=notes,
        conditions=conditions,
        devices=rig.describe(),
        references=references,
        registration=spec.registration,
        white_patch=patch,
        max_blur_px=spec.setup.max_blur_px,
        frames=tuple(band.frames or spec.frames for band in spec.bands),
        target_snr=spec.metering.target_snr,
        remarks=tuple(remarks),
    )


def describe(rig: Rig, session: Session) -> Cube:
    """The cube to come, without its pixels."""
    file, conditions = rig.file, session.conditions
    return Cube(
        np.broadcast_to(np.float32(np.nan), (len(conditions.bands), *conditions.size_px)),
        wavelength_nm=file.wavelength_nm,
        fwhm_nm=file.fwhm_nm,
        names=tuple(band.name for band in conditions.bands),
        pixel_size_um=conditions.pixel_size_um,
        full_scale=conditions.full_scale,
        gain_db=conditions.gain_db,
        optics=None if file.wavelength_nm is None else file.optics,
        simulated=conditions.simulated,
    )


@contextmanager
def laid_out(path: Path, description: Cube, session: Session, rig_text: str) -> Iterator[CaptureFile]:
    """A new file, which appears at `path` only after the block has put into it what it must start with."""
    require_space(path, math.prod(description.shape) * BYTES_PER_PIXEL)
    with new_file(path, force=True) as staged:
        lay_out(staged, description, session, rig_text)
        with CaptureFile(staged, writing=True, fresh=True) as file:
            yield file
