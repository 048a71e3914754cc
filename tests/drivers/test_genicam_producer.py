"""The GenICam driver through harvesters, on real GenTL producers."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from hardware_support import VIKY, VIKY_CAMERA, needs_viky, opened

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.genicam import producers
from bandrig.drivers.genicam.producers import PATH_VARIABLE, connect

pytestmark = needs_viky


@pytest.fixture
def ball_as_exposure(tmp_path):
    """The producer's own description, with an exposure that sets the size of the ball in its picture."""
    with connect([VIKY], "0", None) as (acquirer, _):
        port = acquirer.remote_device.port
        address, length = (int(part, 16) for part in port.url_info_list[0].url.split(";")[1:])
        text = port.read(address, length)[1].decode()
    nodes = (
        '<Integer Name="ExposureTimeRaw"><pValue>BouncingBallSize</pValue></Integer>'
        '<Float Name="ExposureTimeBaseAbs"><Value>1000</Value></Float>'
    )
    path = tmp_path / "viky.xml"
    path.write_text(text.replace("</RegisterDescription>", nodes + "</RegisterDescription>"))
    return path


def test_no_frame_from_before_a_change_comes_after_it(ball_as_exposure):
    def ball_px(frame):
        return np.count_nonzero(frame != np.median(frame))

    with opened("camera", "genicam", xml=ball_as_exposure, **VIKY_CAMERA) as camera:
        assert camera.set_exposure_ms(0.2) == 1
        with closing(camera.frames(50)) as frames:
            small = ball_px(next(frames))
            time.sleep(0.05)  # the producer fills every buffer
        assert camera.set_exposure_ms(30) == 30
        assert min(ball_px(frame) for frame in camera.frames(6)) > small + 300


def test_the_environment_and_a_serial_number_choose_the_camera(monkeypatch, tmp_path, caplog):
    (tmp_path / "broken.cti").write_text("junk")
    monkeypatch.setenv(PATH_VARIABLE, f"{tmp_path}{';' if sys.platform == 'win32' else ':'}{VIKY.parent}")
    handler = signal.getsignal(signal.SIGINT)
    with opened("camera", "genicam", serial=2) as camera:
        assert camera.describe()["identity"].endswith("Viky, serial 2")
        assert signal.getsignal(signal.SIGINT) is handler
    assert "broken.cti" in caplog.text
    with pytest.raises(DeviceError, match="closed"):
        next(camera.frames(1))


def test_each_way_of_finding_no_camera_has_its_own_remedy(monkeypatch, tmp_path):
    def refused(message, **keys):
        with pytest.raises(DeviceError, match=message), opened("camera", "genicam", **keys):
            pass

    monkeypatch.delenv(PATH_VARIABLE, raising=False)
    (tmp_path / "junk.cti").write_text("junk")
    refused("Install the camera maker's GenTL producer")
    refused("does not exist. Correct `cti`", cti=tmp_path / "absent.cti")
    refused("Reinstall the maker's SDK", cti=tmp_path / "junk.cti")
    refused("several cameras .*serial 0.*Choose one with `serial`", cti=VIKY)
    refused("no camera has the serial number 9. Found: .*serial 2", cti=VIKY, serial=9)
    refused("Width cannot be 5000", cti=VIKY, serial=0, width=5000)
    with monkeypatch.context() as patch:
        patch.setattr(producers.Harvester, "create", lambda *arguments, **keys: b"\xc0".decode())
        refused("Use another maker's producer", cti=VIKY, serial=0)
    monkeypatch.setattr(producers.Harvester, "update", lambda self: None)
    refused("no camera was found through viky.cti. Check its power", cti=VIKY)


def test_a_bad_producer_gets_our_message_alone_and_is_not_loaded_through_ctypes(tmp_path, monkeypatch):
    def misses_its_libraries(path):
        raise OSError("Could not find module (or one of its dependencies)")

    monkeypatch.setattr("harvesters.core.CDLL", misses_its_libraries)
    assert producers.list_cameras(VIKY)
    (tmp_path / "bad.cti").write_text("not a library")
    (rig := tmp_path / "rig.yaml").write_text("camera: {driver: genicam, cti: bad.cti}\nbands: [{name: a}]")
    done = subprocess.run([sys.executable, "-m", "bandrig", "doctor", rig], capture_output=True, text=True)
    assert "cannot be loaded as a GenTL producer" in " ".join((done.stdout + done.stderr).split())
    assert "Traceback" not in done.stdout + done.stderr


def test_a_camera_that_one_producer_lists_but_cannot_open_is_tried_through_the_next(monkeypatch, tmp_path):
    other, create, tried = shutil.copy(VIKY, tmp_path / "other.cti"), producers._create, []

    def only_the_second_opens(harvester, index, camera, xml):
        tried.append(camera.cti)
        if len(tried) == 1:
            raise DeviceError("It is another maker's.")
        return create(harvester, index, camera, xml)

    monkeypatch.setattr(producers, "_create", only_the_second_opens)
    with connect([other, VIKY], "1", None) as (_, camera):
        assert (tried, camera.serial, camera.cti) == ([other, VIKY], "1", VIKY)


@pytest.mark.skipif(
    not os.environ.get("TLSIMU_CTI"), reason=".ci/run fetches this producer, and names it in TLSIMU_CTI"
)
def test_a_second_producer_answers_the_software_trigger():
    with opened("camera", "genicam", cti=os.environ["TLSIMU_CTI"], serial="SN_InterfaceA_0", bit_depth=8) as camera:
        assert camera.describe()["trigger"] == "software"
        assert len({frame.tobytes() for frame in camera.frames(5)}) == 5


def test_the_callers_warning_filters_stay_as_they_were():
    code = "import warnings, bandrig.drivers.genicam.camera; warnings.warn('meant to be ignored')"
    ran = subprocess.run([sys.executable, "-W", "ignore", "-c", code], capture_output=True, text=True, check=True)
    assert not ran.stderr
