"""The GenICam driver on cameras that the software producer cannot play."""

from unittest import mock

import numpy as np
import pytest
from harvesters.util.pfnc import Dictionary
from hypothesis import given
from hypothesis import strategies as st
from made_up_genicam import CODES, MadeUpCamera, choice, number, pack, switch

from bandrig.drivers import waiting
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.pixels import FORMATS, decode

BY_NAME = {form.name: form for form in FORMATS}


def test_format_codes_are_the_published_ones():
    assert {form.name: form.code for form in FORMATS} == {name: CODES[name] for name in BY_NAME}


@pytest.mark.parametrize("name", [name for name in BY_NAME if "Mono" in name])
@given(rows=st.integers(1, 5), columns=st.integers(1, 13), padding=st.integers(0, 3), seed=st.integers(0, 99))
def test_every_format_decodes_exactly(name, rows, columns, padding, seed):
    image = np.random.default_rng(seed).integers(1 << BY_NAME[name].bits, size=(rows, columns))
    data = np.frombuffer(pack(image, name, padding) + b"\xff" * seed, np.uint8)
    np.testing.assert_array_equal(decode(data, BY_NAME[name], rows, columns, padding), image)


@pytest.mark.parametrize("name", ["Mono10p", "Mono12p", "Mono12Packed"])
def test_decoding_agrees_with_harvesters_where_that_is_right(name):
    data = np.random.default_rng(0).integers(256, size=BY_NAME[name].stored_bits * 12, dtype=np.uint8)
    theirs = Dictionary.get_proxy(name).expand(data)
    np.testing.assert_array_equal(decode(data, BY_NAME[name], 8, 12).ravel(), theirs)


@pytest.mark.parametrize("name", BY_NAME)
def test_padded_frames_of_every_format_arrive_whole(name):
    device, bits = MadeUpCamera(PixelFormat=choice(name)), BY_NAME[name].bits
    # A colour camera takes whole cells, so an even number of rows.
    image = np.random.default_rng(1).integers(1 << bits, size=(9 if "Mono" in name else 8, 22))
    device.scene, device.padding = (lambda shape: image), 3
    camera = device.open()
    np.testing.assert_array_equal(list(camera.frames(2)), [image, image])
    state, pattern = camera.state(), {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}.get(name[5:7])
    assert (state.bit_depth, state.full_scale, state.bayer) == (bits, (1 << bits) - 1, pattern)


@pytest.mark.parametrize(
    ("shift", "keys", "full_scale"), [(4, {}, 65520), (4, {"bit_depth": 12}, 65520), (0, {"bit_depth": 12}, 4095)]
)
def test_twelve_bits_in_mono16_saturate_where_they_lie(shift, keys, full_scale):
    device = MadeUpCamera(PixelFormat=choice("Mono8", "Mono16"))
    device.scene = lambda shape: np.random.default_rng(0).integers(90, 110, shape) << shift
    state = device.open(**keys).state()
    assert (state.bit_depth, state.full_scale) == (12, full_scale)


@pytest.mark.parametrize(("shift", "stated", "full_scale"), [(0, 4095, 4095), (4, 65520, 65520), (4, 65535, 65520)])
def test_a_stated_range_tells_the_depth_that_a_dim_frame_cannot(shift, stated, full_scale):
    device = MadeUpCamera(PixelFormat=choice("Mono16"), PixelDynamicRangeMax=number(stated, 0, 65535))
    device.scene = lambda shape: np.random.default_rng(0).integers(90, 110, shape) << shift
    assert device.open().state().full_scale == full_scale


def test_what_another_program_left_is_reset_and_the_settings_are_read_back():
    device = MadeUpCamera(
        ExposureAuto=choice("Continuous", "Off"),
        GainAuto=choice("Once", "Off"),
        ExposureMode=choice("TriggerWidth", "Timed"),
        Gamma=number(0.45, 0.1, 4.0),
        LUTEnable=switch(True),
        SharpnessEnhancement=number(1.5, 0.0, 4.0),
        ChunkModeActive=switch(True),
        BlackLevel=number(0.0, 0.0, 255.0),
        ReverseX=switch(False),
    )
    state = device.open().state()
    assert (state.rows, state.columns, state.origin, state.binning, state.bit_depth) == (9, 22, (0, 0), 1, 12)
    names = "ExposureAuto GainAuto ExposureMode Gamma LUTEnable SharpnessEnhancement ChunkModeActive"
    assert [device[name] for name in names.split()] == ["Off", "Off", "Timed", 1, False, 0, False]
    assert device["BlackLevel"] > 0

    camera = device.open(width=8, height=3, offset_x=4, offset_y=2, binning=2, gain_db=6, features={"ReverseX": True})
    state = camera.state()
    assert (state.rows, state.columns, state.origin, state.binning) == (3, 8, (2, 4), 2)
    assert (state.gain_db, state.temperature_c, camera.describe()["ReverseX"]) == (6, 41.5, "True")
    assert (device["TriggerSelector"], device["TriggerMode"], device["TriggerSource"]) == (
        "FrameStart",
        "On",
        "Software",
    )
    camera.close()
    assert device["TriggerMode"] == "Off"
    with pytest.raises(DeviceError, match="closed"):
        camera.state()


@pytest.mark.parametrize(
    ("nodes", "asked_ms", "read_ms"),
    [
        ({"ExposureTime": number(40_000.0, 30_530.0, 1e6)}, 1, 30.53),
        ({"ExposureTime": number(100, 100, 1_000_000, 35)}, 1.01, 1.01),
        ({"ExposureTime": number(100, 100, 1_000_000, 35)}, 1.02, 1.01),
        ({"ExposureTimeAbs": number(100.0, 10.0, 1e6)}, 7.5, 7.5),
        ({"ExposureTimeRaw": number(1, 1, 4095), "ExposureTimeBaseAbs": number(20.0, 20.0, 20.0)}, 7.505, 7.5),
    ],
)
def test_exposure_is_set_under_each_of_its_names(nodes, asked_ms, read_ms):
    camera = MadeUpCamera(**{"ExposureTime": None} | nodes).open()
    assert camera.set_exposure_ms(asked_ms) == camera.state().exposure_ms == pytest.approx(read_ms)


def test_an_ignored_write_is_an_error():
    deaf = (
        "Converter",
        ("<FormulaTo>1000</FormulaTo><FormulaFrom>TO</FormulaFrom><pValue>Held</pValue><Slope>Varying</Slope>"),
    )
    camera = MadeUpCamera(ExposureTime=deaf, Held=number(1000.0, 1.0, 1e6)).open()
    with pytest.raises(DeviceError, match="ExposureTime was set to 5000 but stays at 1000"):
        camera.set_exposure_ms(5)


@pytest.mark.parametrize(
    ("nodes", "keys", "message"),
    [
        ({"PixelFormat": choice("RGB8")}, {}, r"no raw pixel format \(it offers RGB8\)"),
        ({"PixelFormat": choice("BayerRG8")}, {"offset_y": 1}, "`offset_y` is 1. Make it an even number"),
        ({"PixelFormat": choice("BayerRG8")}, {"binning": 2}, "Set `binning: 1`"),
        ({"PixelFormat": choice("BayerRG8")}, {"features": {"Height": 3}}, "`height` is 3"),
        ({"PixelFormat": choice("Mono8", "Mono12", fixed=True)}, {"pixel_format": "Mono12"}, "Use Mono8.$"),
        ({}, {"gain_db": 3, "features": {"Gain": 4}}, "both set the gain"),
        ({}, {"user_set": "UserSet1"}, "no feature UserSetSelector. Remove `user_set`"),
        ({"GainAuto": choice("Continuous", "Off", fixed=True)}, {}, "GainAuto stays at Continuous"),
        ({"ExposureAuto": choice("Continuous", "Once")}, {}, "ExposureAuto stays at Continuous"),
        ({"Gamma": number(1.0, 0.1, 4.0)}, {"features": {"Gamma": 2.2}}, "Gamma would spoil"),
        ({"Gain": None, "GainRaw": number(0, 0, 500)}, {"gain_db": 3}, "GainRaw: N"),
        ({}, {"gain_db": 40}, "from 0 to 24.*`gain_db`"),
        ({}, {"width": 7}, "nearest that it takes is [68].*`width`"),
        ({"BinningHorizontal": None}, {"binning": 2}, "no feature BinningHorizontal"),
        ({}, {"pixel_format": "Mono10"}, "Use Mono8, Mono12, Mono16"),
        ({}, {"pixel_format": "mono8", "bit_depth": 12}, "8 bits in Mono8, not 12"),
        ({"Fan": choice("Low", "High")}, {"features": {"Fan": "Off"}}, "to one of Low, High"),
        ({}, {"features": {"Gian": 1}}, "no feature Gian"),
        ({}, {"features": {"Gain": "high"}}, "takes values such as"),
    ],
)
def test_what_the_camera_cannot_do_is_refused_by_name(nodes, keys, message):
    with pytest.raises(DeviceError, match=f"MadeUp.*{message}") as caught:
        MadeUpCamera(**nodes).open(**keys)
    assert isinstance(caught.value, SettingError) == ("stays" not in message)


@pytest.mark.parametrize("triggered", [True, False])
def test_queued_frames_of_the_last_band_never_come(triggered):
    device = MadeUpCamera()
    camera = device.open(software_trigger=triggered)
    abandoned = camera.frames(9)
    next(abandoned)
    assert triggered or device.queue
    abandoned.close()
    device.scene = lambda shape: np.full(shape, 777)
    assert np.all(np.array(list(camera.frames(4))) == 777)


@pytest.mark.parametrize("triggered", [True, False])
@pytest.mark.parametrize(
    "mishap", ["lost", "incomplete", "short", {"delivered_image_height": 1, "raw_buffer": bytes(999)}]
)
def test_a_damaged_frame_is_replaced(mishap, triggered):
    device = MadeUpCamera()
    camera = device.open(software_trigger=triggered, timeout_s=0.3)
    device.mishaps.extend([{}, {}, mishap])
    np.testing.assert_array_equal(list(camera.frames(5)), [device.scene((9, 22))] * 5)
    assert not device.mishaps


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ("lost", "no frame came in .* of TriggerSoftware. Check its cable"),
        ("incomplete", "incomplete frames came .* lower the data rate"),
        ({"pixel_format": CODES["Mono8"]}, "set to 22 × 9 in Mono12, but sends 22 × 9 in Mono8"),
        ({"pixel_format": 0x81234567}, "format 0x81234567"),
        ({"width": 20}, "sends 20 × 9"),
    ],
)
def test_frames_that_never_come_right_end_in_a_remedy(mishap, message):
    device = MadeUpCamera()
    camera = device.open(timeout_s=0.03)
    device.mishaps.extend([mishap] * 100_000)
    with pytest.raises(DeviceError, match=f"MadeUp.*{message}"):
        list(camera.frames(1))
    assert (device.running, device.held) == (False, 0)


def test_a_colour_camera_gives_its_mosaic_unless_a_mono_format_is_asked_for(caplog):
    device = MadeUpCamera(PixelFormat=choice("Mono8", "Mono16", "RGB8", "BayerGB8", "BayerGB12p"))
    assert (device.open().state().bayer, device["PixelFormat"], caplog.text) == ("GBRG", "BayerGB12p", "")
    assert (device.open(pixel_format="BayerRG8").state().bayer, device["PixelFormat"]) == ("GBRG", "BayerGB8")
    assert device.open(pixel_format="Mono8").state().bayer is None
    assert "colour sensor" in caplog.text


def test_the_buffer_names_the_pattern_after_a_flip_and_may_not_change_it_later():
    device = MadeUpCamera(PixelFormat=choice("BayerRG12"), ReverseX=switch(False))
    device.mishaps.extend([{"pixel_format": CODES["BayerGR12"]}] * 3)
    camera = device.open(features={"ReverseX": True})
    assert (camera.state().bayer, camera.describe()["pixel_format"]) == ("GRBG", "BayerGR12")
    with pytest.raises(DeviceError, match=r"in BayerGR12, but sends .* in BayerRG12"):
        list(camera.frames(3))


def test_binning_whose_entries_repeat_its_name_is_set():
    hikrobot = {name: choice(f"{name}2", f"{name}1") for name in ("BinningHorizontal", "BinningVertical")}
    device = MadeUpCamera(**hikrobot)
    assert (device.open().state().binning, device["BinningVertical"]) == (1, "BinningVertical1")
    assert device.open(binning=2).state().binning == 2


def test_a_setting_of_an_unknown_name_is_watched_unless_it_follows_the_exposure():
    to_exposure = "<FormulaTo>FROM</FormulaTo><FormulaFrom>TO</FormulaFrom><pValue>ExposureTime</pValue>"
    device = MadeUpCamera(Wizardry=number(1, 0, 9), Dwell=("Converter", to_exposure))
    camera = device.open()
    before = camera.describe()
    assert camera.state().exposure_ms == 1
    camera.set_exposure_ms(9)
    assert (device["Dwell"], camera.describe()) == (9000, before)
    device["Wizardry"] = 2
    assert camera.describe().items() - before.items() == {("Wizardry", "2")}


def test_no_trigger_is_sent_before_the_camera_is_ready():
    device = MadeUpCamera(
        AcquisitionStatusSelector=choice("ExposureActive", "FrameTriggerWait"), AcquisitionStatus=switch(False)
    )
    camera, triggers_while_unready = device.open(), []

    def become_ready(duration_s):
        triggers_while_unready.append(device["Triggers"])
        device["AcquisitionStatus"] = len(triggers_while_unready) == 3

    with mock.patch.object(waiting, "pause", become_ready):
        assert len(list(camera.frames(1))) == 1
    assert triggers_while_unready == [0, 0, 0]
