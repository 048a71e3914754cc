import pytest
from hardware_support import (
    DEMO,
    DEMO_CAMERA,
    VIKY,
    VIKY_CAMERA,
    Person,
    needs_viky,
    quick_sockets,
    rehearsing,
    saved,
    small_rig,
)

from bandrig.acquire.rig.file import load_rig, shipped_rigs
from bandrig.acquire.tools.doctor import doctor
from bandrig.drivers.errors import Cancelled
from bandrig.drivers.genicam.producers import PATH_VARIABLE
from bandrig.drivers.lights import STILL_ON
from bandrig.drivers.micromanager.devices import MicroManagerLight
from bandrig.simulation.emulators import Fault, FW102CEmulator, serve
from support import run


@pytest.mark.parametrize("name", [name for name in shipped_rigs() if name.startswith("examples/")])
def test_every_example_passes_in_rehearsal(name, tmp_path):
    rig = small_rig(name)
    with rehearsing():
        found = run("doctor", saved(rig, tmp_path), "--rehearse", "--json").json
    assert found["verdict"] == "pass"
    assert "no real device" in found["rig"]
    assert [band["name"] for band in found["bands"]] == [band.name for band in rig.spec.bands]
    assert all(band["dark"] < 0.03 and 0.85 < band["lit"] < 0.95 for band in found["bands"])


def test_all_failures_come_together_and_what_works_is_still_exercised(tmp_path):
    log = tmp_path / "log.txt"
    with quick_sockets(), serve(wheel := FW102CEmulator()) as port:
        rig = small_rig(camera={"cti": "absent.cti"}, wheel={"port": port}, light={"port": str(tmp_path / "tty")})
        ran = run("doctor", saved(rig, tmp_path), "--transcript", log, status=1)
    assert [line.split(":")[0] for line in ran.err.splitlines() if "FAILED" in line] == [
        "FAILED, light",
        "FAILED, camera",
    ]
    assert "Plug the device in" in ran.err and "Correct `cti`" in ran.err
    assert "THORLABS FW102C" in ran.out and "all 6 slots" in ran.out
    assert {b"pos=%d\r" % slot for slot in range(1, 7)} <= set(wheel.commands)
    assert all(text in log.read_text() for text in ("FAILED, camera", "absent.cti", "70 6f 73 3d 36 0d"))
    assert "already exists" in run("doctor", "stereoscope", "--transcript", log, status=2).err


def test_a_slot_that_the_wheel_lacks_is_bad_input(tmp_path):
    rig = small_rig(bands=[{"name": "far", "slot": 7}])
    with rehearsing():
        assert "no slot 7" in run("doctor", saved(rig, tmp_path), "--rehearse", status=2).err


def test_a_jam_in_a_slot_that_no_band_uses_is_found():
    rig = small_rig(wheel={"move_timeout_s": 0.3}, bands=[{"name": "only", "slot": 1}])
    with rehearsing(wheel=(fault := Fault("jam", b"pos=5"))):
        found = doctor(rig, rehearse=True)
    assert (fault.fired, found.verdict) == (1, "fail")
    assert "'pos=5'" in found.problems[0]


def test_a_light_that_will_not_go_off_is_said_loudly(tmp_path):
    rig = small_rig("examples/coolled")
    with rehearsing(light=(fault := Fault("stuck", b"CSS[A-D]", after=3, times=None))):
        assert STILL_ON in run("doctor", saved(rig, tmp_path), "--rehearse", status=1).err
    assert fault.fired


@pytest.mark.parametrize(
    ("changes", "verdict", "message"),
    [
        ({"simulation": {"brightness_e_per_ms": 1e-3}}, "fail", "no brighter with the light on than off in: 460, 500"),
        ({"simulation": {"brightness_e_per_ms": 1e9}}, "fail", "Band 460 saturates"),
        ({"simulation": {"flaws": {"room_light": 0.5}}}, "warn", "Shut out the room's light"),
        ({"bands": [{"name": "a", "slot": 1, "exposure_ms": 900}]}, "warn", "saturates in: a"),
        ({"bands": [{"name": f"{n}", "slot": n} for n in (1, 2, 3)]}, "warn", "Every slot gives the same brightness"),
    ],
)
def test_faults_that_only_the_picture_shows(changes, verdict, message):
    found = doctor(small_rig("stereoscope", **changes))
    assert found.verdict == verdict
    assert message in found.problems[0]


@needs_viky
def test_a_camera_that_ignores_the_light_fails_and_a_manual_lamp_is_switched_twice():
    person = Person()
    found = doctor(small_rig("examples/manual", camera=VIKY_CAMERA | {"gain_db": None}), operator=person)
    assert "no brighter" in found.problems[0]
    assert found.devices["camera"]["exposure"] == "cannot be set"
    assert [step.action for step in person.asked if step.action != "wheel"] == ["white", "light_on", "light_off"]


@pytest.mark.parametrize("placed", [[], ["--white-placed"]])
def test_without_a_terminal_nothing_is_lit_unless_the_white_is_said_to_be_there(tmp_path, monkeypatch, placed):
    lit = []
    monkeypatch.setattr(MicroManagerLight, "_light", lambda light, *beam: lit.append(beam))
    monkeypatch.setattr("sys.stdin", None)
    bands = [{"name": "only", "exposure_ms": 1}]
    light = DEMO | {"channel_group": None, "settle_ms": 0}
    rig = load_rig("examples/micromanager-demo", camera=DEMO_CAMERA, wheel=None, light=light, bands=bands)
    # The demo camera sees no light, so a check of its bands fails.
    ran = run("doctor", saved(rig, tmp_path), *placed, status=len(placed))
    assert bool(lit) == bool(placed) and ("Nothing was lit" in ran.err) == (not placed)


def test_the_transcript_survives_a_cancelled_check(tmp_path):
    person = Person()
    person.cancels = True
    with rehearsing(), pytest.raises(Cancelled):
        doctor(small_rig(), rehearse=True, operator=person, transcript=tmp_path / "log.txt")
    assert "0SH0001;" in (tmp_path / "log.txt").read_text()


@needs_viky
def test_without_a_rig_it_lists_producers_and_cameras(monkeypatch, tmp_path):
    monkeypatch.setenv(PATH_VARIABLE, str(VIKY.parent))
    assert [camera["serial"] for camera in run("doctor", "--json").json["producers"][0]["cameras"]] == ["0", "1", "2"]
    monkeypatch.setenv(PATH_VARIABLE, str(tmp_path))
    assert "Install the camera maker's" in run("doctor").out
    (tmp_path / "junk.cti").write_text("junk")
    assert "junk.cti cannot be loaded" in run("doctor").out
    assert "need a rig" in run("doctor", "--rehearse", status=2).err


def test_a_dead_light_is_named_and_the_others_pass():
    flaws = {"lamps": {"side": {"level": 1e-9}}}
    rig = load_rig("conservation", camera={"width": 32, "height": 32}, simulation={"flaws": flaws})
    found = doctor(rig)
    assert [problem.partition(":")[0] for problem in found.problems] == ["FAILED, side"]
    assert str(found).count("brighter with it on than off") == 3
