import numpy as np
import pytest
from relief_support import cut_tiles, grid, painted, worst_rms
from scipy import ndimage

import bandrig
from bandrig import Cube, Flag, InputError
from bandrig.analysis.mosaic.matching import Overlap
from bandrig.analysis.mosaic.placing import Seam, solve
from bandrig.analysis.mosaic.positions import read_positions
from bandrig.analysis.series.filters import box_max, box_mean
from support import run, shared

TILE = (96, 120)
GIVEN = grid(3, 3, (76, 96))
TURNED = GIVEN @ np.array([[1.01, 0.015], [-0.015, 1.01]]) + 20


@pytest.fixture(scope="module")
def mosaic():
    scene = painted((300, 360), 2)
    corners = TURNED + np.random.default_rng(1).uniform(-2, 2, GIVEN.shape) * (np.arange(9) > 0)[:, None]
    return scene, corners, cut_tiles(scene, corners, TILE)


def stitched(tiles, folder, **options):
    done = bandrig.stitch(tiles, folder / "whole.h5", force=True, **{"positions": GIVEN[:, ::-1]} | options)
    with bandrig.open_cube(done.path) as cube:
        layers = {key: getattr(cube, key) for key in ("data", "flags", "noise", "height_um")}
        return done, Cube(
            **{key: each[:] for key, each in layers.items() if each is not None}, provenance=cube.provenance
        )


def under(scene, done):
    top, left = (20 - done.corners_px[0]).astype(int)
    return scene[:, top : top + done.shape[1], left : left + done.shape[2]]


def place_error_px(done, corners):
    return np.abs(done.corners_px - done.corners_px[0] + corners[0] - corners).max()


@pytest.mark.parametrize("positions", [GIVEN[:, ::-1], None, GIVEN * [-0.004, 0.004]], ids=["px", "none", "mm turned"])
def test_tiles_are_placed_and_blended_as_planted(mosaic, positions, tmp_path):
    scene, corners, tiles = mosaic
    done, cube = stitched(tiles, tmp_path, positions=positions)
    assert place_error_px(done, corners) < 0.1 and not cube.provenance.findings and cube.provenance.mosaic
    assert worst_rms(cube.data, under(scene, done), rim=12) < 0.01
    assert np.array_equal(np.isnan(cube.data), cube.flags == Flag.EDGE)


def test_a_bare_tile_lies_where_the_stage_says_with_its_scale_and_angle(tmp_path):
    scene = painted((300, 360), 1)
    scene[:, 165:, 200:] = 0.6
    tiles = cut_tiles(scene, TURNED, TILE)
    done, cube = stitched(tiles, tmp_path)
    assert done.by_stage == ("tile 9",) and "tile 9" in cube.provenance.findings[0]
    assert place_error_px(done, TURNED) < 0.2
    with pytest.raises(InputError, match=r"tile 9 should lie.*--positions"):
        stitched(tiles, tmp_path, positions=None)


def test_stripes_that_repeat_are_not_matched(tmp_path):
    scene = (0.5 + 0.3 * np.sin(np.arange(300)[:, None] * 0.8) * np.sin(np.arange(360) * 0.8))[None]
    done, _ = stitched(cut_tiles(scene, GIVEN[:2] + 20, TILE), tmp_path, positions=GIVEN[:2, ::-1])
    assert done.matched == 0 and place_error_px(done, GIVEN[:2]) == 0


def test_a_false_overlap_is_left_out_and_keeps_its_misfit():
    pairs = [(a, b) for a in range(9) for b in range(a + 1, 9) if np.count_nonzero(GIVEN[a] - GIVEN[b]) == 1]
    pairs = [(a, b) for a, b in pairs if b - a in (1, 3)]
    for false in pairs:
        offsets = [TURNED[b] - TURNED[a] + 9 * ((a, b) == false) for a, b in pairs]
        seams = [Seam(*p, Overlap(o, 0.05, 9), np.ones((1, 2))) for p, o in zip(pairs, offsets, strict=True)]
        layout = solve(seams, GIVEN)
        assert np.ptp(layout.corners_px - TURNED, axis=0).max() < 0.01
        assert pairs[layout.misfit_px.argmax()] == false


def test_a_step_in_what_is_all_but_black_is_judged_against_the_faintest_level_that_matters():
    layout = solve([Seam(0, 1, None, np.array([[0.002, 0.0022]]))], GIVEN[:2])
    assert layout.level_steps().max() > 0.09 and layout.level_steps(0.05).max() == pytest.approx(0.004)


def test_a_step_in_level_is_named_and_a_flat_takes_out_uneven_light(mosaic, tmp_path):
    scene, _, tiles = mosaic
    _, cube = stitched([tile * (0.9 if index == 4 else 1) for index, tile in enumerate(tiles)], tmp_path)
    assert cube.verdict == "warn" and "tile 5" in cube.provenance.findings[0]
    flat = np.linspace(0.7, 1.3, TILE[1]) * np.ones(TILE)
    done, cube = stitched([tile * flat + 0.2 for tile in tiles], tmp_path, flat=2 * flat + 0.2, dark=0 * flat + 0.2)
    assert not cube.provenance.findings and worst_rms(cube.data, under(scene, done), rim=12) < 0.01


def seen_through(scene, corner, corner_px=0.0, turn=0.0, shape=(160, 200)):
    """A tile through a lens that moves its corners outwards by about so much, turned by so many radians."""
    centre = (np.array(shape)[:, None, None] - 1) / 2
    at = np.indices(shape) - centre
    at = at * (1 - corner_px * np.square(at).sum(axis=0) / np.linalg.norm(centre) ** 3) + turn * np.array(
        [-at[1], at[0]]
    )
    return ndimage.map_coordinates(scene[0], at + centre + corner[:, None, None], order=3)[None]


@pytest.mark.parametrize("corner_px", [-5, 3])
def test_a_lenss_distortion_is_found_from_the_overlaps_and_taken_out(corner_px, tmp_path):
    scene, given = painted((340, 400), 1, seed=2), grid(2, 2, (120, 155))
    done, cube = stitched([seen_through(scene, at + 20, corner_px) for at in given], tmp_path, positions=given[:, ::-1])
    assert done.distortion_px == pytest.approx(abs(corner_px), rel=0.15) and not cube.provenance.findings
    assert place_error_px(done, given) < 0.2 and worst_rms(cube.data, under(scene, done), rim=12) < 0.015


def test_a_tile_that_has_turned_is_named_and_not_taken_for_a_lens(tmp_path):
    scene, given = painted((340, 560), 1, seed=2), grid(2, 3, (120, 155))
    tiles = [seen_through(scene, at + 20, turn=0.035 * (index == 5)) for index, at in enumerate(given)]
    done, cube = stitched(tiles, tmp_path, positions=given[:, ::-1])
    assert done.distortion_px == 0 and any("tile 6 lie" in line for line in cube.provenance.findings)


def test_a_flagged_value_gives_way_and_noise_and_heights_are_carried(mosaic, tmp_path):
    scene, _, tiles = mosaic
    flags = np.zeros((9, 2, *TILE), np.uint8)
    flags[0, :, 30:40, 50:112] = Flag.CLIPPED
    noise, height = np.full((2, *TILE), 0.01, np.float32), np.full(TILE, 7.0)
    cubes = [Cube(np.where(f, 9, t), flags=f, noise=noise, height_um=height) for t, f in zip(tiles, flags, strict=True)]
    done, cube = stitched(cubes, tmp_path)
    top, left = done.corners_px[0].astype(int)
    alone, shared_part = (np.s_[:, top + 30 : top + 40, left + a : left + b] for a, b in ((50, 90), (104, 112)))
    assert (cube.flags[alone] == Flag.CLIPPED).all() and not cube.flags[shared_part].any()
    assert np.abs(cube.data - under(scene, done))[shared_part].max() < 0.02
    assert np.nanmax(cube.noise) == pytest.approx(0.01, rel=1e-3) and np.nanmin(cube.noise) < 0.006
    assert np.nanmax(np.abs(cube.height_um - 7)) < 1e-4


@pytest.mark.parametrize(
    "text",
    [
        "# Define\ndim = 2\nb.tif; ; (30.5, 40)\nA.TIF; ; (10, 20.0)\n",
        "name,x,y\na.tif,10,20\nb.tif,30.5,40\nc.tif,1,1\n",
        "Stage log\n\nY (px);X (px);File\n40;30,5;C:\\scans\\b.tif\n20;10;C:\\scans\\a.tif\n",
        "tile\tx_mm\ty_mm\na\t0.02\t0.04\nb\t0.061\t0.08\n",
        "10 20\n30.5 40\n",
    ],
)
def test_positions_as_they_are_saved(text, tmp_path):
    (tmp_path / "p.txt").write_text(text)
    assert np.allclose(read_positions(tmp_path / "p.txt", ["d/a.tif", "d/b.tif"], 2.0), [[20, 10], [40, 30.5]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,x,y\na.tif,1,2\n", "no position for b.tif"),
        ("name,x,y\na.tif,1,2\nb.tif,3,4\nb.tif,5,6\n", "2 positions for b.tif"),
        ("name,x,y\na.tif,1,2\nb.tif,3,far\n", "not two numbers"),
        ("name,row,col\na.tif,1,2\nb.tif,3,4\n", "which columns"),
        ("", "which columns"),
    ],
)
def test_positions_that_are_unclear_are_refused(text, words, tmp_path):
    (tmp_path / "p.txt").write_text(text)
    with pytest.raises(InputError, match=words):
        read_positions(tmp_path / "p.txt", ["a.tif", "b.tif"], None)


@pytest.mark.parametrize("placed", [True, False])
def test_real_tiles_lie_where_fiji_registered_them(placed, tmp_path):
    folder = shared("tiles/brain")
    options = ["--positions", folder / "TileConfiguration.txt"] if placed else []
    done = run("stitch", folder, *options, "-o", tmp_path / "brain.h5", "--json").json
    fijis = read_positions(folder / "TileConfiguration.registered.txt", done["tiles"], None)
    # Fiji leaves the lens's pincushion in, which makes each of its steps of 461 px longer by one.
    assert 1.2 < done["distortion_px"] < 2 and done["misfit_px"] < 0.15
    apart = done["corners_px"] - fijis * 460 / 461
    assert np.linalg.norm(apart - apart.mean(axis=0), axis=1).max() < 0.4


@pytest.mark.parametrize("side", [1, 3, 7, 13, 15])
def test_our_filters_are_scipys(side):
    image = np.random.default_rng(side).random((9, 40), np.float32)
    assert np.array_equal(box_max(image, side), ndimage.maximum_filter(image, side, mode="nearest"))
    assert np.allclose(box_mean(image, side), ndimage.uniform_filter(image, side, mode="nearest"), atol=1e-6)
