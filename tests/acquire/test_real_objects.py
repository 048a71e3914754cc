"""Captures of relief, highlights and large objects, against the simulator's truth."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from hardware_support import DEMO, quick_sockets
from relief_support import worst_rms

import bandrig
from bandrig import Cancelled, DeviceError, Flag, InputError
from bandrig.acquire.rig.file import parse_rig
from bandrig.acquire.rig.writer import save_rig
from bandrig.drivers.operator import Operator
from bandrig.simulation.devices import SimulatedAxis
from support import run

BANDS = [
    {"name": "540", "slot": 1, "centre_nm": 540, "fwhm_nm": 10},
    {"name": "680", "slot": 2, "centre_nm": 680, "fwhm_nm": 10},
]
FLAWS = {"focus_offset_um": {"680": 170}, "slide": [0, 0.3], "stage_angle_deg": 1.5, "backlash_um": 30}
DEEP = {"depth_of_field_um": 500}
"""So that a few planes do."""
BY_HAND = {"driver": "manual"}


def described(settings):
    return parse_rig(settings, "the rig", Path(), "")


def saucer(flaws=None, drives=None, **changes):
    """The whole saucer is 326 pixels wide."""
    stage = {name: {"driver": "simulated", "travel_um": [-9000, 9000]} for name in "xy"}
    return described(
        {
            "camera": {"driver": "simulated", "width": 128, "height": 96},
            "wheel": {"driver": "simulated"},
            "light": {"driver": "simulated"},
            "axes": {"focus": {"driver": "simulated", "travel_um": [-900, 1500]}, **stage, **(drives or {})},
            "frames": 8,
            "bands": BANDS,
            "setup": {"pixel_size_um": 80, "registration": "target"},
            "simulation": {"scene": "saucer", "depth_of_field_um": 200, "flaws": FLAWS | (flaws or {})},
        }
    ).changed(**changes)


class Willing(Operator):
    def request(self, step):
        pass

    tell = request


def checks(result, band=-1):
    return {check.name: check for check in result.bands[band].checks}


def doubts(result):
    return {check.name for band in result.bands for check in band.checks if check.result in ("warn", "fail")}


def error(result, rig):
    return worst_rms(result.cube.data, rig.bench.truth(result.cube.shape[1:]), rim=4)


def stop_at(words):
    def listener(event):
        if event.phase == "object" and words in event.band:
            raise Cancelled(words)

    return listener


def test_a_stack_is_sharp_in_every_band_with_its_heights(tmp_path):
    with bandrig.open_rig(saucer(setup={"registration": "auto"})) as rig:
        flat, result = bandrig.capture(rig), bandrig.capture(rig, tmp_path / "a.h5", stack="auto")
        planes = np.sort(result.session.coverage.tiles[0].planes_um)
        assert error(result, rig) < 0.01 < 0.025 < error(flat, rig) and not doubts(result)
        off_steps = np.abs(result.cube.height_um - rig.bench.true_height_um()) / np.diff(planes).min()
        # Heights at the rim are filled in, since an edge outside the picture casts its halo there.
        assert off_steps[4:-4, 4:-4].max() < 1 and off_steps.max() < 1.25
        assert len(planes) <= 7 and rig.bench.positions["focus"] == 0
        normalised = ((result.cube.data - rig.bench.truth()) / result.cube.noise)[1]
    assert 0.9 < 1.48 * np.median(np.abs(normalised)) < 1.5
    with h5py.File(tmp_path / "a.h5") as file:
        shots = [shot for shot in file["shots/taken"].values() if shot["record"][()][8:15] == b'"plane"']
        assert len(shots) == 2 * (len(planes) - 1)
        assert max(sum(each.nbytes for each in shot.values()) for shot in shots) < 2.1 * 128 * 96
    assert list(tmp_path.iterdir()) == [tmp_path / "a.h5"]
    again = bandrig.correct(tmp_path / "a.h5", tmp_path / "b.h5", white_reflectance=0.5)
    assert np.allclose(2 * again.cube.data, result.cube.data, atol=0.01) and again.cube.height_um is not None
    assert run("info", tmp_path / "a.h5", "--verify").status == 0


def test_offsets_are_measured_by_default_unless_the_rig_file_states_them(tmp_path):
    flat, setup = {"scene": "chinaware", "flaws": {"slide": [0, 0]}}, {"kept": str(tmp_path / "kept.yaml")}
    result = bandrig.capture(saucer(simulation=flat, setup=setup))
    assert result.session.coverage.focus_offsets_um == pytest.approx([0, 170], abs=20) and not doubts(result)
    stated = bandrig.capture(saucer(simulation=flat, bands=[band | {"focus_offset_um": 0} for band in BANDS]))
    assert stated.session.coverage is None and "focus" in doubts(stated) and stated.lit_s < result.lit_s
    # Where nothing shows its focus, the rig remembers.
    bare = bandrig.capture(saucer(simulation=flat | {"depth_of_field_um": 1e6}, setup=setup)).session.coverage
    assert bare.width_um is None and bare.focus_offsets_um == pytest.approx([0, 170], abs=20)


def test_the_slide_of_a_slanted_path_is_measured_on_a_steep_slope_too():
    simulation = {"seed": 13, "flaws": {"focus_offset_um": dict.fromkeys(["500", "540", "580", "630", "680"])}}
    rig = bandrig.load_rig("saucer")
    rig = rig.changed(bands=rig.settings["bands"][:1], frames=1, setup={"pixel_size_um": 62}, simulation=simulation)
    assert bandrig.capture(rig, autofocus=True).session.coverage.slide_px_per_um == pytest.approx(
        (0, 0.1 / 62), rel=0.1
    )


def test_autofocus_finds_an_object_that_was_left_out_of_focus():
    with bandrig.open_rig(
        saucer({"focus_offset_um": {"540": 800, "680": 700}}, simulation={"scene": "chinaware"})
    ) as rig:
        coverage = bandrig.capture(rig, autofocus=True).session.coverage
    assert [coverage.axes(0, coverage.tiles[0].planes_um[0], band)["focus"] for band in (0, 1)] == pytest.approx(
        [800, 700], abs=25
    )


def test_the_verdict_names_what_no_plane_had_sharp():
    result = bandrig.capture(saucer({"focus_offset_um": None}, bands=BANDS[:1]), stack=(-200, 0, 100))
    assert checks(result)["focus"].result != "pass" and "above the highest" in checks(result)["focus"].detail
    assert result.cube.flags[0, 2, 2] & Flag.UNSHARP and not result.cube.flags[0, 48, 40]


@pytest.mark.parametrize(
    "flaws", [{"flicker": 0.003, "room_light": 0.05, "late_exposure_frames": 3}, {"hot_pixels": 150}]
)
def test_highlights_of_three_whites_get_their_value_and_stay_flagged(flaws):
    rig = saucer(flaws).changed(axes=None, setup={"pixel_size_um": 40}, camera={"width": 160})
    with bandrig.open_rig(
        rig.changed(simulation={"flaws": {"focus_offset_um": {"680": 0}}, "depth_of_field_um": 1e5})
    ) as rig:
        result, truth = bandrig.capture(rig), rig.bench.truth()
    bright = truth > 1.3
    assert truth.max() > 2.9 and (result.cube.flags[bright] & ~np.uint8(Flag.MENDED) == Flag.GLARE).all()
    assert np.sqrt(np.mean((result.cube.data[bright] / truth[bright] - 1) ** 2)) < 0.015


def test_an_object_that_is_bumped_between_two_planes_fails():
    with bandrig.open_rig(saucer({"focus_offset_um": None}, bands=BANDS[:1])) as rig:

        def bump(event):
            if (event.band, event.done) == ("540, plane 3 of 4", 8):
                rig.bench.bump((0, 2))

        result = bandrig.capture(rig, stack=(0, 450, 150), listener=bump)
    assert result.verdict == "fail" and "jumped by 2.0 px" in checks(result)["movement"].detail


def test_highlights_clip_without_brackets_and_in_counts_until_those_are_corrected(tmp_path):
    rig = saucer({"focus_offset_um": None}, bands=BANDS[:1], axes=None, simulation=DEEP)
    stored = bandrig.capture_references(rig, tmp_path / "white.h5")
    rig = rig.changed(bands=[BANDS[0] | {"exposure_ms": stored.record.bands[0].exposure_ms}])
    result = bandrig.capture(rig.changed(metering={"brackets": 0}), references=stored.path)
    assert result.cube.data.max() < 1.3 and (result.cube.flags & Flag.CLIPPED).any() and "glare" in doubts(result)
    assert bandrig.capture(rig, tmp_path / "a.h5", references="none").cube.data.max() == 4095
    result = bandrig.correct(tmp_path / "a.h5", tmp_path / "b.h5", references=stored.path)
    assert result.cube.data.max() > 2 and not (result.cube.flags & Flag.CLIPPED).any() and "glare" not in doubts(result)


def test_a_mosaic_of_stacks():
    """The stage is mirrored and turned."""
    with bandrig.open_rig(saucer({"stage_scale": [-1.03, 0.98]}, simulation={"depth_of_field_um": 350})) as rig:
        result = bandrig.capture(rig, stack="auto", area_mm=(14, 10))
        assert result.cube.shape == (2, 125, 175) and len(result.session.coverage.tiles) == 4
        assert not doubts(result), result.findings
        assert [drive.position() for drive in rig.drives.values()] == [0, 0, 0]
        assert worst_rms(result.cube.data, rig.bench.truth((125, 175))) < 0.01
        step_um = np.diff(np.sort(result.session.coverage.tiles[0].planes_um)).min()
        apart_um = np.abs(result.cube.height_um - rig.bench.true_height_um((125, 175)))
        assert np.quantile(apart_um, 0.99) < 100 and apart_um.max() < step_um


def test_tiles_lose_the_lenss_distortion_the_lamps_drift_and_the_whites_smudge():
    flaws = {"focus_offset_um": None, "radial_px": {"540": -2.5}, "drift": -0.01, "smudge": {}, "slide": [0, 0]}
    rig = saucer(flaws, bands=BANDS[:1], camera={"width": 96, "height": 160}, simulation={"depth_of_field_um": 900})
    with bandrig.open_rig(rig) as opened:
        result = bandrig.capture(opened, area_mm=(15, 10))
        assert error(result, opened) < 0.012 and not doubts(result) and result.cube.provenance.mosaic
    assert result.cube.height_um is None and "distortion of 2." in checks(result)["distortion"].detail


def test_tiles_without_a_stack_keep_their_focus():
    with bandrig.open_rig(saucer({"focus_offset_um": None}, bands=BANDS[:1])) as rig:
        result, heights_um = bandrig.capture(rig, area_mm=(20, 5)), rig.bench.true_height_um((262, 450))
    tiles = result.session.coverage.tiles
    corners = [np.round(tile.corner_px).astype(int) + 100 for tile in tiles]
    middling_um = [np.median(heights_um[top : top + 96, left : left + 128]) for top, left in corners]
    # That blurs by half a pixel. Bare glaze has no vote.
    assert [tile.planes_um[0] for tile in tiles] == pytest.approx(middling_um, abs=100)
    assert np.ptp([tile.planes_um for tile in tiles]) > 100 and not doubts(result)


@pytest.mark.parametrize(("forgets", "bands"), [(False, BANDS), (True, BANDS[1:])])
def test_a_new_process_resumes_from_where_the_drives_began(forgets, bands, tmp_path, monkeypatch):
    path, options = tmp_path / "a.h5", {"stack": (0, 600, 300), "area_mm": (14, 5)}
    sharp = saucer({"backlash_um": 0} | ({"focus_offset_um": None} if forgets else {}), bands=bands, simulation=DEEP)
    with bandrig.open_rig(sharp) as rig:
        with pytest.raises(Cancelled):
            bandrig.capture(rig, path, **options, listener=stop_at("680, tile 2 of 2, plane 3"))
        left = {name: drive.position() for name, drive in rig.drives.items()}
    with pytest.raises(InputError, match="incomplete"):
        bandrig.correct(path, tmp_path / "b.h5")
    monkeypatch.setattr(SimulatedAxis, "forgets", forgets)
    with bandrig.open_rig(sharp) as rig:
        for name, drive in rig.drives.items():
            drive.move(left[name])
            if forgets:
                drive.move = lambda um, move=drive.move, by=left[name]: move(um + by)
                drive.position = lambda position=drive.position, by=left[name]: position() - by
        shots = set()
        result = bandrig.capture(rig, path, resume=True, listener=lambda e: e.phase == "object" and shots.add(e.band))
        assert abs(left["x"]) > 2000 and rig.bench.positions["x"] == pytest.approx(0, abs=1e-6)
        assert error(result, rig) < 0.012 and not doubts(result)
    assert len(shots) == 3 and list(tmp_path.iterdir()) == [path]


def test_a_lamp_that_fails_in_a_later_tile_fails_the_band_and_a_retake_mends_it(tmp_path):
    path = tmp_path / "a.h5"
    with bandrig.open_rig(saucer(simulation=DEEP, frames=4)) as rig:
        sound = rig.bench.flaws
        dim = saucer({"lamps": {"light": {"level": 0.9}}}).spec.simulation.flaws

        move = rig.motion.move
        rig.motion.move = lambda axes: (
            move(axes),
            setattr(rig.bench, "flaws", dim if axes.get("x", 0) > 1000 and axes["wheel"] == 2 else sound),
        )
        result = bandrig.capture(rig, path, area_mm=(14, 5))
        assert [checks(result, band)["overlap levels"].result for band in (0, 1)] == ["pass", "fail"]
        rig.motion.move = move
        assert checks(bandrig.capture(rig, path, retake="680"))["overlap levels"].result == "pass"


def test_a_knob_is_guided_plane_by_plane_and_the_offsets_come_from_the_stack():
    """The lamp falls from plane to plane meanwhile."""
    with bandrig.open_rig(saucer({"drift": -0.01}, drives={"focus": BY_HAND}), operator=Willing()) as rig:
        result = bandrig.capture(rig, stack="auto")
        moves = [step.position for step in rig.operator.steps if step.action == "move"]
        assert error(result, rig) < 0.015 and not doubts(result) - {"drift"}
    assert len(set(moves)) == len(moves) < 14 and moves[-1] == 0


def test_a_stage_that_is_pushed_by_hand_may_miss_by_a_tenth_of_the_field():
    with bandrig.open_rig(
        saucer(drives=dict.fromkeys(("x", "y", "focus"), BY_HAND), simulation={"depth_of_field_um": 1e5}),
        operator=Willing(),
    ) as rig:
        put, rng = rig.bench.set_wheel, np.random.default_rng(0)
        rig.bench.set_wheel = lambda at, name: put(at + rng.uniform(-600, 600) if at and name == "x" else at, name)
        result = bandrig.capture(rig, area_mm=(20, 5))
        assert error(result, rig) < 0.01 and not doubts(result)


@pytest.mark.parametrize(
    ("options", "changes", "words"),
    [
        ({"stack": "0:100"}, {}, "FROM:TO:STEP"),
        ({"stack": "0:100:0"}, {}, "from 2 to 500 planes"),
        ({"stack": (0, 2000, 100)}, {}, "travel_um"),
        ({"stack": "auto"}, {"axes": None}, "needs a focus drive"),
        ({"area_mm": "20x0"}, {}, "above zero"),
        ({"area_mm": "60 x 15"}, {}, "travel_um"),
        ({"area_mm": (1e9, 1e9)}, {}, "2,500 tiles"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_light(options, changes, words, tmp_path):
    with bandrig.open_rig(saucer(simulation={"scene": "chinaware"}).changed(**changes)) as rig:
        with pytest.raises((InputError, DeviceError), match=words):
            bandrig.capture(rig, tmp_path / "a.h5", **options)
        assert not rig.operator.steps and not list(tmp_path.iterdir())


def test_the_cost_is_stated_and_what_will_not_fit_is_refused(tmp_path, caplog, monkeypatch):
    caplog.set_level("INFO", "bandrig")
    plain = saucer(metering={"brackets": 0}, simulation=DEEP)
    with pytest.raises(InputError, match="light_budget_s"):
        bandrig.capture(plain.changed(light_budget_s=1), stack=(0, 900, 10))
    with bandrig.open_rig(plain) as rig:
        times = []
        listener = lambda event: event.phase == "object" and times.append((rig.now_s(), rig.object_lit_s))  # noqa: E731
        bandrig.capture(rig, tmp_path / "a.h5", stack=(0, 400, 50), listener=listener)
    stated = next(line for line in caplog.messages if line.startswith("9 planes of 2 bands"))
    time_s, light_s, size_mb = (float(word) for word in stated.split(":")[1].split() if word[0].isdigit())
    assert [time_s, light_s] == pytest.approx(np.ptp(times, axis=0), rel=0.5)
    assert 0.4 < (tmp_path / "a.h5").stat().st_size / 1e6 / size_mb < 1.2


def test_drives_arrive_from_below_within_their_travel_and_a_nudge_is_noticed():
    with bandrig.open_rig(saucer(simulation={"scene": "chinaware"})) as rig:
        drive, sent = rig.drives["focus"], []
        move, drive.move = drive.move, lambda um: (sent.append(um), move(um))
        for um in (100, 200, 150, -880):
            rig.motion.move({"focus": um})
        rig.motion.hand_back()
        assert sent == [50, 100, 200, 100, 150, -900, -880, 0]
        with pytest.raises(DeviceError, match="focus drive moved"):
            bandrig.capture(rig, listener=lambda event: event.phase == "object" and move(drive.position() + 9))


def test_doctor_sends_each_motor_a_short_way_within_its_travel_and_back(monkeypatch):
    rig = saucer(
        drives={"x": {"driver": "simulated", "travel_um": [-500, 0]}, "y": BY_HAND}, simulation={"scene": "chinaware"}
    )
    said = {each.subject: each.text for each in bandrig.doctor(rig).findings}
    assert "went +100 µm and back" in said["focus"] and "went -100 µm" in said["x"] and "y" not in said
    monkeypatch.setattr(SimulatedAxis, "move", lambda *_: None)
    assert {each.subject for each in bandrig.doctor(rig).findings if each.verdict == "fail"} == {"focus", "x"}


def test_the_command_rehearses_a_stack_over_an_area_through_real_drivers(tmp_path):
    drivers = {"focus": {"driver": "grbl"}, "x": {"driver": "prior"}, "y": {"driver": "zaber", "um_per_unit": 0.1}}
    drives = {name: keys | {"port": name, "travel_um": [-9000, 9000]} for name, keys in drivers.items()}
    rig = saucer(drives=drives, bands=BANDS[:1], frames=4, simulation=DEEP | {"flaws": {"focus_offset_um": None}})
    save_rig(rig.settings, tmp_path / "rig.yaml")
    with quick_sockets():
        options = "--rehearse", "--stack", "0:400:200", "--area-mm", "12x5", "--json"
        ran = run("acquire", tmp_path / "rig.yaml", "-o", tmp_path / "a.h5", *options)
    assert "2 tiles of 3 planes of 1 band" in ran.err and ran.json["coverage"]["size_px"] == [62, 150]
    assert "Heights" in (tmp_path / "a.html").read_text(encoding="utf-8")
    with bandrig.open_cube(tmp_path / "a.h5") as cube, bandrig.open_rig(saucer()) as simulated:
        assert worst_rms(cube.data[:], simulated.bench.truth((62, 150))[:1]) < 0.015


def test_micromanagers_demo_stages_focus_and_tile_on_its_beads():
    pytest.importorskip("mm_test_adapters")
    demo = {"driver": "micromanager", **DEMO}
    drive = demo | {"travel_um": [-250, 250], "settle_ms": 0}
    rig = {
        "camera": demo | {"width": 256, "height": 256, "properties": {"Mode": "Fluorescent Beads"}},
        "light": demo | {"settle_ms": 0},
        "axes": dict.fromkeys(("focus", "x", "y"), drive),
        "frames": 1,
        "bands": [{"name": "beads", "exposure_ms": 10}],
    }
    with bandrig.open_rig(described(rig)) as opened:
        opened.drives["focus"].move(12)
        result = bandrig.capture(opened, references="none", area_mm=(0.4, 0.4))
        assert opened.drives["focus"].position() == pytest.approx(12)
    assert all(tile.planes_um[0] == pytest.approx(-12, abs=0.7) for tile in result.session.coverage.tiles)
    assert result.cube.pixel_size_um == pytest.approx(1, rel=0.01) and checks(result)["coverage"].result == "pass"
    assert "agree within 0.0" in checks(result)["overlap places"].detail


def test_the_light_of_highlights_is_announced_and_never_taken_from_later_planes(caplog):
    quick = {"setup": {"registration": "none"}, "references": {"settle_limit_s": 0}, "drift": {"white_after": False}}
    rig = saucer({"focus_offset_um": None}, bands=BANDS[:1], frames=4, **quick)
    caplog.set_level("INFO", "bandrig")
    lit_s = bandrig.capture(rig, stack=(0, 400, 200)).lit_s
    least_s, most_s = map(float, re.search(r"least (\S+) s of light in all \((\S+) s", caplog.text).groups())
    assert 1.2 * least_s < lit_s <= 1.005 * most_s < 2 * lit_s
    budget_s = 1.05 * least_s
    assert bandrig.capture(rig.changed(light_budget_s=budget_s), stack=(0, 400, 200)).lit_s <= budget_s
