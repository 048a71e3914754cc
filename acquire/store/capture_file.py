"""A cube file that a capture fills band by band. docs/cube-file.md specifies it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from bandrig.acquire.store.layout import allocate, allocate_text, checksum, read_text, write_text
from bandrig.acquire.store.records import BandResult, Session, Take
from bandrig.acquire.store.references import ReferenceStore
from bandrig.analysis.averaging import Average
from bandrig.analysis.correction import Flags, Image
from bandrig.analysis.cube import Cube, Verdict
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.native import create_hdf5, cube_in, open_for_changing, open_hdf5, write_description
from bandrig.drivers.interrupts import uninterrupted

BYTES_PER_PIXEL = 32
"""For each band, with its references and a dark of its own."""
TAKE_BYTES, RESULT_BYTES = 1024, 8192


@dataclass(frozen=True)
class RawBand:
    """All that was measured of the object in one band."""

    take: Take
    average: Average
    own_dark: Image | None = None


def lay_out(path: Path, description: Cube, session: Session, rig_text: str) -> None:
    """Write a file in which every band is still to be taken. The pixels of `description` are not read."""
    shape, corrected = description.shape, session.references != "none"
    with create_hdf5(path, "cube") as file:
        raw = file.create_group("raw")
        allocate(file, "cube", shape, np.float32, np.nan)
        allocate(file, "flags", shape, np.uint8)
        if corrected:
            allocate(raw, "mean", shape, np.float32)
            ReferenceStore.create(file.create_group("references"), shape)
        else:
            raw["mean"] = file["cube"]
        if max(session.frames) > 1 or session.target_snr:
            allocate(file, "noise", shape, np.float32)
            allocate(raw, "variance", shape, np.float32)
        allocate(raw, "clipped", shape, np.uint16)
        raw.create_group("dark")
        file.create_group("earlier")
        allocate_text(raw, "take", shape[:1], TAKE_BYTES)
        allocate_text(file, "checks", shape[:1], RESULT_BYTES)
        file["checksum"] = raw["checksum"] = np.zeros(shape[0], np.uint32)
        file["done"], file["lit_s"] = np.zeros(shape[0], np.uint8), 0.0
        file["rig"], file["session"] = rig_text, session.model_dump_json()
        pending: dict[str, Any] = {"status": "incomplete", "verdict": "pending", "exposure_ms": [np.nan] * shape[0]}
        write_description(file, replace(description, quantity="reflectance" if corrected else "counts", **pending))
        file.attrs["object_id"] = session.object_id


class CaptureFile:
    """An open file. Each write reaches the operating system before the mark that says that it is there."""

    def __init__(self, path: Path, writing: bool = False, fresh: bool = False) -> None:
        """`fresh` says that the file comes straight from `lay_out`, so that zeros need not be written."""
        self.path = path
        self._file = open_for_changing(path) if writing else open_hdf5(path, "cube")
        try:
            self.session = Session.model_validate_json(self._file["session"][()])
            self.cube = cube_in(self._file, str(path))
        except (KeyError, ValidationError) as error:
            self._file.close()
            remedy = "Use the file that `bandrig acquire` wrote. `correct` takes other counts with --white and --dark."
            raise InputError(f"{path} holds no raw data of a capture. {remedy}") from error
        self.references = ReferenceStore(self._file["references"]) if "references" in self._file else None
        self.bands = range(self.cube.shape[0])
        self._blank = {(name, band) for name in ("flags", "raw/clipped") for band in self.bands if fresh}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with uninterrupted():
            self._file.close()

    @property
    def rig_text(self) -> str:
        """The rig file as it was."""
        return read_text(self._file["rig"], ())

    @property
    def lit_s(self) -> float:
        """For how long the object has been lit, in all sittings."""
        return float(self._file["lit_s"][()])

    @lit_s.setter
    def lit_s(self, lit_s: float) -> None:
        self._file["lit_s"][()] = lit_s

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
        return Take.model_validate_json(text) if text else None

    def write_take(self, band: int, take: Take) -> None:
        """Store that record, which marks the band's raw data as whole."""
        self._file.flush()
        write_text(self._file["raw/take"], band, take.model_dump_json())

    def raw(self, band: int) -> RawBand:
        """A band that has been taken."""
        raw, take = self._file["raw"], self.take(band)
        assert take is not None
        mean, clipped = raw["mean"][band], raw["clipped"][band]
        if checksum(mean) != raw["checksum"][band]:
            raise InputError(
                f"{self.path} is damaged: the raw data of band {self.cube.names[band]} fails its checksum. "
                "Use a backup, or capture it again."
            )
        variance = raw["variance"][band] if take.frames > 1 else None
        average = Average(mean, variance, clipped if clipped.any() else None, take.frames)
        return RawBand(take, average, raw[f"dark/{band}"][()] if take.own_dark else None)

    def write_raw(self, band: int, raw: RawBand) -> None:
        """Store a band as it was measured."""
        group, average = self._file["raw"], raw.average
        group["mean"][band] = average.mean
        group["checksum"][band] = checksum(average.mean)
        if "variance" in group:
            group["variance"][band] = np.nan if average.variance is None else average.variance
        self._write_sparse("raw/clipped", band, average.clipped)
        if raw.own_dark is not None:
            group.require_dataset(f"dark/{band}", raw.own_dark.shape, np.float32)[()] = raw.own_dark
        self.write_exposure(band, raw.take.exposure_ms)
        self.write_take(band, raw.take)

    def _write_sparse(self, name: str, band: int, image: NDArray[Any] | None) -> None:
        if (name, band) not in self._blank or (image is not None and image.any()):
            self._blank.discard((name, band))
            self._file[name][band] = np.zeros(self.cube.shape[1:], np.uint8) if image is None else image

    def write_band(self, band: int, values: Image, flags: Flags, noise: Image | None) -> None:
        """Store a band that is ready to use. In a cube of counts, its values are the raw mean and are there already."""
        if self.references:
            self._file["cube"][band] = values
        self._write_sparse("flags", band, flags)
        if "noise" in self._file:
            self._file["noise"][band] = np.nan if noise is None else noise
        self._file["checksum"][band] = checksum(values, flags)
        self._file.flush()
        self._file["done"][band] = 1
        self._file.flush()

    def damaged(self, band: int) -> bool:
        """Whether a finished band, its raw mean or its references no longer have their checksums."""
        file = self._file
        if not file["done"][band]:
            return False
        if self.references and self.references.damaged(band):
            return True
        sums = checksum(file["cube"][band], file["flags"][band]), checksum(file["raw/mean"][band])
        return bool(sums != (file["checksum"][band], file["raw/checksum"][band]))

    def results(self) -> tuple[BandResult, ...]:
        """Each band's verdict, or none until the capture is complete."""
        complete = self._file.attrs["status"] == "complete"
        texts = [read_text(self._file["checks"], band) for band in self.bands if complete]
        return tuple(map(BandResult.model_validate_json, texts))

    def finish(self, results: Collection[BandResult], verdict: Verdict) -> None:
        """Store the verdict and, last of all, call the file complete."""
        with uninterrupted():
            for band, result in enumerate(results):
                write_text(self._file["checks"], band, result.model_dump_json())
            self._file.attrs.modify("verdict", verdict)
            self._file.attrs.modify("status", "complete")
            self._file.flush()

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
        self.lit_s = source.lit_s
