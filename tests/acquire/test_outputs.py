"""No output costs the user a file, or a measurement."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest
from capture_support import captured, small_rig, stored, written

import bandrig
from bandrig import InputError
from bandrig.analysis.formats.output import check_output, new_file
from bandrig.simulation.camera import SimulatedCamera
from support import run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tiny(**changes):
    return small_rig(side_px=16, frames=2, **changes)


def elsewhere(work):
    """What `work` raises on another thread, which stands for another command."""
    raised = []

    def attempt():
        try:
            work()
        except InputError as error:
            raised.append(str(error))

    (thread := threading.Thread(target=attempt)).start()
    thread.join()
    return "".join(raised)


def once_in_the_object(work):
    said = []
    return said, lambda event: said.append(work()) if event.phase == "object" and not said else None


@pytest.mark.parametrize("replacing", [False, True])
def test_a_second_writer_to_a_name_is_refused_even_with_force(replacing):
    if replacing:
        bandrig.capture(tiny(), "cube.h5")
    said, listener = once_in_the_object(lambda: elsewhere(lambda: bandrig.capture(tiny(), "cube.h5", force=True)))
    bandrig.capture(tiny(), "cube.h5", object_id="first", force=replacing, listener=listener)
    assert "being written by another" in said[0] and os.listdir() == ["cube.h5"]  # noqa: PTH208
    assert bandrig.read_capture("cube.h5").session.object_id == "first"


def test_a_slow_conversion_holds_its_name():
    said = []
    cube = bandrig.Cube(np.ones((2, 4, 4), np.float32))
    progress = lambda *_: said.append(elsewhere(lambda: bandrig.capture(tiny(), "cube.h5")))  # noqa: E731
    bandrig.save_cube(cube, "cube.h5", progress=progress)
    assert "being written by another" in said[0]


@pytest.mark.parametrize("force", [False, True])
def test_a_name_that_another_program_took_meanwhile_costs_neither_file(force):
    with pytest.raises(InputError, match=r"The new file is out-2\.ome\.tif"), new_file("out.ome.tif", force) as staged:
        staged.write_text("ours")
        Path("out.ome.tif").write_text("theirs")
    assert (Path("out.ome.tif").read_text(), Path("out-2.ome.tif").read_text()) == ("theirs", "ours")


def test_a_capture_whose_name_was_taken_meanwhile_is_kept():
    bandrig.capture(tiny(), "cube.h5")
    _, listener = once_in_the_object(lambda: Path("cube.h5").write_text("theirs"))
    with pytest.raises(InputError, match="cube-2"):
        bandrig.capture(tiny(), "cube.h5", force=True, listener=listener)
    assert Path("cube.h5").read_text() == "theirs" and bandrig.read_capture("cube-2.h5").verdict == "pass"


def test_a_file_that_is_open_elsewhere_as_on_windows_costs_nothing(monkeypatch):
    def held_open(self, target):
        raise PermissionError(13, "Access is denied")

    Path("out.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", held_open)
    with pytest.raises(InputError, match="has it open"), new_file("out.csv", force=True) as staged:
        staged.write_text("new")
    assert (Path("out.csv").read_text(), Path("out-2.csv").read_text()) == ("old", "new")


def test_outputs_are_staged_with_their_folders_own_rights_and_an_unwritable_one_is_tried_once(monkeypatch):
    with new_file("out.csv") as staged:
        staged.write_text("new")
        Path("plain").mkdir()
        assert staged.parent.stat().st_mode == Path("plain").stat().st_mode

    def denied(*arguments, **keywords):
        tries.append(arguments)
        raise PermissionError(13, "Access is denied")

    tries = []
    monkeypatch.setattr(Path, "open", denied)
    with pytest.raises(InputError, match="cannot be written"):
        check_output("other.csv", force=False)
    assert len(tries) == 1


def test_a_correction_in_place_keeps_the_targets_placements():
    rig = small_rig({"shift_px": {"red": [1, 0.5]}}, setup={"registration": "target"})
    first, *_ = captured(rig, "cube.h5")
    record = stored("cube.h5", "references/record")
    bandrig.correct("cube.h5", "cube.h5", force=True, registration="scene")
    assert stored("cube.h5", "references/record") == record
    again = bandrig.correct("cube.h5", "cube.h5", force=True, registration="target")
    assert again.bands[2].placement == first.bands[2].placement
    with bandrig.open_cube("cube.h5") as cube:
        assert [line.split()[1] for line in cube.provenance.history] == ["acquire,", "correct,", "correct,"]


@pytest.mark.parametrize("output", ["rig.yaml", "tile.csv"])
@pytest.mark.parametrize("command", [["doctor", "--transcript"], ["references", "-o"]])
def test_no_output_replaces_the_rig_file_or_its_curves(tmp_path, command, output):
    Path("tile.csv").write_text("nm,tile\n300,0.9\n1200,0.9\n")
    rig = written(tiny(references={"white": "tile.csv"}), tmp_path)
    before = Path(output).read_bytes()
    assert "is an input" in run(command[0], rig, command[1], output, "--force", status=2).err
    assert Path(output).read_bytes() == before


def test_a_replaced_cubes_report_goes_with_it(tmp_path):
    rig = written(tiny(), tmp_path)
    run("acquire", rig, "-o", "cube.h5")
    run("acquire", rig, "-o", "cube.h5", "--force", "--no-report")
    assert not Path("cube.html").exists()
    Path("cube.html").write_text("mine")
    run("acquire", rig, "-o", "cube.h5", "--force", "--no-report")
    assert Path("cube.html").read_text() == "mine"


def test_a_later_sittings_details_are_added_even_if_the_earlier_contain_them():
    bandrig.capture(tiny(), "cube.h5", operator="Anna", notes="not cleaned", fields={"rights": "CC BY"})
    for _ in range(2):
        result = bandrig.capture(tiny(), "cube.h5", retake="red", operator="Ann", notes="cleaned")
    past = result.cube.provenance
    assert (past.operator, past.notes, past.fields) == ("Anna\nAnn", "not cleaned\ncleaned", {"rights": "CC BY"})
    assert past.verdict == past.made_with["references"].verdict == "pass" and past.simulated and past.version


def test_a_camera_that_describes_many_properties_is_recorded_whole(monkeypatch):
    said = {"identity": "talkative"} | {f"Property{number}": "Continuous" * 5 for number in range(2000)}
    monkeypatch.setattr(SimulatedCamera, "describe", lambda self: said)
    references = bandrig.capture_references(tiny(), "refs.h5").path
    assert bandrig.capture(tiny(), references=references).session.devices["camera"] == said


def test_a_capture_in_memory_names_no_file():
    result = bandrig.capture(tiny())
    assert result.path is None and result.cube.data.shape == (3, 16, 16)
