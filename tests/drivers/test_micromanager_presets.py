"""Presets, shutters, wheels and cameras' processing, on Micro-Manager's demo devices."""

import threading
from contextlib import closing

import numpy as np
import pymmcore
import pytest
from hardware_support import DEMO, DEMO_CAMERA, Person, opened

from bandrig import capture
from bandrig.acquire.engine.lighting import Lighting
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import load_rig
from bandrig.acquire.rig.poses import Beam
from bandrig.drivers.clock import VirtualClock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.lights import STILL_ON
from bandrig.drivers.micromanager.core import installed_adapters

DEVICES = {
    "Cam": "DCam",
    "Lamp": "DShutter",
    "Epi": "DShutter",
    "Wheel": "DWheel",
    "Z": "DStage",
    "Blur": "MedianFilter",
}


@pytest.fixture
def bench(tmp_path):
    """Writes a configuration with these lines after its devices."""

    def write(*lines):
        devices = [f"Device,{label},DemoCamera,{name}\nParent,{label},Hub" for label, name in DEVICES.items()]
        start = ["Property,Core,Initialize,1", "Property,Core,Camera,Cam", "Property,Core,Shutter,Lamp"]
        lines = [f"ConfigGroup,Channel,{line}" if line.startswith(("blue", "red")) else line for line in lines]
        (tmp_path / "mm.cfg").write_text("\n".join(["Device,Hub,DemoCamera,DHub", *devices, *start, *lines]))
        return {"config": str(tmp_path / "mm.cfg")}

    return write


@pytest.fixture
def context():
    with closing(Context(Person(), VirtualClock())) as context:
        yield context


@pytest.fixture
def core_class(monkeypatch):
    """The class of every core in this test, which hands each call to a real one until its method is replaced."""
    installed_adapters()  # this imports pymmcore-plus, which needs the real class
    real = pymmcore.CMMCore

    class Core:
        def __init__(self):
            self.real = real()

    for name in (name for name in dir(real) if not name.startswith("_")):
        setattr(Core, name, lambda self, *arguments, name=name: getattr(self.real, name)(*arguments))
    monkeypatch.setattr(pymmcore, "CMMCore", Core)
    return Core


def rig_of(config):
    return load_rig(
        "examples/micromanager-demo",
        camera=DEMO_CAMERA | config,
        wheel=None,
        light=config | {"device": "Lamp", "channel_group": "Channel", "settle_ms": 0, "move_ms": 0},
        frames=2,
        setup={"registration": "none"},
        bands=[{"name": name, "channel": name, "exposure_ms": 20} for name in ("blue", "red")],
    )


def test_an_exposure_in_a_preset_yields_to_the_bands_own(bench):
    rig = rig_of(bench("blue,Cam,Exposure,9.0000", "red,Cam,Exposure,6.0000"))
    with open_rig(rig) as engine:
        engine.camera.set_exposure_ms(20)
        [expected] = engine.camera.frames(1)
        engine.light.on("blue")
        assert engine.camera.state().exposure_ms == 20
        engine.light.off()
        counts = capture(engine, references="none").cube.data
    np.testing.assert_allclose(counts.mean(axis=(1, 2)), expected.mean(), rtol=0.02)


def test_a_preset_that_would_change_the_camera_is_refused_before_anything_is_lit(bench):
    rig = rig_of(bench("blue,Cam,Gain,0", "red,Cam,Gain,2"))
    with pytest.raises(SettingError, match="preset red would change Gain from 0 to 2"):
        capture(rig, references="none")


def test_all_that_a_preset_switches_on_is_dark_at_the_start_between_channels_and_at_the_end(bench, context):
    config = bench("Property,Epi,State,1", "blue,Epi,State,1", "blue,Z,UseSequences,Yes", "red,Wheel,State,2")
    with opened("light", "micromanager", context, **config, channel_group="Channel") as light:
        core = light._device.core

        def lit():
            return core.getShutterOpen("Lamp"), core.getShutterOpen("Epi"), core.getProperty("Z", "UseSequences")

        assert lit() == (False, False, "No")
        light.on("blue")
        assert lit() == (True, True, "Yes")
        light.on("red")
        assert lit() == (True, False, "No")
        light.on("blue")
        core.setShutterOpen("Lamp", False)
        assert light.is_on()
    assert lit() == (False, False, "No")


def test_one_shutter_that_fails_leaves_no_other_open(bench, context, core_class):
    with opened("light", "micromanager", context, **bench("blue,Epi,State,1"), channel_group="Channel") as light:
        light.on("blue")
        put = core_class.setShutterOpen
        core_class.setShutterOpen = lambda *call: "Lamp" in call or put(*call)
        with pytest.raises(DeviceError, match=r"'Lamp'.*left the shutter open"):
            light.off()
        assert not light._device.core.getShutterOpen("Epi")


def test_the_shutter_that_a_preset_chooses_is_the_one_opened(context):
    with opened("light", "micromanager", context, **DEMO, channel_group="Channel-Multiband") as light:
        core = light._device.core
        light.on("FITC")
        assert (core.getShutterOpen("LED Shutter"), core.getShutterOpen("White Light Shutter")) == (True, False)
        assert core.getStateLabel("LED") == "470nm"
        light.off()
        assert not core.getShutterOpen("LED Shutter")
        assert "LED Label 470nm, LED Shutter open" in light.describe()["channel FITC"]


def test_a_preset_that_does_not_hold_through_a_shot_is_an_error(bench, context):
    with opened("light", "micromanager", context, **bench("blue,Wheel,State,2"), channel_group="Channel") as light:
        light.on("blue")
        light._device.core.setState("Wheel", 3)
        light.off()
        with pytest.raises(DeviceError, match="preset blue needs State at 2, but it is at 3"):
            light.describe()


@pytest.mark.parametrize(
    "hanging",
    [
        ("setState", "Wheel", 1),
        ("setProperty", "Z", "UseSequences", "Yes"),
    ],
    ids=["wheel", "light"],
)
def test_a_call_that_hangs_is_given_up_and_leaves_nothing_lit(bench, core_class, hanging):
    method, label = hanging[:2]
    real, freed, unloaded, left_on = getattr(core_class, method), threading.Event(), threading.Event(), []

    def hang(core, *arguments):
        if arguments == hanging[1:]:
            freed.wait(5)
        real(core, *arguments)

    def unload(core):
        left_on.extend([core.getShutterOpen("Lamp"), core.getProperty("Z", "UseSequences") == "Yes"])
        unloaded.set()

    setattr(core_class, method, hang)
    core_class.unloadAllDevices = unload
    config = bench("blue,Epi,State,1", "blue,Z,UseSequences,Yes", "blue,Wheel,State,2")
    with closing(Context(Person(), VirtualClock())) as context:
        keys = config | {"timeout_s": 0.1, "move_ms": 0}
        with (
            opened("light", "micromanager", context, **keys, channel_group="Channel") as light,
            opened("wheel", "micromanager", context, **keys) as wheel,
        ):
            lighting = Lighting({"light": light}, context.clock)
            with pytest.raises(DeviceError, match=f"'{label}'.* no answer") as caught, lighting.dark_afterwards():
                wheel.move(2)
                lighting.switch(Beam("light", "blue", None))
            assert not light._device.threaded.bare.getShutterOpen("Epi")
    assert (STILL_ON in "".join(getattr(caught.value, "__notes__", ()))) == (label != "Wheel")
    assert not unloaded.is_set()
    freed.set()
    assert unloaded.wait(5) and left_on == [False, False]


def test_a_presets_wheel_is_waited_for_in_the_dark(bench, context):
    config = bench("blue,Epi,State,1", "blue,Wheel,State,2")
    with opened("light", "micromanager", context, **config, channel_group="Channel", move_ms=700) as light:
        waits = []
        context.clock.sleep = lambda duration_s: waits.append((duration_s, light.is_on()))
        light.on("blue")
    assert waits[:2] == [(0.7, False), (0.02, True)]


@pytest.mark.parametrize(
    ("lines", "keys", "waits_s"),
    [([], {}, [5, 2, 0, 3]), ([], {"move_ms": 400}, [0.4, 0.4, 0, 0.4]), (["Delay,Wheel,30"], {}, [0, 0, 0, 0])],
)
def test_a_wheel_that_cannot_say_when_it_has_arrived_is_given_time(bench, context, caplog, lines, keys, waits_s):
    with opened("wheel", "micromanager", context, **bench(*lines), **keys) as wheel:
        for slot, wait_s in zip((1, 3, 3, 10), waits_s, strict=True):
            start_s = context.clock.now_s()
            wheel.move(slot)
            assert context.clock.now_s() - start_s == pytest.approx(wait_s)
            assert not wheel._device.core.deviceBusy("Wheel")
    assert caplog.text.count("Set `move_ms`") == (not lines and not keys)


def test_a_camera_alone_neither_opens_the_shutter_nor_has_its_frames_filtered(bench):
    with opened("camera", "micromanager", **bench("Property,Core,ImageProcessor,Blur")) as camera:
        core = camera._device.core
        assert [core.getShutterOpen("Lamp") for _ in camera.frames(3)] == [False] * 3
        assert (core.getAutoShutter(), core.getImageProcessorDevice()) == (False, "")


@pytest.fixture
def adapter(monkeypatch, core_class):
    """Gives the demo camera another adapter's properties, each a list of its value and its choices or its range."""
    extra, core = {}, core_class

    def overlay(method, answer):
        real = getattr(core, method)

        def call(self, label, name, *value):
            return answer(extra[name], *value) if name in extra else real(self, label, name, *value)

        monkeypatch.setattr(core, method, call)

    def is_number(held):
        return not isinstance(held[1], str)

    overlay("hasProperty", lambda held: True)
    overlay("getProperty", lambda held: str(held[0]))
    overlay("setProperty", lambda held, value: held.__setitem__(0, value))
    overlay("isPropertyReadOnly", lambda held: len(held) == 2)
    overlay("getAllowedPropertyValues", lambda held: () if is_number(held) else tuple(held[1:]))
    overlay("hasPropertyLimits", is_number)
    overlay("getPropertyLowerLimit", lambda held: held[1])
    overlay("getPropertyUpperLimit", lambda held: held[2])
    overlay("getPropertyType", lambda held: {int: pymmcore.Integer, float: pymmcore.Float}.get(type(held[1])))
    names = core.getDevicePropertyNames
    monkeypatch.setattr(core, "getDevicePropertyNames", lambda self, label: (*names(self, label), *extra))
    return extra


def spinnaker(*formats):
    return {
        "Gamma": [0.8, 0.25, 4.0],
        "Gamma Enabled": ["1", "0", "1"],
        "Gain Auto": ["Continuous", "Off", "Once", "Continuous"],
        "Pixel Format": ["Mono8", "Mono8", "Mono12p", "Mono16", *formats],
        "Reverse X": ["0", "0", "1"],
    }


@pytest.mark.parametrize(
    ("properties", "after", "bayer"),
    [
        (spinnaker(), {"Gamma": "1", "Gamma Enabled": "0", "Gain Auto": "Off", "Pixel Format": "Mono16"}, None),
        *(
            (spinnaker(f"Bayer{each[:2]}8", f"Bayer{each[:2]}16"), {"Pixel Format": f"Bayer{each[:2]}16"}, each)
            for each in ("RGGB", "GRBG", "GBRG", "BGGR")
        ),
        (
            {"Gamma": [70, 1, 100], "White Balance Red": [52, 1, 99], "Exp Auto": ["on", "off", "on"]},
            {"Gamma": "50", "White Balance Red": "50", "Exp Auto": "off"},
            None,
        ),
        ({"Color": ["ON", "ON", "OFF"], "Color - Sensor CFA": ["G-R-B-G", "G-R-B-G"]}, {"Color": "OFF"}, "GRBG"),
    ],
)
def test_an_adapters_processing_is_reset_and_recorded(adapter, caplog, properties, after, bayer):
    adapter.update(properties)
    with opened("camera", "micromanager", **DEMO_CAMERA) as camera:
        assert after.items() <= camera.describe().items()
        assert (camera.state().bayer, "WARNING" in caplog.text) == (bayer, False)


@pytest.mark.parametrize(
    ("properties", "keys", "message"),
    [
        ({"Gamma": [1.0, 0.25, 4.0]}, {"properties": {"Gamma": 2}}, "Gamma would spoil the counts"),
        ({"Gain Auto": ["Continuous", "Continuous"]}, {}, "Gain Auto stays at Continuous"),
        (spinnaker("BayerRG16"), {"offset_x": 3}, "`offset_x` is 3"),
        (spinnaker("BayerRG16"), {"binning": 2}, "Set `binning: 1`"),
    ],
)
def test_what_would_spoil_the_counts_or_the_mosaic_is_refused(adapter, properties, keys, message):
    adapter.update(properties)
    with pytest.raises(DeviceError, match=message), opened("camera", "micromanager", **DEMO_CAMERA | keys):
        pass


def test_every_property_of_the_camera_but_the_exposure_is_watched(bench):
    rig = rig_of(bench("Property,Cam,PixelType,8bit", "blue,Wheel,State,1", "red,Wheel,State,2"))
    with open_rig(rig) as engine:
        before = engine.settings("camera")
        assert before["PixelType"] == "16bit"
        engine.camera.set_exposure_ms(33)
        assert engine.settings("camera") == before
        engine.camera._device.core.setProperty("Cam", "Photon Flux", 80)
        assert engine.settings("camera").items() - before.items() == {("Photon Flux", "80.0000")}


def test_a_property_that_cannot_be_read_does_not_keep_the_camera_from_opening(adapter, core_class):
    adapter["Gamma"], read = [1.0, 0.25, 4.0], core_class.getProperty
    core_class.getProperty = lambda core, label, name: read(core, label, name.replace("Gamma", "Absent"))
    with opened("camera", "micromanager", **DEMO_CAMERA) as camera:
        assert "Gamma" not in camera.describe()
