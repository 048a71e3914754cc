"""Refusing to combine frames that were taken in different ways."""

import re
from collections.abc import Iterator

from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.exposure import same_exposure
from bandrig.acquire.rig.spec import ReferenceRules
from bandrig.acquire.store.records import BandSettings, Conditions, ReferenceSet
from bandrig.analysis.errors import InputError

_NAMED = {
    "camera": "camera",
    "simulated": "simulated devices",
    "size_px": "image size (rows, columns)",
    "origin_px": "region's corner",
    "binning": "binning",
    "bit_depth": "bit depth",
    "full_scale": "full scale",
    "gain_db": "gain in dB",
    "setup": "optical set-up (zoom and iris)",
    "pixel_size_um": "pixel size in µm",
}
_OF_BAND = {
    "position": "slot or wavelength",
    "channel": "channel",
    "level_percent": "level",
    "wavelength_nm": "centre",
    "response_e_per_ms": "response by the rig's curves (lamp, filters and sensor)",
    "white_reflectance": "`references.white`",
}
_HARMLESS = re.compile(r"^(identity|port|noise|trigger)$|temperature|exposure|throughput|^gev|framerate", re.IGNORECASE)
"""Those settings of a driver that do not change the counts, or that are compared in another way."""


def present_conditions(rig: Rig) -> Conditions:
    """The rig's conditions now, as read back."""
    state, spec, centres_nm = rig.camera_state(), rig.file.spec, rig.file.wavelength_nm
    responses = rig.file.optics.response.sum(axis=1)
    return Conditions(
        camera=rig.camera.describe().get("identity", ""),
        simulated=rig.simulated,
        size_px=(state.rows, state.columns),
        origin_px=state.origin,
        binning=state.binning,
        bit_depth=state.bit_depth,
        full_scale=state.full_scale,
        gain_db=state.gain_db,
        temperature_c=state.temperature_c,
        setup=spec.setup.name,
        pixel_size_um=spec.setup.pixel_size_um,
        bands=tuple(
            BandSettings(
                **band.model_dump(include={"name", "channel", "level_percent", "exposure_ms"}),
                position=band.position,
                wavelength_nm=None if centres_nm is None else float(centres_nm[index]),
                response_e_per_ms=float(f"{responses[index]:.4g}"),
                white_reflectance=round(rig.file.white_reflectances[index], 4),
            )
            for index, band in enumerate(spec.bands)
        ),
        driver_settings={
            f"{kind}'s {key}": value
            for kind, device in (("camera", rig.camera), ("light", rig.light))
            for key, value in (device.describe() if device else {}).items()
            if not _HARMLESS.search(key)
        },
    )


def differences(
    then: Conditions, now: Conditions, exposures_ms: list[float | None], rules: ReferenceRules
) -> Iterator[str]:
    """Each way in which `now` differs from `then`, whose exposures were read back as `exposures_ms`."""
    for key, what in _NAMED.items():
        if getattr(then, key) != getattr(now, key):
            yield f"the {what} was {getattr(then, key)!r} and is now {getattr(now, key)!r}"
    for key in then.driver_settings | now.driver_settings:
        before, after = (each.driver_settings.get(key, "not set") for each in (then, now))
        if before != after:
            yield f"the {key} was {before} and is now {after}"
    then_c, now_c = then.temperature_c, now.temperature_c
    if then_c is not None and now_c is not None and abs(now_c - then_c) > rules.max_temperature_change_c:
        yield f"the sensor temperature was {then_c:g} °C and is now {now_c:g} °C"
    old_names, new_names = ([band.name for band in each.bands] for each in (then, now))
    if old_names != new_names:
        yield f"the bands were {', '.join(old_names)} and are now {', '.join(new_names)}"
        return
    for old, new, read_back_ms in zip(then.bands, now.bands, exposures_ms, strict=True):
        for key in [key for key in _OF_BAND if getattr(old, key) != getattr(new, key)][:1]:
            yield f"band {new.name}'s {_OF_BAND[key]} was {getattr(old, key)} and is now {getattr(new, key)}"
        # A band that is metered now takes whatever exposure it had then.
        if new.exposure_ms not in (None, old.exposure_ms) and not same_exposure(new.exposure_ms, read_back_ms):
            was_ms = read_back_ms or old.exposure_ms
            was = f"{was_ms:g} ms" if was_ms else "metered"
            yield f"band {new.name}'s exposure was {was} and is now {new.exposure_ms:g} ms"


def require_fitting(
    references: ReferenceSet, source: object, now: Conditions, now_s: float, rules: ReferenceRules
) -> None:
    """Refuse references that are too old, or were taken under other conditions."""
    found = list(differences(references.conditions, now, [band.exposure_ms for band in references.bands], rules))
    age_h = (now_s - references.time_s) / 3600
    if age_h > rules.max_age_h:
        found.append(f"they are {age_h:.3g} h old, and `references.max_age_h` is {rules.max_age_h:g}")
    if found:
        raise InputError(
            f"The references in {source} do not fit: {'; '.join(found)}. Restore the settings, or take new references."
        )
