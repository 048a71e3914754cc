import csv
from datetime import datetime

import numpy as np
import pytest
import yaml
from live_support import write_rig

import bandrig
from bandrig import InputError
from bandrig.acquire.rig.setups import setups_of, store_setup, with_setup
from support import run

FADING = {
    "simulation": {"materials": {"green": {"fade_s": 2000}}},
    "drift": {"white_patch": {"x": 0, "y": 80, "width": 12, "height": 12}},
}


def test_a_fading_test_is_plotted_against_time_and_light(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rig(tmp_path, **FADING)
    made = run(
        "acquire",
        "rig.yaml",
        "-o",
        "t.h5",
        "--repeat",
        3,
        "--every",
        "1min",
        "--expose",
        "red",
        "--no-report",
        "--json",
    ).json
    started = [datetime.fromisoformat(each["started"]).timestamp() for each in made["captures"]]
    assert made["verdict"] == "pass" and np.diff(started) == pytest.approx([60, 60], abs=1)
    run("compare", "t-01.h5", "t-02.h5", "t-03.h5", "-o", "out")
    with (tmp_path / "out/series.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["Region"] == "change 1"]
    assert [float(row["Light, s"]) for row in rows] == pytest.approx([0, 60, 120], abs=4)
    # The green reflects 0.055 in the red, and loses 3% of its absorbance in each minute. Its veins do not fade.
    first, second = (float(row["red, %"]) for row in rows[1:])
    assert 5 < first < 9.5 and second == pytest.approx(2 * first, rel=0.06)
    assert "Change against light" in (tmp_path / "out/report.html").read_text()


def test_the_object_is_dark_between_captures_and_one_budget_holds_for_them_all(tmp_path):
    with bandrig.open_rig(write_rig(tmp_path, **FADING)) as rig:
        tasks = []
        results = bandrig.capture_series(rig, tmp_path / "a.h5", 2, 600, listener=lambda each: tasks.append(each.task))
        assert "Object, band red, capture 2 of 2" in tasks
        assert results[1].lit_s == pytest.approx(2 * results[0].lit_s, rel=0.2) == rig.object_lit_s
        assert [step.action for step in rig.operator.steps] == ["white", "object"]
    tight = write_rig(tmp_path, **FADING, light_budget_s=1.5 * results[0].lit_s)
    with pytest.raises(InputError, match=r"(?s)light_budget_s.*1 of 3 captures are complete"):
        bandrig.capture_series(tight, tmp_path / "b.h5", 3, 600)


def test_a_series_ends_at_a_capture_that_fails(tmp_path, caplog):
    overexposed = [{"name": "blue", "slot": 1, "centre_nm": 460, "exposure_ms": 900}]
    with bandrig.open_rig(write_rig(tmp_path, bands=overexposed)) as rig:
        [result] = bandrig.capture_series(rig, tmp_path / "a.h5", 3, references="none")
        assert (result.verdict, rig.object_lit_s) == ("fail", pytest.approx(result.lit_s))
    assert "the series ends there" in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--repeat 1", "from 2 to"),
        ("--every 5min", "Give --repeat"),
        ("--repeat 2 --every soon", "not a time"),
        ("--repeat 3 --every 5h", "max_age_h"),
        ("--repeat 2 --every 1h --expose red", "light_budget_s"),
        ("--repeat 2 --expose rde", "Did you mean 'red'"),
        ("--repeat 2 --resume", "cannot be resumed"),
        ("--setup near", "no set-up 'near'"),
    ],
)
def test_an_impossible_series_is_refused_before_any_file(tmp_path, options, words):
    rig = write_rig(tmp_path, light_budget_s=60)
    assert words in run("acquire", rig, "-o", tmp_path / "a.h5", *options.split(), status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["rig.yaml"]


@pytest.mark.parametrize("name", ["7 mm field", "zoom: 2"])
def test_a_pixel_size_is_written_into_the_rig_file_and_its_comments_stay(tmp_path, name):
    text = bandrig.load_rig("stereoscope").text
    (path := tmp_path / "rig.yaml").write_text(text, encoding="utf-8")
    stored = store_setup(store_setup(bandrig.load_rig(path), name, 9.0, tmp_path), "third", 3.0, tmp_path)
    assert with_setup(bandrig.load_rig(path), name).spec.setup.pixel_size_um == 9
    assert dict(setups_of(stored)) == {"7 mm field": 14, name: 9, "third": 3}
    assert [line.partition("#")[2] for line in stored.text.splitlines() if "#" in line] == [
        line.partition("#")[2] for line in text.splitlines() if "#" in line
    ]


def test_a_shipped_rig_is_copied_and_never_changed(tmp_path):
    shipped = bandrig.load_rig("conservation")
    stored = store_setup(shipped, "zoom 2", 6.5, tmp_path)
    assert (
        stored.source == str(tmp_path / "conservation.yaml") and bandrig.load_rig("conservation").text == shipped.text
    )
    assert yaml.safe_load(stored.text)["setups"]["zoom 2"] == {"pixel_size_um": 6.5}
    with pytest.raises(InputError, match="differs from that of 'zoom 1'"):
        shipped.changed(setup={"pixel_size_um": 3})
