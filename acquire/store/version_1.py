"""Reading captures of format version 1, which kept what they knew of the lamp inside each band's take."""

import json
from collections.abc import Iterator
from typing import Any

import h5py

from bandrig.acquire.store.layout import read_text
from bandrig.acquire.store.records import LoggedShot, Session, Take


def session_of(file: h5py.File) -> Session:
    """The session, with the rules for references that only the rig file's text held."""
    import yaml

    rules = (yaml.safe_load(read_text(file["rig"], ())) or {}).get("references") or {}
    kept = {key: rules[key] for key in ("max_age_h", "max_temperature_change_c") if rules.get(key)}
    return Session.model_validate(json.loads(file["session"][()]) | kept)


def take_of(stored: dict[str, Any]) -> Take:
    """Only a band of a later sitting had a `lamp_change`."""
    return Take.model_validate(stored | {"sitting": int(stored.get("lamp_change") is not None)})


def implied_shots(file: h5py.File) -> Iterator[LoggedShot]:
    """The closing whites, and the levels that were inferred from another band."""
    for band, text in enumerate(file["raw/take"][()]):
        if text:
            take = take_of(stored := json.loads(text))
            if stored.get("lamp_level"):
                yield LoggedShot(role="inferred level", band=band, take=take, level=stored["lamp_level"])
            elif stored.get("closing_white"):
                level, time_s = stored["closing_white"]
                white = take.model_copy(update={"time_s": time_s, "upset": None, "flicker_counts": 0.0})
                yield LoggedShot(role="closing white", band=band, take=white, level=level)
