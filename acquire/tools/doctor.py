"""Checking a rig before an object is put under it: each device alone, and then the picture that they make together."""

import platform
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from bandrig.acquire.capture.recipes import band_recipes
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.metering import meter, probe
from bandrig.acquire.engine.motion import NUDGE_UM
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.engine.shots import Subject
from bandrig.acquire.rig.file import RigFile, RigLike, load_rig
from bandrig.acquire.rig.poses import Pose
from bandrig.acquire.tools.diagnosis import BandLevels, Diagnosis
from bandrig.analysis.formats.output import PathLike, check_output, new_file, refuse_replacing
from bandrig.analysis.progress import Progress, silent
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Camera, Device, FilterWheel
from bandrig.drivers.operator import Operator

LONGEST_EXPOSURE_MS = 1000.0
"""Metering stops here, or a dead lamp would take minutes to find."""

TRIAL_UM = 100.0
LEAST_SIGNAL = 0.01
MOST_DARK = 0.1
CLIPPED = 0.99
SAME_RATE = 0.01


def doctor(
    rig: RigLike,
    *,
    rehearse: bool = False,
    white_placed: bool = False,
    transcript: PathLike | None = None,
    force: bool = False,
    operator: Operator | None = None,
    progress: Progress = silent,
) -> Diagnosis:
    """Connect and exercise a rig's devices. Their failures are not raised, but gathered in the result.

    Each motor goes a little way and back. Then the white tile is asked for, and each band is lit briefly.
    With nobody there to ask, nothing is lit, since an object may lie on the stage.

    Args:
        rehearse: Talk to emulators and a simulated camera, whatever devices the file names.
        white_placed: The white tile is on the stage already, so it is lit without asking.
        transcript: A text file for the findings and every serial byte. It is written however the check ends.
    """
    given = load_rig(rig)
    file = given.changed(metering={"max_exposure_ms": min(given.spec.metering.max_exposure_ms, LONGEST_EXPOSURE_MS)})
    if transcript:
        refuse_replacing(check_output(transcript, force), given.inputs)
    diagnosis = Diagnosis(f"{file.name} (rehearsed: no real device was used)" if rehearse else file.name)
    exchanges: list[str] = []
    on_open = partial(_check_device, diagnosis, file, progress)
    try:
        with open_rig(
            file, operator=operator, rehearse=rehearse, transcript=exchanges.append, on_open=on_open
        ) as opened:
            if not diagnosis.errors:
                with opened.running():
                    _check_drives(diagnosis, opened, progress)
                    # A simulated stage gets its white only by asking for it.
                    if white_placed and not opened.bench:
                        opened.shown = "white"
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
    diagnosis: Diagnosis, file: RigFile, progress: Progress, name: str, device: Device | DeviceError
) -> None:
    if isinstance(device, DeviceError):
        diagnosis.failed(name, device)
        return
    try:
        described = diagnosis.devices[name] = dict(device.describe())
        if isinstance(device, Camera):
            described |= _camera_settings(device)
            progress("Taking frames", 0, 1)
            with closing(device.frames(2)) as frames:
                diagnosis.note(name, "pass", f"it sent {sum(1 for _ in frames)} whole frames")
            progress("Taking frames", 1, 1)
        elif isinstance(device, FilterWheel) and not device.manual:
            diagnosis.note(name, "pass", _turn(device, name, file, partial(progress, "Turning the wheel")))
    except DeviceError as error:
        diagnosis.failed(name, error)


def _camera_settings(camera: Camera) -> dict[str, str]:
    state = camera.state()
    limits_ms = state.exposure_range_ms
    settings = {
        "region": f"{state.columns} × {state.rows} at x {state.origin[1]}, y {state.origin[0]}",
        "binning": str(state.binning),
        "sensor": f"colour, {state.bayer}" if state.bayer else "grey",
        "depth": f"{state.bit_depth} bits, saturating at {state.full_scale}",
        "exposure": "{:g} to {:g} ms".format(*limits_ms) if limits_ms else "cannot be set",
    }
    optional = {"gain_db": state.gain_db, "temperature_c": state.temperature_c}
    return settings | {key: f"{value:g}" for key, value in optional.items() if value is not None}


def _turn(wheel: FilterWheel, name: str, file: RigFile, progress: Callable[[int, int], object]) -> str:
    """Visit every slot, or the wavelength of every band."""
    first, last = wheel.limits
    tuned_nm = sorted({pose.axes[name] for pose in file.spec.poses if name in pose.axes})
    positions = tuned_nm if wheel.tunable else range(int(first), int(last) + 1)
    for done, position in enumerate(positions, 1):
        wheel.move(position)
        progress(done, len(positions))
    return f"it reached {len(positions)} wavelengths" if wheel.tunable else f"it reached all {len(positions)} slots"


def _check_drives(diagnosis: Diagnosis, rig: Engine, progress: Progress) -> None:
    """Send each motor a short way within its travel, and back."""
    for name in (name for name, drive in rig.drives.items() if not drive.manual):
        progress(f"The {name} drive", 0, 1)
        try:
            start_um, (low_um, high_um) = rig.drives[name].position(), rig.motion.travel_um(name, from_one_side=True)
            step_um = min(high_um, TRIAL_UM) if high_um >= min(-low_um, TRIAL_UM) else max(low_um, -TRIAL_UM)
            rig.motion.move({name: step_um})
            there_um = rig.drives[name].position()
            rig.motion.hand_back()
            if start_um is None or there_um is None or abs(there_um - start_um - step_um) > NUDGE_UM:
                raise DeviceError(f"The {name} drive was sent {step_um:+g} µm, but does not say that it went there.")
            diagnosis.note(name, "pass", f"it went {step_um:+g} µm and back, and may go {low_um:+g} to {high_um:+g}")
        except DeviceError as error:
            diagnosis.failed(name, error)
            rig.motion.stop()
            rig.motion.count_from({})
        finally:
            progress(f"The {name} drive", 1, 1)


def _check_bands(diagnosis: Diagnosis, rig: Engine, progress: Progress) -> None:
    subject: Subject = "white" if rig.attended else rig.shown
    if subject == "object" and rig.lights:
        text = "Nothing was lit, and no band was checked, since nobody could be asked for the white tile."
        diagnosis.note("light", "warn", f"{text} Run this in a terminal, or place the tile and give --white-placed.")
        return
    recipes, full_scale = [], rig.camera_state().full_scale
    # A white shows nothing in a band of luminescence.
    for recipe in (each for each in band_recipes(rig.file.spec) if each.kind != "luminescence"):
        progress(f"Band {recipe.name}", 0, 1)
        try:
            with rig.holding(recipe.shot(subject)):
                recipe = replace(recipe, exposure_ms=meter(rig, recipe.shot(subject)))
                lit = probe(rig, recipe.shot(subject)).brightest / full_scale
            recipes.append(recipe)
            diagnosis.bands.append(BandLevels(recipe.name, recipe.exposure_ms, lit))
        except DeviceError as error:
            if not diagnosis.failed(f"band {recipe.name}", error) or rig.lighting.stuck:
                return
        finally:
            progress(f"Band {recipe.name}", 1, 1)
    # All darks come last, so that a lamp worked by hand is switched only twice.
    for index, recipe in enumerate(recipes if rig.lights else ()):
        dark = probe(rig, replace(recipe, pose=Pose()).dark(subject)).brightest / full_scale
        diagnosis.bands[index] = replace(diagnosis.bands[index], dark=dark)
        progress("Darks", index + 1, len(recipes))
    _judge(diagnosis, rig)


def _judge(diagnosis: Diagnosis, rig: Engine) -> None:
    bands = diagnosis.bands
    unlit = [band.name for band in bands if band.lit - (band.dark or 0) < LEAST_SIGNAL]
    light_of = {recipe.name: recipe.lamp[0] for recipe in band_recipes(rig.file.spec)}
    seen = "is no brighter with the light on than off" if rig.lights else "is black"
    remedy = "Check that the lamp is lit and aimed at the stage, the lens uncapped, and the right camera chosen."
    for light in dict.fromkeys(light_of[band.name] for band in bands):
        if its := [name for name in unlit if light_of[name] == light]:
            diagnosis.note(light, "fail", f"The picture {seen} in: {', '.join(its)}. {remedy}")
        elif rig.lights:
            diagnosis.note(light, "pass", "the picture is brighter with it on than off")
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
