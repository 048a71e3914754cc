"""A recorded capture, run again through the same code."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from capture_support import small_rig, stored, written
from hardware_support import DEMO_CAMERA, rehearsing

import bandrig
from bandrig import DeviceError, InputError
from support import run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def same(result, replayed):
    np.testing.assert_allclose(replayed.cube.data, result.cube.data, atol=1e-6)
    assert (replayed.verdict, replayed.findings) == (result.verdict, result.findings)


FLAWED = small_rig(
    {"drift": -0.03, "warm_up": 0.02, "shift_px": {"red": [1, 0]}, "room_light": 0.02}, side_px=64, frames=4
)
TUNED = [{"name": f"{nm}", "tune_nm": nm} for nm in (460, 630)]
RIGS = {
    "flawed": FLAWED,
    "no light": small_rig(side_px=24, light=None, frames=2),
    "tunable": small_rig(side_px=24, bands=TUNED, frames=2),
    "by hand": small_rig(side_px=24, frames=2, light={"driver": "manual"}, wheel={"driver": "manual"}),
    "colour": bandrig.load_rig("colour", camera={"width": 48, "height": 48}, frames=2),
}


@pytest.mark.parametrize("name", RIGS)
def test_a_replay_gives_the_same_cube_and_verdict(name):
    with rehearsing(), bandrig.open_rig(RIGS[name], rehearse=name == "by hand") as rig:
        result = bandrig.capture(rig, "vase.h5", record=True)
    same(result, replayed := bandrig.capture("vase.replay.yaml"))
    assert "is a replay" in replayed.session.remarks[-1]


def test_the_time_that_passed_in_the_dark_is_no_light_in_a_replay():
    rig = small_rig({"drift": -0.02}, side_px=24, frames=2)
    result = bandrig.capture(rig.changed(light_budget_s=5), "vase.h5", record=True)
    same(result, replayed := bandrig.capture("vase.replay.yaml"))
    assert replayed.lit_s == pytest.approx(result.lit_s, rel=0.1)


def test_a_stack_is_replayed():
    rig = bandrig.load_rig("saucer", camera={"width": 64, "height": 64}, frames=2)
    rig = rig.changed(bands=rig.settings["bands"][:2], simulation={"flaws": None})
    same(bandrig.capture(rig, "vase.h5", record=True, stack="auto"), bandrig.capture("vase.replay.yaml", stack="auto"))


def test_a_real_drivers_frames_are_replayed_without_it():
    rig = bandrig.load_rig("examples/micromanager-demo", camera=DEMO_CAMERA, frames=2)
    result = bandrig.capture(rig.changed(bands=rig.settings["bands"][:2]), "vase.h5", references="none", record=True)
    same(result, replayed := bandrig.capture("vase.replay.yaml", references="none"))
    assert (
        replayed.session.devices == result.session.devices
        and "driver: micromanager" not in Path("vase.replay.yaml").read_text()
    )


def test_the_commands_record_and_replay_with_stored_references_of_any_age(tmp_path, monkeypatch):
    rig = written(small_rig(side_px=24, frames=2), tmp_path)
    run("references", rig, "-o", "refs.h5")
    run("acquire", rig, "-o", "vase.h5", "--references", "refs.h5", "--record", "--no-report")
    monkeypatch.setattr("time.time", lambda: 4e9)
    run("acquire", "vase.replay.yaml", "-o", "again.h5", "--references", "refs.h5", "--no-report")
    np.testing.assert_array_equal(stored("again.h5", "cube"), stored("vase.h5", "cube"))
    said = run("acquire", "vase.replay.yaml", "-o", "other.h5", status=1).err
    assert "holds no" in said and "refs.h5" in said


def test_a_run_that_fails_is_kept_and_fails_again_in_the_same_band():
    with pytest.raises(DeviceError, match="no frame"):
        bandrig.capture(small_rig({"lost_frame": {"band": "green", "frame": 2}}, side_px=24), "vase.h5", record=True)
    with pytest.raises(DeviceError, match="frames of the") as caught:
        bandrig.capture("vase.replay.yaml", "again.h5")
    assert "keeps 1 of 3" in caught.value.__notes__[0]


def test_mistakes_and_damage_are_named():
    with pytest.raises(InputError, match="whole, new capture"):
        bandrig.capture(RIGS["tunable"], record=True)
    bandrig.capture(RIGS["tunable"], "vase.h5", record=True)
    with pytest.raises(DeviceError, match="cannot be replayed"):
        bandrig.capture(bandrig.load_rig("vase.replay.yaml", camera={"file": "vase.h5"}))
    with h5py.File("vase.frames.h5") as file:
        offset = file["bursts/1/frames"].id.get_chunk_info(0).byte_offset
    with Path("vase.frames.h5").open("r+b") as file:
        file.seek(offset + 9)
        file.write(b"\xff\x0f")
    with pytest.raises(DeviceError, match="fails its checksum"):
        bandrig.capture("vase.replay.yaml")


def test_a_replay_keeps_no_burst_open_once_it_is_played():
    """Each open dataset holds on to some megabytes of its frames, and a recording may have thousands."""
    bandrig.capture(RIGS["no light"], "cube.h5", record=True, references="none")
    with bandrig.open_rig("cube.replay.yaml") as rig:
        bandrig.capture(rig, references="none")
        still_open = [h5py.h5i.get_name(each) for each in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET)]
    assert not [name for name in still_open if name.startswith(b"/bursts")]
