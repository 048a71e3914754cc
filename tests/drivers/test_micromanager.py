import logging
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from hardware_support import DEMO, DEMO_CAMERA, Person, opened

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context


def test_settings_are_read_back_and_counts_follow_the_exposure():
    with opened("camera", "micromanager", **DEMO_CAMERA, binning=2, offset_x=8, offset_y=4) as camera:
        state = camera.state()
        assert (state.rows, state.columns, state.origin, state.binning) == (48, 64, (4, 8), 2)
        assert (state.bit_depth, state.full_scale) == (12, 4095)
        assert state.temperature_c is not None
        levels = []
        for exposure_ms in (2, 4, 6):
            camera.set_exposure_ms(exposure_ms)
            with closing(camera.frames(50)) as frames:
                levels.append(next(frames).mean())
                time.sleep(0.03)  # frames of this exposure pile up
    assert np.diff(levels)[0] == pytest.approx(np.diff(levels)[1], rel=0.05)
    assert np.diff(levels)[0] > 10


def test_a_caller_slower_than_the_buffer_still_gets_every_frame():
    with opened("camera", "micromanager", **DEMO, properties={"FastImage": True}) as camera:
        core = camera._device.core
        core.setCircularBufferMemoryFootprint(2)
        camera.set_exposure_ms(0.1)
        overflowed = []
        for _ in camera.frames(20):
            time.sleep(0.01)
            overflowed.append(core.isBufferOverflowed())
    assert len(overflowed) == 20
    assert any(overflowed)


def test_a_camera_that_stops_sending_meets_its_deadline():
    with opened("camera", "micromanager", **DEMO_CAMERA, timeout_s=1) as camera:
        with pytest.raises(DeviceError, match=r"'Camera': startSequenceAcquisition gave no frame .* Check its cable"):
            for _ in camera.frames(10_000):
                camera._device.core.stopSequenceAcquisition()
        assert len(list(camera.frames(2))) == 2


def test_frames_do_not_open_the_shutter_and_channels_follow_their_group():
    with (
        closing(Context(Person())) as context,
        opened("light", "micromanager", context, **DEMO, channel_group="Channel", move_ms=0) as light,
        opened("camera", "micromanager", context, **DEMO_CAMERA) as camera,
    ):
        assert [light.is_on() for _ in camera.frames(3)] == [False] * 3
        light.on("FITC")
        assert camera._device.core.getCurrentConfig("Channel") == "FITC"
        assert [light.is_on() for _ in camera.frames(2)] == [True] * 2
        assert light.is_on()
        with pytest.raises(SettingError, match=r"no channel 'Cy7'.*DAPI"):
            light.on("Cy7")


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("camera", {"config": "absent.cfg"}, "absent.cfg does not exist"),
        ("camera", {"adapters": "nowhere"}, "no device adapters were found in .*nowhere"),
        ("camera", {"properties": {"PixelType": "32bitRGB"}}, "Choose a monochrome PixelType"),
        ("camera", {"properties": {"Gian": 1}}, "no property 'Gian'.*Gain"),
        ("camera", {"properties": {"Gain": 1000}}, "Gain"),
        ("camera", {"binning": 3}, "Set `binning` to 1 or 2"),
        ("camera", {"bit_depth": 9}, "Set `bit_depth` to"),
        ("camera", {"width": 9999}, "cannot take 9999 × 512"),
        ("wheel", {}, "Set `device` to one of: .*Emission"),
        ("light", {"channel_group": "Lamps"}, "no group 'Lamps'"),
        ("light", {"level_property": "Power"}, "no property 'Power' with a range"),
    ],
)
def test_a_wrong_setting_is_named(kind, keys, message):
    with pytest.raises(DeviceError, match=message), opened(kind, "micromanager", **DEMO | keys):
        pass


def test_a_configuration_whose_adapter_is_missing_is_named(tmp_path):
    (config := tmp_path / "bench.cfg").write_text("Device,Camera,NoSuchAdapter,Camera\n")
    with (
        pytest.raises(DeviceError, match=r"bench.cfg cannot be loaded .*NoSuchAdapter"),
        opened("camera", "micromanager", config=config),
    ):
        pass


def test_the_callers_logging_stays_as_it_was():
    code = (
        "import logging; from bandrig.drivers.micromanager.core import installed_adapters; "
        "logging.root.setLevel('ERROR'); installed_adapters(); print(logging.root.level)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(logging.ERROR)
