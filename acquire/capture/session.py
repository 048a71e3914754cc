"""What a capture sets down before its first frame."""

import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from bandrig.acquire.capture.conditions import present_conditions
from bandrig.acquire.capture.target import kept_places
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.rig.file import RigFile
from bandrig.acquire.store.records import Session, WhitePatch
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError

log = logging.getLogger(__name__)

MAX_TEXT = 100_000


@dataclass(frozen=True)
class Details:
    """What the operator says of a capture."""

    object_id: str
    operator: str
    notes: str
    fields: Mapping[str, str]

    def __post_init__(self) -> None:
        texts = [self.object_id, self.operator, self.notes, *self.fields, *self.fields.values()]
        if sum(map(len, texts)) > MAX_TEXT or "\0" in self.object_id:
            raise InputError(f"The object, operator and notes must be plain text of at most {MAX_TEXT:,} characters.")

    @classmethod
    def of(cls, session: Session) -> Self:
        """Those that a session holds."""
        return cls(session.object_id, session.operator, session.notes, session.fields)


def with_details(session: Session, details: Details) -> Session:
    """The session with these details added to its own, each on a new line unless it has those very lines."""

    def added(old: str, new: str) -> str:
        return old if not new or f"\n{new}\n" in f"\n{old}\n" else f"{old}\n{new}" if old else new

    texts = {key: added(getattr(session, key), getattr(details, key)) for key in ("object_id", "operator", "notes")}
    fields = {key: added(session.fields.get(key, ""), text) for key, text in details.fields.items()}
    return session.model_copy(update=texts | {"fields": session.fields | fields})


def new_session(rig: Engine, references: str) -> Session:
    """The record of a capture that is about to begin."""
    spec, conditions = rig.file.spec, present_conditions(rig)
    (rows, columns), patch = conditions.size_px, spec.drift.white_patch
    if patch and (patch.y + patch.height > rows or patch.x + patch.width > columns):
        raise InputError(f"{rig.file.source}: drift.white_patch: it lies outside the frame of {columns} × {rows} px.")
    if spec.metering.target_snr and references == "none":
        raise InputError(f"{rig.file.source}: metering.target_snr: it needs references, to measure the noise on.")
    remarks = list(rig.notes)
    if rig.camera_state().exposure_range_ms is None:
        remarks.append("The camera has no exposure control, so it was captured as it is.")
        log.warning("%s", remarks[-1])
    return Session(
        capture_id=str(uuid.uuid4()),
        started=datetime.fromtimestamp(rig.now_s()).astimezone().isoformat(timespec="seconds"),
        epoch_s=rig.epoch_s,
        rig=rig.file.name,
        object_id="",
        operator="",
        notes="",
        conditions=conditions,
        devices={name: rig.describe(name) for name in rig.devices},
        references=references,
        max_age_h=spec.references.max_age_h,
        max_temperature_change_c=spec.references.max_temperature_change_c,
        lights=tuple(rig.lights) or ("light",),
        registration=spec.setup.registration,
        kept_places=kept_places(rig, conditions),
        white_patch=WhitePatch(**patch.model_dump()) if patch else None,
        max_blur_px=spec.setup.max_blur_px,
        frames=tuple(band.frames or spec.frames for band in spec.bands),
        target_snr=spec.metering.target_snr,
        remarks=tuple(remarks),
    )


def describe(file: RigFile, session: Session) -> Cube:
    """The cube to come, without its pixels."""
    conditions = session.conditions
    return Cube(
        np.broadcast_to(np.float32(np.nan), (len(conditions.bands), *conditions.size_px)),
        wavelength_nm=file.wavelength_nm,
        fwhm_nm=file.fwhm_nm,
        names=tuple(band.name for band in conditions.bands),
        kinds=tuple(band.kind for band in conditions.bands),
        raking=tuple(band.raking for band in conditions.bands),
        polarised=tuple(band.polarised for band in conditions.bands),
        pixel_size_um=conditions.pixel_size_um,
        full_scale=conditions.full_scale,
        gain_db=conditions.gain_db,
        optics=None if file.wavelength_nm is None else file.optics,
        simulated=conditions.simulated,
    )
