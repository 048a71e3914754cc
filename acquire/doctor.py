"""Checking a rig before an object is put under it: each device alone, and then the picture that they make together."""

import platform
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from bandrig.acquire.diagnosis import BandLevels, Diagnosis
from bandrig.acquire.engine.opening import Rig, open_rig
from bandrig.acquire.exposure import meter, probe, set_exposure
from bandrig.acquire.rig.file import RigFile, RigLike, load_rig
from bandrig.analysis.formats.output import PathLike, check_output, new_file
from bandrig.analysis.progress import Progress, silent
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Camera, Device, FilterWheel
from bandrig.drivers.operator import Operator
from bandrig.drivers.registry import Kind

LONGEST_EXPOSURE_MS = 1000.0
"""Metering stops here, or a dead lamp would take minutes to find."""

LEAST_SIGNAL = 0.01
MOST_DARK = 0.1
CLIPPED = 0.99
SAME_RATE = 0.01


def doctor(
    rig: RigLike,
    *,
    rehearse: bool = False,
    transcript: PathLike | None = None,
    force: bool = False,
    operator: Operator | None = None,
    progress: Progress = silent,
) -> Diagnosis:
    """Connect and exercise a rig's devices. Their failures are not raised, but gathered in the result.

    Each band is lit briefly. Where someone is there to ask, the white tile is asked for first.

    Args:
        rehearse: Talk to emulators and a simulated camera, whatever devices the file names.
        transcript: A text file for the findings and every serial byte. It is written however the check ends.
    """
    given = load_rig(rig)
    file = given.changed(metering={"max_exposure_ms": min(given.spec.metering.max_exposure_ms, LONGEST_EXPOSURE_MS)})
    if transcript:
        check_output(transcript, force)
    diagnosis = Diagnosis(f"{file.name} (rehearsed: no real device was used)" if rehearse else file.name)
    exchanges: list[str] = []
    on_open = partial(_check_device, diagnosis, file, progress)
    try:
        with open_rig(
            file, operator=operator, rehearse=rehearse, transcript=exchanges.append, on_open=on_open
        ) as opened:
            if not diagnosis.errors:
                _check_bands(diagnosis, opened, progress)
    except DeviceError as error:
        # The failure to open the rig only repeats those of its devices.
        if error.__cause__ not in diagnosis.errors:
            diagnosis.failed("rig", error)
    finally:
        if transcript:
            heading = f"bandrig {version('bandrig')}, Python {platform.python_version()}, {platform.platform()}"
            legend = "Seconds, driver, and the bytes sent (>), received (<) or dropped (x):"
            parts = [heading, str(diagnosis), *diagnosis.problems, given.text.strip(), "\n".join([legend, *exchanges])]
            with new_file(transcript, force) as staged:
                staged.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return diagnosis


def _check_device(
    diagnosis: Diagnosis, file: RigFile, progress: Progress, kind: Kind, device: Device | DeviceError
) -> None:
    if isinstance(device, DeviceError):
        diagnosis.failed(kind, device)
        return
    try:
        described = diagnosis.devices[kind] = dict(device.describe())
        if isinstance(device, Camera):
            described |= _camera_settings(device)
            progress("Taking frames", 0, 1)
            with closing(device.frames(2)) as frames:
                diagnosis.note(kind, "pass", f"it sent {sum(1 for _ in frames)} whole frames")
            progress("Taking frames", 1, 1)
        elif isinstance(device, FilterWheel) and not device.manual:
            diagnosis.note(kind, "pass", _turn(device, file, partial(progress, "Turning the wheel")))
    except DeviceError as error:
        diagnosis.failed(kind, error)


def _camera_settings(camera: Camera) -> dict[str, str]:
    state = camera.state()
    limits_ms = state.exposure_range_ms
    settings = {
        "region": f"{state.columns} × {state.rows} at x {state.origin[1]}, y {state.origin[0]}",
        "binning": str(state.binning),
        "depth": f"{state.bit_depth} bits, saturating at {state.full_scale}",
        "exposure": "{:g} to {:g} ms".format(*limits_ms) if limits_ms else "cannot be set",
    }
    optional = {"gain_db": state.gain_db, "temperature_c": state.temperature_c}
    return settings | {key: f"{value:g}" for key, value in optional.items() if value is not None}


def _turn(wheel: FilterWheel, file: RigFile, progress: Callable[[int, int], object]) -> str:
    """Visit every slot, or the wavelength of every band."""
    first, last = wheel.limits
    tuned_nm = sorted({band.tune_nm for band in file.spec.bands if band.tune_nm})
    positions = tuned_nm if wheel.tunable else range(int(first), int(last) + 1)
    for done, position in enumerate(positions, 1):
        wheel.move(position)
        progress(done, len(positions))
    return f"it reached {len(positions)} wavelengths" if wheel.tunable else f"it reached all {len(positions)} slots"


def _check_bands(diagnosis: Diagnosis, rig: Rig, progress: Progress) -> None:
    if rig.attended:
        rig.place("white")
    bands, full_scale = rig.file.spec.bands, rig.camera_state().full_scale
    for band in bands:
        try:
            rig.select(band)
            with rig.lighting.lit(band):
                progress(f"Band {band.name}", 0, 1)
                exposure_ms = set_exposure(rig, band.exposure_ms) if band.exposure_ms else meter(rig, band)
                diagnosis.bands.append(BandLevels(band.name, exposure_ms, probe(rig).brightest / full_scale))
        except DeviceError as error:
            if not diagnosis.failed(f"band {band.name}", error) or (rig.lighting.automatic and rig.lighting.is_lit):
                return
        finally:
            progress(f"Band {band.name}", 1, 1)
    if rig.light:
        # All darks come last, so that a lamp worked by hand is switched only twice.
        rig.lighting.off()
        for index, levels in enumerate(diagnosis.bands):
            set_exposure(rig, levels.exposure_ms)
            diagnosis.bands[index] = replace(levels, dark=probe(rig).brightest / full_scale)
            progress("Darks", index + 1, len(diagnosis.bands))
    _judge(diagnosis, rig)


def _judge(diagnosis: Diagnosis, rig: Rig) -> None:
    bands = diagnosis.bands
    unlit = [band.name for band in bands if band.lit - (band.dark or 0) < LEAST_SIGNAL]
    if unlit:
        seen = "is no brighter with the light on than off" if rig.light else "is black"
        remedy = "Check that the lamp is lit and aimed at the stage, the lens uncapped, and the right camera chosen."
        diagnosis.note("light", "fail", f"The picture {seen} in: {', '.join(unlit)}. {remedy}")
    elif rig.light and bands:
        diagnosis.note("light", "pass", "the picture is brighter with it on than off")
    if bright := [band.name for band in bands if (band.dark or 0) > MOST_DARK and band.name not in unlit]:
        text = f"With the light off, over {MOST_DARK:.0%} of full scale remains in: {', '.join(bright)}."
        diagnosis.note("light", "warn", f"{text} Shut out the room's light, or lower the camera's black level.")
    if clipped := [band.name for band in bands if band.lit >= CLIPPED and band.name not in unlit]:
        text = f"The picture saturates in: {', '.join(clipped)}. Shorten or remove `exposure_ms`, or dim the light."
        diagnosis.note("camera", "warn", text)
    if rig.wheel and not (unlit or clipped) and len(bands) > 2:
        rates = [(band.lit - (band.dark or 0)) / (band.exposure_ms or 1) for band in bands]
        if max(rates) < (1 + SAME_RATE) * min(rates):
            text = "Every slot gives the same brightness. Check that the wheel is in the beam and holds its filters."
            diagnosis.note("wheel", "warn", text)
