"""Refusing to combine frames that were taken in different ways."""

import math
from collections.abc import Iterator

from bandrig.acquire.capture.glow_plan import glow_of, twin_of
from bandrig.acquire.engine.engine import Engine, same_exposure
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
}
_OF_BAND = {
    "kind": "kind",
    "raking": "`raking`",
    "polarised": "`polarised`",
    "gain_db": "gain in dB",
    "position": "slot or wavelength",
    "at": "other wheels",
    "light": "light",
    "channel": "channel",
    "level_percent": "level",
    "wavelength_nm": "centre",
    "response_e_per_ms": "response by the rig's curves (lamp, filters and sensor)",
    "white_reflectance": "`references.white`",
}


def present_conditions(rig: Engine) -> Conditions:
    """The rig's conditions now, as read back."""
    state, spec, centres_nm = rig.camera_state(), rig.file.spec, rig.file.wavelength_nm
    responses = rig.file.optics.response.sum(axis=1)
    return Conditions(
        camera=rig.describe("camera").get("identity", ""),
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
                **band.model_dump(include={"name", "at", "light", "channel", "level_percent", "exposure_ms"}),
                **band.model_dump(include={"kind", "raking", "polarised", "prompt", "gain_db"}),
                twin=twin_of(rig.file, index),
                glow=glow_of(rig.file, index, state.gain_db),
                position=band.position,
                wavelength_nm=None if centres_nm is None else float(centres_nm[index]),
                response_e_per_ms=float(f"{responses[index]:.4g}"),
                white_reflectance=round(rig.file.white_reflectances[index], 4),
            )
            for index, band in enumerate(spec.bands)
        ),
        driver_settings={f"{name}'s {key}": text for name in rig.devices for key, text in rig.settings(name).items()},
        all_settings=True,
    )


def differences(
    then: Conditions, now: Conditions, exposures_ms: list[float | None], rules: ReferenceRules
) -> Iterator[str]:
    """Each way in which `now` differs from `then`, whose exposures were read back as `exposures_ms`."""
    for key, what in _NAMED.items():
        if getattr(then, key) != getattr(now, key):
            yield f"the {what} was {getattr(then, key)!r} and is now {getattr(now, key)!r}"
    then_um, now_um = then.pixel_size_um, now.pixel_size_um
    # Measuring it, or measuring it better, changes no picture. A large change means another zoom.
    if then_um and now_um and not math.isclose(then_um, now_um, rel_tol=0.05):
        yield f"the pixel size was {then_um:g} µm and is now {now_um:g} µm"
    keys = then.driver_settings.keys(), now.driver_settings.keys()
    for key in sorted(keys[0] | keys[1] if then.all_settings and now.all_settings else keys[0] & keys[1]):
        before, after = (each.driver_settings.get(key, "not set") for each in (then, now))
        if before != after and key != "camera's identity":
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
