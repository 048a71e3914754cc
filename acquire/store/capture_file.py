"""A cube file that a capture fills band by band. docs/cube-file.md specifies it."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from bandrig.acquire.store import version_1
from bandrig.acquire.store.layout import (
    FORMAT_VERSION,
    allocate,
    allocate_text,
    checksum,
    read_text,
    require_space,
    write_text,
)
from bandrig.acquire.store.records import BandResult, ReferenceSet, Session, Take
from bandrig.acquire.store.reference_store import ReferenceStore
from bandrig.acquire.store.shot_log import ShotLog
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import DamagedFile, InputError
from bandrig.analysis.formats.checksums import reserve_seal, row_checksums, seal
from bandrig.analysis.formats.keepsakes import give_checksum
from bandrig.analysis.formats.native import (
    create_hdf5,
    cube_in,
    open_for_changing,
    open_hdf5,
    parsing,
    write_description,
    write_provenance,
)
from bandrig.analysis.formats.output import new_file
from bandrig.analysis.formats.reading import refusing_damage
from bandrig.analysis.frames.averaging import Average
from bandrig.analysis.frames.correction import Flags, Image
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.series.layers import Layers
from bandrig.drivers.interrupts import uninterrupted

BYTES_PER_PIXEL = 36
"""For each band, with its references, a dark of its own and a closing white."""
TAKE_BYTES, RESULT_BYTES, PROVENANCE_BYTES = 1024, 16384, 32768
_OWN_CHECKSUMS = (
    "shots/index",
    "shots/taken",
    "earlier",
    "raw/mean",
    "raw/dark",
    "references/dark",
    "references/white",
    "references/flags",
    "raw/variance",
    "raw/clipped",
)
"""The measurements, which the seal leaves out: a band's are checked together, whenever it is developed."""


@dataclass(frozen=True)
class RawBand:
    """All that was measured of the object in one band."""

    take: Take
    average: Average
    own_dark: Image | None = None


def _checksum_of(raw: RawBand) -> int:
    """Of all of a band's measurements that it has, in the types in which they are stored."""
    mean, variance, clipped = raw.average.mean, raw.average.variance, raw.average.clipped
    images = [mean] if raw.take.frames == 1 else [mean, np.full_like(mean, np.nan) if variance is None else variance]
    images += [] if raw.own_dark is None else [raw.own_dark]
    crc = checksum(*(np.asarray(image, np.float32) for image in images))
    return crc if clipped is None or not clipped.any() else checksum(clipped.astype(np.uint16, copy=False), start=crc)


@contextmanager
def laid_out(
    path: Path, description: Cube, session: Session, rig_text: str, references: ReferenceSet | None
) -> Iterator["CaptureFile"]:
    """A new file in which every band is still to be taken. It appears at `path` once the block has ended.

    The pixels of `description` are not read. `references` are those that it will get, if they exist already.
    """
    require_space(path, description.shape[0] * math.prod(session.conditions.size_px) * BYTES_PER_PIXEL)
    with new_file(path, force=True) as staged:
        _lay_out(staged, description, session, rig_text, references)
        with CaptureFile(staged, writing=True, fresh=True) as file:
            yield file


def _lay_out(path: Path, description: Cube, session: Session, rig_text: str, references: ReferenceSet | None) -> None:
    shape, corrected = description.shape, session.references != "none"
    with create_hdf5(path, "cube", FORMAT_VERSION) as file:
        raw = file.create_group("raw")
        frames, coverage = (shape[0], *session.conditions.size_px), session.coverage
        # Filling a mosaic would take as long as writing it.
        allocate(file, "cube", shape, np.float32, None if session.asked.stack or session.asked.area_mm else np.nan)
        if session.composed and session.asked.stack:
            allocate(file, "height_um", shape[1:], np.float32)
        allocate(file, "flags", shape, np.uint8)
        if corrected:
            ReferenceStore.create(file.create_group("references"), (references or session).conditions)
        if corrected or session.composed:
            allocate(raw, "mean", frames, np.float32)
        else:
            raw["mean"] = file["cube"]
        if max(session.frames) > 1 or session.target_snr:
            allocate(file, "noise", shape, np.float32)
            allocate(raw, "variance", frames, np.float32)
        allocate(raw, "clipped", frames, np.uint16)
        raw.create_group("dark")
        file.create_group("earlier")
        places = sum(64 if coverage.walk_step_um else len(tile.planes_um) for tile in coverage.tiles) if coverage else 1
        ShotLog.create(file.create_group("shots"), shape[0], places)
        named_bytes = max(len(band.model_dump_json().encode()) for band in session.conditions.bands)
        allocate_text(raw, "take", shape[:1], TAKE_BYTES + named_bytes)
        allocate_text(file, "checks", shape[:1], RESULT_BYTES + 8 * named_bytes)
        file["lit_by_light_s"] = np.zeros(len(session.lights))
        file["checksum"] = raw["checksum"] = np.zeros(shape[0], np.uint32)
        file["done"], file["lit_s"] = np.zeros(shape[0], np.uint8), 0.0
        file["rig"], file["session"] = rig_text, session.model_dump_json()
        pending: dict[str, Any] = {
            "status": "incomplete",
            "verdict": "pending",
            "height_um": None,
            "exposure_ms": [np.nan] * shape[0],
        }
        write_description(file, replace(description, quantity="reflectance" if corrected else "counts", **pending))
        file.attrs["object_id"] = session.object_id
        allocate_text(file, "provenance", (), PROVENANCE_BYTES + 6 * len(session.model_dump_json().encode()))
        told = session.model_dump(include={"object_id", "operator", "notes", "fields"})
        write_provenance(file, Provenance(**told, date=session.started))
        reserve_seal(file, nodes=128, rows=shape[0] * (3 * shape[1] + 4) + shape[1] + 128)


class CaptureFile:
    """An open file. Each write reaches the operating system before the mark that says that it is there."""

    def __init__(self, path: Path, writing: bool = False, fresh: bool = False) -> None:
        """`fresh` says that the file comes straight from `laid_out`, so that zeros need not be written."""
        self.path = path
        self._file = open_for_changing(path) if writing else open_hdf5(path, "cube")
        try:
            self._old = self._file.attrs["format_version"] == 1
            if self._old:
                self.session = version_1.session_of(self._file)
                self.shots = ShotLog(None, tuple(version_1.implied_shots(self._file)))
            else:
                self.session = Session.model_validate_json(self._file["session"][()])
                with parsing(self._file, path, "a capture"):
                    self.shots = ShotLog(self._file["shots"])
            self.cube = cube_in(self._file, str(path))
        except (KeyError, ValidationError) as error:
            self._file.close()
            remedy = "Use the file that `bandrig acquire` wrote. `correct` takes other counts with --white and --dark."
            raise InputError(f"{path} holds no raw data of a capture. {remedy}") from error
        self.references = ReferenceStore(self._file["references"]) if "references" in self._file else None
        self.bands = range(self.cube.shape[0])
        self._row_sums: dict[str, NDArray[np.uint32]] = {}
        self._blank = {(name, band) for name in ("flags", "raw/clipped") for band in self.bands if fresh}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the file. Calling it again does nothing."""
        with uninterrupted():
            self._file.close()

    @property
    def unchecked_cube(self) -> Cube:
        """The cube, read without regard to its checksums."""
        return replace(self.cube, data=self._file["cube"], flags=self._file["flags"], noise=None)

    @property
    def rig_text(self) -> str:
        """The rig file as it was."""
        return read_text(self._file["rig"], ())

    @property
    def lit_s(self) -> float:
        """For how long the object has been lit, in all sittings."""
        return float(self._file["lit_s"][()])

    @property
    def lit_by_light_s(self) -> Mapping[str, float]:
        """The same for each light."""
        each_s = [self.lit_s] if self._old else self._file["lit_by_light_s"][()].tolist()
        return dict(zip(self.session.lights, each_s, strict=True))

    @lit_by_light_s.setter
    def lit_by_light_s(self, lit_s: Mapping[str, float]) -> None:
        self._file["lit_by_light_s"][:] = [lit_s.get(name, 0.0) for name in self.session.lights]
        self._file["lit_s"][()] = sum(lit_s.values())

    @property
    def last_sitting(self) -> int:
        """The number of the latest sitting that left a shot."""
        takes = [*map(self.take, self.bands), *(shot.take for shot in self.shots.records)]
        return max((take.sitting for take in takes if take), default=0)

    @property
    def exposures_ms(self) -> list[float | None]:
        """Each band's exposure, once it has been metered or taken."""
        return [None if math.isnan(each) else each for each in self._file["exposure_ms"][()].tolist()]

    def write_exposure(self, band: int, exposure_ms: float | None) -> None:
        """Store a band's exposure as read back."""
        self._file["exposure_ms"][band] = exposure_ms or np.nan

    def take(self, band: int) -> Take | None:
        """The record of a band's frames, or None if it has not been taken."""
        text = read_text(self._file["raw/take"], band)
        return (version_1.take_of if self._old else Take.model_validate)(json.loads(text)) if text else None

    def raw(self, band: int) -> RawBand:
        """A band that has been taken."""
        with refusing_damage(self.path, "a capture"):
            return self._checked_raw(band)

    def _checked_raw(self, band: int) -> RawBand:
        raw, take = self._file["raw"], self.take(band)
        assert take is not None
        mean, clipped = raw["mean"][band], raw["clipped"][band]
        variance = raw["variance"][band] if take.frames > 1 else None
        average = Average(mean, variance, clipped if clipped.any() else None, take.frames)
        stored = RawBand(take, average, raw[f"dark/{band}"][()] if take.own_dark else None)
        if (checksum(mean) if self._old else _checksum_of(stored)) != raw["checksum"][band]:
            raise DamagedFile(
                f"{self.path} is damaged: the raw data of band {self.cube.names[band]} fails its checksum. "
                "Use a backup, or capture it again."
            )
        return stored

    def write_raw(self, band: int, raw: RawBand) -> None:
        """Store a band as it was measured."""
        group, average = self._file["raw"], raw.average
        group["mean"][band] = average.mean
        group["checksum"][band] = checksum(average.mean) if self._old else _checksum_of(raw)
        if "variance" in group:
            group["variance"][band] = np.nan if average.variance is None else average.variance
        self._write_sparse("raw/clipped", band, average.clipped)
        if raw.own_dark is not None:
            group.require_dataset(f"dark/{band}", raw.own_dark.shape, np.float32)[()] = raw.own_dark
        self.write_exposure(band, raw.take.exposure_ms)
        self._file.flush()
        # Last, since the record marks the band's raw data as whole.
        write_text(group["take"], band, raw.take.model_dump_json())

    def _write_sparse(self, name: str, band: int, image: NDArray[Any] | None) -> None:
        if (name, band) not in self._blank or (image is not None and image.any()):
            self._blank.discard((name, band))
            self._file[name][band] = np.zeros(self._file[name].shape[1:], np.uint8) if image is None else image

    def write_band(self, band: int, values: Image, flags: Flags, noise: Image | None) -> None:
        """Store a band that is ready to use. In a cube of counts, its values are the raw mean and are there already."""
        if self.references:
            self._file["cube"][band] = values
        self._write_sparse("flags", band, flags)
        if "noise" in self._file:
            self._file["noise"][band] = np.nan if noise is None else noise
        self._file["checksum"][band] = checksum(values, flags)
        for name, image in (("cube", values), ("flags", flags), ("noise", noise)):
            self._sums_of(name)[band] = row_checksums(
                np.full(values.shape[1], np.nan, np.float32) if image is None else image
            )
        self._mark_done(band)

    def write_strips(self, band: int, strips: Iterable[Layers]) -> None:
        """Store a band of a stack or a mosaic, a run of rows at a time."""
        top, crc, flags = 0, 0, np.zeros(self.cube.shape[1:], np.uint8)
        for values, noise, marks in strips:
            rows = slice(top, top := top + len(values))
            flags[rows], crc = 0 if marks is None else marks, checksum(values, start=crc)
            for name, image in (("cube", values), ("noise", np.full_like(values, np.nan) if noise is None else noise)):
                if name in self._file:
                    self._file[name][band, rows] = image
                    self._sums_of(name)[band, rows] = row_checksums(image)
        self._write_sparse("flags", band, flags)
        self._sums_of("flags")[band] = row_checksums(flags)
        self._file["checksum"][band] = checksum(flags, start=crc)
        self._mark_done(band)

    def write_height(self, strips: Iterable[Image]) -> None:
        """Store the heights of a stack, a run of rows at a time."""
        top = 0
        for strip in strips:
            self._file["height_um"][top : (top := top + len(strip))] = strip

    def _sums_of(self, name: str) -> NDArray[np.uint32]:
        return self._row_sums.setdefault(name, np.zeros(self.cube.shape[:2], np.uint32))

    def _mark_done(self, band: int) -> None:
        self._file.flush()
        self._file["done"][band] = 1
        self._file.flush()

    def damaged(self, band: int) -> bool:
        """Whether a finished band, its raw mean, its other shots or its references no longer have their checksums."""
        file = self._file
        if not file["done"][band]:
            return False
        if self.references and self.references.damaged(band):
            return True
        try:
            self.raw(band)
            for at in (at for at, shot in enumerate(self.shots.records) if shot.band == band):
                self.shots.pictures(at)
            if self.cube.noise is not None:
                self.cube.noise[band]
        except DamagedFile:
            return True
        return bool(checksum(file["cube"][band], file["flags"][band]) != file["checksum"][band])

    def results(self) -> tuple[BandResult, ...]:
        """Each band's verdict, or none until the capture is complete."""
        complete = self._file.attrs["status"] == "complete"
        texts = [read_text(self._file["checks"], band) for band in self.bands if complete]
        return tuple(map(BandResult.model_validate_json, texts))

    def finish(self, results: Collection[BandResult], provenance: Provenance) -> None:
        """Store the verdict, call the file complete and seal it. Every band must have been written since it opened."""
        with uninterrupted():
            for band, result in enumerate(results):
                write_text(self._file["checks"], band, result.model_dump_json())
            write_provenance(self._file, provenance)
            self._file.attrs.modify("verdict", provenance.verdict)
            self._file.flush()
            self._file.attrs.modify("status", "complete")
            self._file.flush()
            seal(self._file, self._row_sums, _OWN_CHECKSUMS)

    def inherit(self, source: "CaptureFile", retired: Collection[int] = ()) -> None:
        """Take over another file's raw data. The takes of the `retired` bands go to /earlier."""
        earlier = self._file["earlier"]
        for name in source._file["earlier"]:
            earlier.copy(source._file["earlier"][name], name)
        for band, exposure_ms in enumerate(source.exposures_ms):
            self.write_exposure(band, exposure_ms)
            if (take := source.take(band)) is None:
                continue
            if band not in retired:
                self.write_raw(band, source.raw(band))
                continue
            # Copied unchecked, since damage is one reason for a retake.
            kept, raw = earlier.create_group(str(len(earlier) + 1)), source._file["raw"]
            kept.update({name: raw[name][band] for name in ("mean", "variance", "clipped") if name in raw})
            kept.update({"take": take.model_dump_json()} | ({"dark": raw[f"dark/{band}"][()]} if take.own_dark else {}))
            kept.attrs["band"] = self.cube.names[band]
            give_checksum(kept)
        for at, shot in enumerate(source.shots.records):
            self.shots.append(shot, **source.shots.pictures(at))
        self.lit_by_light_s = source.lit_by_light_s
        past = replace(
            self.cube.provenance, history=source.cube.provenance.history, fields=source.cube.provenance.fields
        )
        write_provenance(self._file, past)
        self.cube = replace(self.cube, provenance=past)
