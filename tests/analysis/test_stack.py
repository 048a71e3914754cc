import tracemalloc

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from relief_support import defocused, dome, focus_stack, painted, worst_rms

import bandrig
from bandrig import Cube, Flag, InputError
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.registration import Alignment, align
from bandrig.analysis.series.blocks import window
from bandrig.analysis.series.layers import Layers
from support import run, shared

SHAPE = (128, 160)


@pytest.fixture(scope="module")
def relief():
    scene, height = painted(SHAPE, 2), dome(SHAPE, 1, 5)
    return scene, height, focus_stack(scene, height, 8, offsets=[0, 1.3])


def stacked(planes, folder, **options):
    done = bandrig.stack(planes, folder / "sharp.h5", force=True, **{"step_um": 1} | options)
    with bandrig.open_cube(done.path) as cube:
        layers = (None if each is None else each[:] for each in (cube.data, cube.height_um, cube.flags, cube.noise))
        return done, *layers


def test_one_depth_map_and_unknown_offsets_give_the_planted_scene(relief, tmp_path):
    scene, height, planes = relief
    done, values, found, flags, _ = stacked(planes, tmp_path, step_um=-20)
    assert worst_rms(values, scene) < 0.007 < 0.03 < min(worst_rms(plane, scene) for plane in planes)
    assert np.abs(found + 20 * height).max() < 20
    assert done.focus_offsets == pytest.approx([0, -26], abs=2)
    assert flags is None and done.slide_px == 0


def test_a_slide_is_taken_out_and_the_rim_that_it_loses_is_flagged(tmp_path):
    scene = painted(SHAPE, 1)
    planes = focus_stack(scene, dome(SHAPE, 1, 6), 8, slide_px=(0.3, -1.2))
    done, values, _, flags, _ = stacked(planes, tmp_path)
    assert worst_rms(values, scene) < 0.01
    assert done.slide_px == pytest.approx(7 * np.hypot(0.3, 1.2), abs=0.3)
    assert flags.any() and set(np.unique(flags)) == {0, Flag.EDGE} and not flags[:, 8:-8, 8:-8].any()


def test_what_no_plane_had_sharp_is_flagged_and_named(relief, tmp_path):
    _, height, planes = relief
    done, _, _, flags, _ = stacked(planes[:4, :1], tmp_path)
    unsharp = flags[0] & Flag.UNSHARP > 0
    assert unsharp[height > 4.6].mean() > 0.9 and not unsharp[height < 3.2].any()
    with bandrig.open_cube(done.path) as cube:
        assert cube.verdict == "warn" and "after the last" in cube.provenance.findings[0]


def test_a_glint_and_a_bare_area_take_their_height_from_around_them(tmp_path):
    scene = painted(SHAPE, 1)
    scene[:, 20:60, 20:70] = 0.5
    planes = focus_stack(scene, np.full(SHAPE, 2.0), 8)
    lamp = np.zeros(SHAPE)
    lamp[86:94, 106:114] = 8
    planes[:, 0] += [defocused(lamp, 0.8 * (plane - 6)) for plane in range(8)]
    cubes = [Cube(plane, flags=(plane > 1.25) * np.uint8(Flag.GLARE)) for plane in planes]
    done, _, height, flags, _ = stacked(cubes, tmp_path)
    assert np.abs(height - 2).max() < 0.6 and 0.6 < done.measured_share < 0.95
    assert flags[0, 90, 110] == Flag.GLARE
    # The same glint, unflagged, pulls the surface to the lamp's image.
    assert stacked(planes, tmp_path)[2][90, 110] > 5


def test_values_stay_linear_with_their_noise_and_their_past(relief, tmp_path):
    planes = relief[2]
    past = [Provenance(object_id="A1", verdict="fail" if index == 3 else "pass") for index in range(8)]
    cubes = [
        Cube(1000 * plane, [500, 600], noise=np.full(plane.shape, 2, np.float32), provenance=each, source="gone/a.h5")
        for plane, each in zip(planes, past, strict=True)
    ]
    plain = stacked(planes, tmp_path)[1]
    done, values, _, _, noise = stacked(cubes, tmp_path)
    assert np.allclose(values, 1000 * plain, atol=0.5)
    assert noise.max() == pytest.approx(2) and 2**0.5 - 1e-3 <= noise.min() < 1.75
    with bandrig.open_cube(done.path) as cube:
        assert (cube.provenance.object_id, cube.verdict, list(cube.wavelength_nm)) == ("A1", "fail", [500, 600])


def test_memory_does_not_grow_with_the_planes(tmp_path, monkeypatch):
    # With several threads, a peak depends on what they happen to hold at once.
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    picture = np.random.default_rng(0).integers(0, 4000, (1, 256, 256)).astype(np.uint16)
    peaks = []
    for count in (4, 4, 20):
        tracemalloc.start()
        bandrig.stack([picture] * count, tmp_path / "a.h5", force=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + picture.size * 4


def test_files_a_folder_and_a_hyperstack_give_one_result(tmp_path):
    shape = (48, 64)
    planes = np.round(200 * focus_stack(painted(shape, 1), dome(shape, 7, 10), 12)[:, 0]).astype(np.uint8)
    (tmp_path / "planes").mkdir()
    for index, plane in enumerate(planes):
        Image.fromarray(plane).save(tmp_path / "planes" / f"z{index}.png")
    tifffile.imwrite(tmp_path / "z.tif", planes, imagej=True, metadata={"axes": "ZYX", "spacing": 25, "unit": "um"})
    both = np.stack([planes, planes], axis=1)
    tifffile.imwrite(tmp_path / "z.ome.tif", both, metadata={"axes": "ZCYX", "PhysicalSizeZ": 25})
    _, values, height, *_ = stacked(planes, tmp_path, step_um=25)
    as_the_shell_lists = [*sorted((tmp_path / "planes").iterdir()), "--step-um", 25]
    for given in (
        as_the_shell_lists,
        [tmp_path / "planes", "--step-um", 25],
        [tmp_path / "z.tif"],
        [tmp_path / "z.ome.tif"],
    ):
        assert run("stack", *given, "-o", tmp_path / "out.h5", "--force", "--json").json["planes"] == 12
        with h5py.File(tmp_path / "out.h5") as file:
            assert np.allclose(file["cube"][0], values[0], atol=0.1) and np.allclose(
                file["height_um"], height, atol=0.1
            )


@pytest.mark.parametrize(
    ("planes", "words"),
    [
        ([np.ones((32, 32))], "from 2 to 500 planes"),
        ([np.ones((32, 32)), np.ones((32, 40))], "one size"),
        ([np.ones((32, 32), np.uint8), np.ones((32, 32), np.uint16)], "one depth"),
        ([np.ones((8, 8))] * 2, "too small"),
        ([Cube(np.ones((1, 32, 32)), exposure_ms=[ms]) for ms in (10, 20)], "exposure_ms"),
    ],
)
def test_planes_that_do_not_belong_together_are_refused(planes, words, tmp_path):
    with pytest.raises(InputError, match=words):
        bandrig.stack(planes, tmp_path / "a.h5")
    assert not list(tmp_path.iterdir())


def test_blank_and_missing_pixels_give_a_result_that_says_so(tmp_path):
    planes = np.ones((3, 1, 33, 47), np.float32)
    planes[:, :, 5, 5] = np.nan
    done, values, *_ = stacked(planes, tmp_path)
    assert np.isnan(values).sum() == 1 and done.measured_share == 0
    with bandrig.open_cube(done.path) as cube:
        assert "heights are guesses" in cube.provenance.findings[0]


def test_heights_hold_to_the_very_rim(tmp_path):
    scene = painted((80, 96), 1, grain=0.01)
    scene[:, 44:], scene[:, 67:] = 0.8 + 0.05 * painted((36, 96), 1, seed=1), 0.02
    _, _, height, *_ = stacked(focus_stack(scene, 2.0, 9)[..., :64, :80], tmp_path)
    assert np.abs(height - 2).max() < 0.07


def test_a_window_is_a_part_of_the_whole_aligned_picture():
    rng = np.random.default_rng(3)
    image = rng.random((40, 50), np.float32)
    for _ in range(30):
        alignment = Alignment(tuple(rng.uniform(-9, 9, 2)), rng.uniform(0.95, 1.05))
        rows, columns = (slice(*sorted(rng.choice(size + 1, 2, replace=False))) for size in image.shape)
        part = window(lambda some: Layers(image[some]), image.shape, alignment, (rows, columns))
        whole, outside = align(image, alignment)
        assert np.allclose(part.values, whole[rows, columns], atol=2e-3)
        assert np.count_nonzero(part.flags) == outside[rows, columns].sum()


def test_a_real_machined_part_has_its_terraces(tmp_path):
    done, _, height, *_ = stacked(shared("stacks/machined_part"), tmp_path, step_um=100)
    wheel, plate, pinion = height[20:150, 20:380], height[20:300, 480:620], height[300:360, 100:300]
    assert max(np.std(each) for each in (wheel, plate, pinion)) < 40
    assert np.mean(wheel) > np.mean(plate) + 150 > np.mean(pinion) + 250 and 7 < done.slide_px < 10
