"""Whole captures through the real drivers."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import cache
from itertools import cycle

import numpy as np
import pytest
from hardware_support import (
    DEMO,
    DEMO_CAMERA,
    SERIAL_LIGHTS,
    SERIAL_WHEELS,
    VIKY_CAMERA,
    needs_viky,
    quick_sockets,
    rehearsing,
    saved,
    small_rig,
)

from bandrig.acquire.capture.result import read_capture
from bandrig.acquire.capture.run import capture
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import load_rig
from bandrig.analysis.errors import InputError
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.lights import STILL_ON
from bandrig.simulation.camera import SimulatedCamera
from bandrig.simulation.emulators import FAULT_KINDS, Fault, FW102CEmulator, KL2500Emulator, serve
from support import run

SLOTS = [{"name": f"{nm}", "slot": slot, "centre_nm": nm} for slot, nm in ((2, 460), (5, 540), (1, 630))]
TUNED = [{"name": f"{nm}", "tune_nm": nm} for nm in (460, 540, 630)]
LEDS = [
    {"name": name, "channel": channel, "level_percent": 20, "centre_nm": nm}
    for name, channel, nm in (("one", "470", 470), ("other", "500", 500), ("pair", "CD", 600))
]
SIMULATED = {"driver": "simulated"}


def on_port(driver, port="COM7"):
    return {"driver": driver, "port": port}


PARTS = {
    "thorlabs-fw102c": (on_port("thorlabs-fw102c"), SIMULATED, "slots"),
    "sutter-lambda": (on_port("sutter-lambda"), on_port("sutter-lambda"), "slots"),
    "varispec": (on_port("varispec"), SIMULATED, "tuned"),
    "schott-kl2500": (SIMULATED, on_port("schott-kl2500"), "slots"),
    "thorlabs-sc10": (SIMULATED, on_port("thorlabs-sc10"), "slots"),
    "coolled-pe": (None, on_port("coolled-pe"), "leds"),
    "coolled-pe behind a wheel": (SIMULATED, on_port("coolled-pe") | {"channel": "b"}, "slots"),
    "manual": ({"driver": "manual"}, {"driver": "manual"}, "slots"),
    "micromanager": (
        DEMO | {"driver": "micromanager", "device": "Emission", "move_ms": 0},
        DEMO | {"driver": "micromanager"},
        "slots",
    ),
}


def rig_of(wheel, light, bands):
    bands = {"slots": SLOTS, "tuned": TUNED, "leds": LEDS}[bands]
    unaligned = {"simulation": {"noise": "none"}, "setup": {"registration": "none"}}
    return small_rig("stereoscope", wheel=wheel, light=light, bands=bands, **unaligned)


@cache
def plain(bands, references=None):
    rig = rig_of(None if bands == "leds" else SIMULATED, SIMULATED, bands)
    return capture(rig, references=references).cube.data


def rehearsed(rig, output=None, **options):
    with open_rig(rig, rehearse=True) as opened:
        return capture(opened, output, **options)


@pytest.mark.parametrize("name", PARTS)
def test_a_rehearsal_gives_the_plain_simulated_cube(name):
    with rehearsing() as emulators:
        result = rehearsed(rig_of(*PARTS[name]))
    np.testing.assert_array_equal(result.cube.data, plain(PARTS[name][2]))
    assert name in ("manual", "micromanager") or all(len(each.commands) > 10 for each in emulators.values())
    assert "camera" in result.session.conditions.simulated


def test_micro_managers_own_wheel_and_shutter_give_it_too():
    result = capture(rig_of(*PARTS["micromanager"]).changed(light={"settle_ms": 0}))
    np.testing.assert_array_equal(result.cube.data, plain("slots"))
    assert result.session.conditions.simulated == ("camera",)


def test_a_wheel_that_lies_gives_a_wrong_picture_in_rehearsal(monkeypatch):
    monkeypatch.setattr(FW102CEmulator, "report", lambda self: self.on_position({5: 1}.get(n := self.values["pos"], n)))
    with rehearsing():
        data = rehearsed(rig_of(*PARTS["thorlabs-fw102c"])).cube.data
    np.testing.assert_allclose(data[1], plain("slots")[2], atol=1e-3)
    assert np.abs(data[1] - plain("slots")[1]).max() > 0.1


# The drivers' own tests give every fault to every device. Here the devices take turns, since a capture is slow.
@pytest.mark.parametrize(
    ("name", "device", "kind"),
    [
        (name, device, kind)
        for device, names in (("wheel", SERIAL_WHEELS), ("light", SERIAL_LIGHTS))
        for name, kind in zip(cycle(names), FAULT_KINDS)
    ],
)
def test_a_fault_in_the_object_ends_in_the_right_cube_at_once_or_on_resuming(name, device, kind, tmp_path):
    limits = {"timeout_s": 0.25} | ({"move_timeout_s": 0.25} if device == "wheel" else {})
    rig, output, fault = rig_of(*PARTS[name]), tmp_path / "cube.h5", Fault(kind, delay_s=0.35)
    rig = rig.changed(**{device: limits})

    def strike(event):
        if event.phase == "object" and not emulators[device].faults:
            emulators[device].faults.append(fault)

    with rehearsing() as emulators:
        try:
            with open_rig(rig, rehearse=True) as opened:
                result = capture(opened, output, references="none", listener=strike)
        except DeviceError as error:
            assert str(error).startswith(f"{name} on ") and "the command" in str(error)
            assert not opened.bench.lit
            result = rehearsed(rig, output, references="none", resume=True)
    assert fault.fired
    np.testing.assert_allclose(result.cube.data, plain(PARTS[name][2], "none"), atol=1e-6)


def test_a_light_that_cannot_be_confirmed_off_is_said_loudly(tmp_path):
    rig = rig_of(*PARTS["schott-kl2500"])
    with rehearsing(light=(fault := Fault("unplug", b"0SH0001", after=1, times=None))):
        ran = run("acquire", saved(rig, tmp_path), "-o", tmp_path / "cube.h5", "--rehearse", status=1)
    assert fault.fired
    assert STILL_ON in ran.err and "schott-kl2500" in ran.err


def test_a_drivers_own_setting_must_match_the_references(tmp_path):
    rig, references = rig_of(*PARTS["schott-kl2500"]), tmp_path / "references.h5"
    with rehearsing():
        run("references", saved(rig, tmp_path), "-o", references, "--rehearse")
        rehearsed(rig, references=references)
        with pytest.raises(InputError, match="light's level_percent was 100 and is now 80"):
            rehearsed(rig.changed(light={"level_percent": 80}), references=references)


@pytest.mark.parametrize("exposure", [{}, {"exposure_ms": 50}])
def test_twelve_bits_that_pass_for_sixteen_are_refused_when_they_clip(exposure, monkeypatch):
    state = SimulatedCamera.state
    monkeypatch.setattr(SimulatedCamera, "state", lambda self: replace(state(self), bit_depth=16, full_scale=65535))
    with pytest.raises(DeviceError, match=r"stop at 4095. Set `camera.bit_depth: 12`"):
        capture(small_rig("stereoscope", bands=[SLOTS[0] | exposure]))


def camera_alone(camera, **changes):
    return small_rig("stereoscope", camera=camera, wheel=None, light=None, bands=[{"name": "all"}]).changed(**changes)


@needs_viky
def test_a_camera_without_exposure_control_is_captured_as_it_is(tmp_path):
    rig, output = camera_alone({"driver": "genicam"} | VIKY_CAMERA), tmp_path / "cube.h5"
    # The producer's picture is a ball on full-scale white, so it rightly fails as overexposed.
    ran = run("acquire", saved(rig, tmp_path), "-o", output, "--references", "none", "--no-report", "--json", status=3)
    result = read_capture(output)
    assert ran.json["bands"][0]["exposure_ms"] is None
    assert (result.cube.shape, result.cube.status) == ((1, 100, 128), "complete")
    assert all("no exposure control" in text for text in (result.session.remarks[-1], ran.err))


def test_the_micro_manager_camera_is_metered_at_twelve_bits(tmp_path):
    rig, output = load_rig("examples/micromanager-demo", camera=DEMO_CAMERA, frames=2), tmp_path / "cube.h5"
    rig = rig.changed(bands=rig.settings["bands"][:1])
    run("acquire", saved(rig, tmp_path), "-o", output, "--references", "none", "--no-report")
    result = read_capture(output)
    assert result.session.conditions.full_scale == 4095
    assert 3500 < result.cube.data.mean() < 3900


@needs_viky
@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_during_a_fetch_exits_130_with_the_light_off(tmp_path):
    lit, emulator = threading.Event(), KL2500Emulator(values={"BR": 0, "SH": 1, "LK": 0, "TX": 0})
    emulator.on_light = lambda levels: lit.set() if levels else lit.clear()
    with quick_sockets(), serve(emulator) as port:
        camera = {"driver": "genicam"} | VIKY_CAMERA | {"features": {"AcquisitionFrameRate": 1}}
        rig = camera_alone(camera, light=on_port("schott-kl2500", port) | {"settle_ms": 0}, frames=1000)
        arguments = ["acquire", saved(rig, tmp_path), "-o", tmp_path / "cube.h5", "--references", "none", "--no-report"]
        with subprocess.Popen(
            [sys.executable, "-m", "bandrig", *arguments],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert lit.wait(60)
                time.sleep(0.4)  # at one frame a second, the process is now inside a fetch
                process.send_signal(signal.SIGINT)
                errors = process.communicate(timeout=30)[1]
            finally:
                process.kill()
    assert (process.returncode, lit.is_set()) == (130, False)
    assert "Traceback" not in errors
