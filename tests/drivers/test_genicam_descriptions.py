"""The GenICam driver on eleven real cameras' own descriptions."""

from contextlib import closing

import numpy as np
import pytest
from described_genicam import MODELS, DescribedCamera
from genicam import genapi
from hardware_support import Person, small_rig

from bandrig import capture, capture_references
from bandrig.acquire.engine.opening import open_rig
from bandrig.analysis.errors import InputError
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.camera import GenICamCamera

# Each feature as another program leaves it, and as it must be afterwards.
COMMON = {"ReverseX": (True, False), "OffsetX": (8, 0), "Width": (16, 48), "LUTEnable": (True, False)}
AUTOMATIC = COMMON | {"GainAuto": ("Continuous", "Off"), "ExposureAuto": ("Continuous", "Off")}
IN_DB = AUTOMATIC | {"Gain": (9, 0)}
CONTRAST = {"BslContrast": (1, 0), "BslContrastMode": ("SCurve", "Linear"), "BslBrightness": (1, 0)}
ACE = AUTOMATIC | {
    "GainRaw": (300, 136),
    "DigitalShift": (1, 0),
    "GammaEnable": (True, False),
    "NoiseReductionAbs": (1, 0),
    "SharpnessEnhancementAbs": (2, 1),
}
BLACKFLY = IN_DB | {
    "DecimationHorizontal": (2, 1),
    "SequencerMode": ("On", "Off"),
    "SensorShutterMode": ("GlobalReset", "Global"),
    "AdcBitDepth": ("Bit10", "Bit14"),
    "GammaEnable": (True, False),
    "SharpeningEnable": (True, False),
}
GRASSHOPPER = IN_DB | {"pgrHDRModeEnabled": (True, False), "GammaEnabled": (True, False)}
BALANCE = {"BalanceWhiteAuto": ("Continuous", "Off"), "BalanceRatio": (2, 1), "SaturationEnable": (True, False)}
LEFT = {
    "Manta": IN_DB | {"Gamma": (0.5, 1), "EdgeFilter": ("Sharpen2", "Off"), "BinningVertical": (2, 1)},
    "Alvium": IN_DB
    | {"ContrastEnable": (True, False), "ConvolutionMode": ("Sharpness", "Off"), "SensorBitDepth": ("Bpp8", "Bpp12")},
    "ace 2": IN_DB | CONTRAST | {"DigitalShift": (2, 0), "Gamma": (0.5, 1), "BslSensorBitDepth": ("Bpp10", "Bpp12")},
    "ace 1300": ACE,
    "ace 2440": ACE | CONTRAST | {"PgiMode": ("On", "Off"), "ExposureTimeMode": ("UltraShort", "Standard")},
    "Blackfly S": BLACKFLY,
    "Blackfly S colour": BLACKFLY | BALANCE | {"ColorTransformationEnable": (True, False), "IspEnable": (True, False)},
    "Orca": {"PixelFormat": ("Mono12", "Mono12")},
    "Grasshopper3": GRASSHOPPER,
    "Grasshopper3 colour": GRASSHOPPER
    | {"pgrPixelBigEndian": (True, False), "BalanceRatio": (1.8, 1), "HueEnabled": (True, False)},
    "Vieworks": COMMON | {"Gain": (4, 1), "BinningVertical": ("X2", "X1"), "FlatFieldCorrection": ("On", "Off")},
}


@pytest.fixture(autouse=True)
def no_wait_for_readiness(monkeypatch):
    """Plain memory never says that it is ready for a trigger, however long the driver waits."""
    monkeypatch.setattr("bandrig.drivers.genicam.camera.READY_S", 0.01)


def about(value):
    return value if isinstance(value, str | bool) else pytest.approx(value, abs=0.03)


def disturb(device, model):
    for name, (left, _) in LEFT[model].items():
        for _ in device.firmware.entries(name):
            device[name] = left
            assert device[name] == about(left)


def settings_of(camera):
    return {key: value for key, value in camera.describe().items() if key not in camera.readings}


@pytest.mark.parametrize("restores", [True, False], ids=["by its user set", "by each feature"])
@pytest.mark.parametrize("model", MODELS)
def test_a_camera_that_another_program_left_opens_in_a_known_state(model, restores, caplog):
    disturb(device := DescribedCamera(model, restores), model)
    camera = device.open(timeout_s=0.3)
    for name, (_, wanted) in LEFT[model].items():
        for entry in device.firmware.entries(name):
            assert (name, entry, device[name]) == (name, entry, about(wanted))
    state = camera.state()
    assert (state.bayer, state.binning, state.bit_depth >= 12) == ("RGGB" if "colour" in model else None, 1, True)
    assert (device.loads, caplog.text) == (model != "Orca", "")
    assert camera.describe()["trigger"] == ("free-running" if model == "Orca" else "software")
    assert [frame.shape for frame in camera.frames(2)] == [(state.rows, state.columns)] * 2


@pytest.mark.parametrize("model", MODELS)
def test_the_record_repeats_whatever_the_exposure_and_shows_every_change(model):
    device = DescribedCamera(model)
    recorded = settings_of(device.open())
    if model != "Orca":  # it has no user set, and nothing else that can be set
        disturb(device, model)
    camera = device.open()
    assert camera.set_exposure_ms(700) == pytest.approx(700)
    with closing(camera.frames(2)) as frames:
        next(frames)
        before = device.port.transfers
        assert settings_of(camera) == recorded
        assert device.port.transfers - before < 200
    for name, (left, wanted) in LEFT[model].items():
        if left != wanted and genapi.is_available(device.nodes.get_node(name)):
            for _ in device.firmware.entries(name):
                device[name] = left
            assert name in {key.partition("[")[0] for key, _ in settings_of(camera).items() - recorded.items()}


@pytest.mark.parametrize(
    ("model", "keys", "feature", "value"),
    [
        ("Vieworks", {"gain_db": 6}, "Gain", 1.995),
        ("Manta", {"gain_db": 6}, "Gain", 6),
        ("ace 1300", {"gain_db": 0}, "GainRaw", 136),
        ("ace 2440", {"features": {"GainRaw": 200, "DigitalShift": 1}}, "GainRaw", 200),
        ("Blackfly S", {"bit_depth": 12}, "AdcBitDepth", "Bit12"),
    ],
)
def test_each_feature_is_set_in_its_own_type_and_unit(model, keys, feature, value):
    device = DescribedCamera(model)
    state = device.open(**keys).state()
    assert device[feature] == about(value)
    assert "ace" in model or state.gain_db == pytest.approx(keys.get("gain_db", 0), abs=0.001)


def test_binning_that_is_an_enumeration_is_set_through_the_direction_that_can_be():
    device = DescribedCamera("Vieworks", restores=False)
    device["BinningHorizontal"] = "X2"  # it can only be read, and the firmware makes it follow the other
    assert (device.open(binning=2).state().binning, device["BinningVertical"]) == (2, "X2")


@pytest.mark.parametrize("model", ["Vieworks", "ace 2", "Blackfly S", "Grasshopper3"])
def test_a_bands_own_gain_leaves_the_record_as_it_was(model):
    camera = DescribedCamera(model).open(gain_db=3.3)
    own_db, recorded = camera.state().gain_db, camera.describe()
    camera.set_gain_db(12)
    assert camera.state().gain_db == about(12)
    camera.set_gain_db(own_db)
    assert camera.describe() == recorded


def test_an_exposure_in_seconds_is_set_in_seconds():
    device = DescribedCamera("Orca")
    assert (device.open().set_exposure_ms(20), device["ExposureTime"]) == pytest.approx((20, 0.02))


@pytest.mark.parametrize(("model", "name", "value"), [("Manta", "SensorBits", 10), ("ace 2", "BslSensorBitDepth", 12)])
def test_the_depth_is_the_converters(model, name, value):
    device = DescribedCamera(model, restores=False)
    if name == "SensorBits":
        device[name] = value
    assert device.open().state().bit_depth == value
    with pytest.raises(SettingError, match=f"gives {value} bits"):
        device.open(bit_depth=14)


def test_the_link_keeps_its_settings_and_a_labs_own_user_set_keeps_its_gain():
    device = DescribedCamera("ace 2")
    device["GevSCPSPacketSize"] = 8192
    device.open()
    assert (device.loads, device["GevSCPSPacketSize"]) == (1, 8192)
    for keys, automatic, gain_db in (({"user_set": "UserSet1"}, "Off", 9), ({"user_set": "none"}, "Continuous", 0)):
        device = DescribedCamera("ace 2", restores=False)
        device["Gain"], device["GainAuto"] = 9, automatic
        assert device.open(**keys).state().gain_db == pytest.approx(gain_db, abs=0.01)
        assert device.loads == (automatic == "Off")
    with pytest.raises(SettingError, match="Set `user_set` to one of Default, UserSet1"):
        device.open(user_set="Mine")


def test_a_changed_setting_stops_a_capture_with_stored_references_or_in_mid_shot(monkeypatch, tmp_path):
    device, person, noise = DescribedCamera("ace 2"), Person(), np.random.default_rng(0)

    def scene(shape):
        lit = [step.action for step in person.asked if "light" in step.action][-1:] == ["light_on"]
        return noise.poisson(50 + 2000 * lit, shape) << device["DigitalShift"]

    device.scene = scene
    monkeypatch.setattr(GenICamCamera, "open", lambda settings, context: device.open(**settings.model_dump()))
    rig = small_rig("examples/manual").changed(
        camera={"width": 48, "height": 16},
        wheel=None,
        bands=[{"name": "a", "exposure_ms": 5}],
        references={"settle_limit_s": 0},
    )
    with open_rig(rig, operator=person) as engine:
        capture_references(engine, references := tmp_path / "references.h5")
    with (
        open_rig(rig.changed(camera={"features": {"DigitalShift": 1}}), operator=person) as engine,
        pytest.raises(InputError, match="DigitalShift was 0 and is now 1"),
    ):
        capture(engine, references=references)
    with (
        open_rig(rig, operator=person) as engine,
        pytest.raises(DeviceError, match="ReverseX changed from False to True"),
    ):
        capture(engine, references=references, listener=lambda event: device.__setitem__("ReverseX", event.done > 0))
