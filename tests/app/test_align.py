import json

import numpy as np
import pytest
from PIL import Image
from registration_support import disc_centroids, llanos_discs, manuscript, photograph, target
from scipy import ndimage

import bandrig
from bandrig.analysis.registration import Alignment, cubes, measure_alignment
from bandrig.cli.main import main

SIZE = 128
TRUTHS = Alignment(), Alignment((1.4, -2.2)), Alignment((-0.6, 0.3), 1.01)
INNER = np.s_[..., 6:-6, 6:-6]


def dots(turns=(0, 0, 0)):
    """A band whose dots are turned shows another picture."""
    return np.array(
        [photograph(np.rot90(target(SIZE), k), SIZE, each, 0.8) for k, each in zip(turns, TRUTHS, strict=True)]
    )


def saved(path, data, **description):
    bandrig.save_cube(bandrig.Cube(data, np.array([450, 550, 900]), **description), path)
    return str(path)


@pytest.mark.parametrize("through_disk", [False, True])
def test_an_imported_cube_is_aligned(tmp_path, capsys, monkeypatch, through_disk):
    monkeypatch.setattr(cubes, "IN_MEMORY_VALUES", 0 if through_disk else 10**9)
    counts = (dots() * 4000).astype(np.uint16)
    counts[1, 60, 60] = 4095
    source = saved(tmp_path / "in.h5", counts, full_scale=4095, quantity="counts", noise=np.ones(counts.shape))
    assert main(["align", source, "-o", str(tmp_path / "out.h5"), "--json"]) == 0
    bands = json.loads(capsys.readouterr().out)["bands"]
    assert bands[1]["alignment"]["shift_px"] == pytest.approx((1.4, -2.2), abs=0.02)
    with bandrig.open_cube(tmp_path / "out.h5") as cube:
        data, flags = cube.data[:], cube.flags[:]
        assert np.abs(data - data[0])[INNER][flags[INNER] == 0].mean() < 15
        assert flags[1, 59, 62] == bandrig.Flag.CLIPPED and flags[1, 50, 0] == bandrig.Flag.EDGE
        assert 0.7 < cube.noise[1, 50, 50] < 1 and cube.verdict is None
        assert "align on band 450 nm" in cube.provenance.history[-1]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in.h5", "out.h5"]


def test_a_band_that_cannot_be_placed_warns_unless_a_target_places_it(tmp_path, capsys):
    source, output = saved(tmp_path / "in.hdr", dots((0, 0, 1))), str(tmp_path / "out.h5")
    assert main(["align", source, "-o", output]) == 0
    assert "2 of 3 bands" in capsys.readouterr().out
    with bandrig.open_cube(output) as cube:
        assert cube.verdict == "warn" and "900 nm" in cube.provenance.findings[0]
        np.testing.assert_array_equal(cube.data[2], dots((0, 0, 1))[2])
    done = bandrig.align(source, target=dots())
    assert done.bands["900 nm"].basis == "target" and done.cube.verdict is None
    assert np.abs(done.cube.data[2] - np.rot90(dots()[0]))[INNER].mean() < 0.005


def test_the_reference_stays_put(tmp_path):
    done = bandrig.align(saved(tmp_path / "in.h5", dots()), reference=550)
    np.testing.assert_array_equal(done.cube.data[1], dots()[1])
    assert done.bands["450 nm"].alignment.shift_px == pytest.approx((-1.4, 2.2), abs=0.02)


def test_a_first_band_that_matches_nothing_is_not_the_reference():
    done = bandrig.align(dots((1, 0, 0)))
    assert done.reference == "band 2" and [each.aligned for each in done.bands.values()] == [False, True, True]


def test_a_band_is_placed_by_a_later_one():
    bands, other = dots((0, 1, 0)), dots((0, 1, 1))[2]
    bands[2, ::] = np.where((np.indices((SIZE, SIZE)) // 32).sum(axis=0) % 2, bands[2], other)
    placed = bandrig.align(bands, reference="1").bands["band 2"]
    assert placed.through == "band 3" and placed.alignment.shift_px == pytest.approx((1.4, -2.2), abs=0.05)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.s_[:1], {}, "one band"),
        (np.s_[:, :20], {}, "32 pixels"),
        (np.s_[:], {"reference": "red"}, "no band 'red'"),
        (np.s_[:], {"target": np.ones((3, 64, 64))}, "same frame"),
        (np.s_[:], {"target": np.ones((3, SIZE, SIZE))}, "cannot be aligned"),
    ],
)
def test_what_cannot_be_aligned_is_refused(data, options, message):
    with pytest.raises(bandrig.InputError, match=message):
        bandrig.align(bandrig.Cube(dots()[data]), **options)


def test_the_input_is_never_replaced(tmp_path):
    source = saved(tmp_path / "in.h5", dots())
    with pytest.raises(bandrig.InputError):
        bandrig.align(source, source, force=True)


def test_real_discs_end_within_a_fifth_of_a_pixel():
    bands = llanos_discs()
    before, after = (disc_centroids(each) for each in (bands, bandrig.align(bands).cube.data))
    assert np.linalg.norm(before[:, None] - before, axis=3).max() > 2
    assert np.linalg.norm(after[:, None] - after, axis=3).max() < 0.2


def test_a_manuscript_whose_ink_fades_is_aligned_within_its_bounds():
    bands, shifts = manuscript()[[1, 4, 7]], [(0, 0), (3.3, -1.6), (-4.5, 2.2)]
    done = bandrig.align(np.array([ndimage.shift(*each, mode="nearest") for each in zip(bands, shifts, strict=True)]))
    for placed, shift in zip(done.bands.values(), shifts, strict=True):
        assert placed.aligned and np.hypot(*np.subtract(placed.alignment.shift_px, shift)) <= placed.uncertainty_px


def test_the_printed_target_shows_a_shift_in_its_least_field(tmp_path):
    assert main(["target", "-o", str(tmp_path / "target.png")]) == 0
    with Image.open(tmp_path / "target.png") as sheet:
        assert sheet.info["dpi"] == pytest.approx((600, 600), abs=0.1)
        field = np.asarray(sheet.crop((2500, 4700, 2660, 4860)).resize((640, 640)), np.float32)
    found = measure_alignment(photograph(field, 128), photograph(field, 128, TRUTHS[1]))
    assert found.precise and found.alignment.shift_px == pytest.approx((1.4, -2.2), abs=0.02)
    assert main(["target", "-o", str(tmp_path / "target.jpg")]) == 2
