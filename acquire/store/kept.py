"""What a rig has shown of itself so far, kept in a YAML file beside its rig file. docs/registration.md describes it."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import yaml
from pydantic import ConfigDict, Field

from bandrig.acquire.store.records import BandSettings, Conditions, Record, UsualWhite
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import new_file
from bandrig.analysis.formats.settings import read_yaml, validate
from bandrig.analysis.registration.known import Known

log = logging.getLogger(__name__)

_HEADING = "# What bandrig has learnt of this rig. Delete the file, or a part of it, after you change the optics.\n"


class _Kept(Record):
    """Users may edit the file, and a misspelt key must not pass for a term of zero."""

    model_config = ConfigDict(extra="forbid")


class KeptBand(_Kept):
    """What is kept of one band.

    Attributes:
        path: Its light and filters, in words. A band that has others now starts afresh.
        place: Where its filter puts it against the band whose path is `against`.
        focus_offset_um: Where it was last sharp. Only the differences between bands count.
    """

    path: str
    against: str | None = None
    place: Known | None = None
    focus_offset_um: float | None = None
    white: UsualWhite | None = None
    veiling_glare: float | None = None


class KeptSetup(_Kept):
    """What is kept of one camera at one zoom, by the bands' names."""

    camera: str
    setup: str
    size_px: tuple[int, int]
    origin_px: tuple[int, int]
    binning: int
    pixel_size_um: float | None = None
    bands: dict[str, KeptBand] = Field(default_factory=dict)

    def fits(self, now: Conditions) -> bool:
        """Whether it is of these conditions. A large change of pixel size means another zoom."""
        sizes_um = self.pixel_size_um, now.pixel_size_um
        same_zoom = not (sizes_um[0] and sizes_um[1]) or math.isclose(sizes_um[0], sizes_um[1], rel_tol=0.05)
        return same_zoom and all(getattr(self, key) == getattr(now, key) for key in _SETUP_KEYS)

    def band(self, settings: BandSettings) -> KeptBand:
        """What is kept of this band, which may be nothing."""
        kept = self.bands.get(settings.name)
        return kept if kept and kept.path == path_of(settings) else KeptBand(path=path_of(settings))


_SETUP_KEYS = {"camera", "setup", "size_px", "origin_px", "binning"}


class _KeptFile(_Kept):
    format_version: Literal[1] = 1
    setups: tuple[KeptSetup, ...] = ()


def path_of(band: BandSettings) -> str:
    """A band's light and filters, in words."""
    parts = {"channel": band.channel, "wheel": band.position, **band.at}
    words = [
        f"{key} {value:g}" if isinstance(value, float) else f"{key} {value}" for key, value in parts.items() if value
    ]
    return ", ".join([band.light, *words, *([f"{band.wavelength_nm:.0f} nm"] if band.wavelength_nm else [])])


def _read(path: Path) -> _KeptFile:
    try:
        return validate(_KeptFile, read_yaml(path), path) if path.is_file() and path.stat().st_size else _KeptFile()
    except InputError as error:
        raise InputError(f"{error} Mend this file, or delete it to have the rig learn afresh.") from error


def kept_bands(path: Path | None, now: Conditions) -> list[KeptBand]:
    """What a rig's file, if it has one, keeps of each of these bands."""
    setup = _setup_for(_read(path) if path else _KeptFile(), now)
    return [setup.band(each) for each in now.bands]


def _setup_for(file: _KeptFile, now: Conditions) -> KeptSetup:
    fresh = KeptSetup(**now.model_dump(include={*_SETUP_KEYS, "pixel_size_um"}))
    return next((each for each in file.setups if each.fits(now)), fresh)


def keep(path: Path | None, now: Conditions, changed: Callable[[int, KeptBand], KeptBand]) -> None:
    """Replace what is kept of each band by `changed(its index, what is kept)`. Failing to do so costs no capture."""
    if path is None:
        return
    try:
        setup = _setup_for(file := _read(path), now)
        before = [setup.band(each) for each in now.bands]
        after = [changed(index, each) for index, each in enumerate(before)]
        if after != before:
            bands = setup.bands | {settings.name: each for settings, each in zip(now.bands, after, strict=True)}
            setups = *(each for each in file.setups if each is not setup), setup.model_copy(update={"bands": bands})
            content = {"format_version": 1} | _KeptFile(setups=setups).model_dump(mode="json", exclude_defaults=True)
            with new_file(path, force=True) as staged:
                text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
                staged.write_text(_HEADING + text, encoding="utf-8")
    except (InputError, OSError) as error:
        log.warning("What the rig has shown could not be kept: %s `setup.kept` can name another file.", error)
