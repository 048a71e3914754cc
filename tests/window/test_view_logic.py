"""The analysis window's logic, without Qt."""

import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from view_support import CLIPPED_AT, DATA, LABELS, SPECTRA, around, stripes

from bandrig import read_spectra
from bandrig.analysis.browsing.excerpt import read_excerpt
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import save_cube
from bandrig.analysis.multivariate import Recipe, load_recipe, pca, segment
from bandrig.report.scale_bar import scale_bar
from bandrig.window.colours import rgba
from bandrig.window.view import pictures
from bandrig.window.view.document import ComponentOptions, Document
from bandrig.window.view.exports import export_spectra, rescue
from bandrig.window.view.findings import Finder
from bandrig.window.view.history import History
from bandrig.window.view.work import SIGNS, Work, combined_masks, polygon_shape

MODEL = pca(stripes())


def document(cube=None, **thinning):
    cube = cube or stripes()
    return Document(None, cube, read_excerpt(cube, **thinning))


def lasso(*materials):
    """A shape that holds just these stripes."""
    shapes = [polygon_shape((1, 2), around(MODEL, (1, 2), each)) for each in materials]
    return type(shapes[0])(union=shapes)


def named(**classes):
    work = Work(MODEL)
    for name, materials in classes.items():
        work = work.drawn(lasso(*materials)).kept()
        work = work.renamed(work.current, name)
    return work


def stripes_in(work):
    """The stripes that each class holds, as `bandrig segment` finds them."""
    found = segment(stripes(), work.recipe)
    assert all(pixels % 1200 == 0 for pixels in found.counts.values())
    return {name: set(LABELS[found.mask(name)].tolist()) for name in work.names}


def test_the_logic_imports_no_qt():
    modules = ", ".join(f"bandrig.window.view.{each}" for each in ("history", "findings", "pictures", "exports"))
    subprocess.run([sys.executable, "-c", f"import sys; sys.modules['PySide6'] = None; import {modules}"], check=True)


@given(st.lists(st.tuples(st.sets(st.integers(0, 3), min_size=1), st.sampled_from([None, *SIGNS])), min_size=1))
def test_strokes_combine_as_sets_do_while_drawn_and_once_applied(strokes):
    work, expected, lit = Work(MODEL), None, None
    for materials, operation in strokes:
        work = work.drawn(lasso(*materials), operation)
        lit = combined_masks(lit, np.isin(LABELS, list(materials)), operation)
        expected = getattr(expected, operation)(materials) if operation and expected is not None else materials
    assert stripes_in(work.kept()) == {"class 1": expected}
    assert set(LABELS[lit].tolist()) == expected


def test_combined_classes_follow_their_parts_and_outlive_them():
    work = named(a=(0, 1), b=(1, 2))
    for operation in SIGNS:
        work = work.combined(["b", "a"], operation)
    assert stripes_in(work) == {"a": {0, 1}, "b": {1, 2}, "b ∩ a": {1}, "b ∪ a": {0, 1, 2}, "b − a": {2}}
    work = replace(work.renamed("b", "blue"), current="blue").drawn(lasso(3), "union")
    assert stripes_in(work.without("a", "blue")) == {"b ∩ a": {1}, "b ∪ a": {0, 1, 2, 3}, "b − a": {2, 3}}
    assert len({each.colour for each in work.classes}) == 5


@pytest.mark.parametrize(("name", "cause"), [("b", "Two classes"), (" ", "needs a name"), ("x" * 101, "needs a name")])
def test_a_name_that_would_not_save_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        named(a=(0,), b=(1,)).renamed("a", name)


def test_history_knows_what_is_unsaved():
    history = History(Work(MODEL))
    history.do(history.work.drawn(lasso(0)))
    assert not history.unsaved
    history.do(history.work.kept())
    assert history.unsaved
    history.mark_saved()
    history.do(history.work.coloured("class 1", "#123456"))
    assert history.unsaved
    history.undo()
    assert not history.unsaved and history.can_redo
    history.undo()
    history.redo()
    assert history.work.names == ["class 1"]
    history.do(history.work.drawn(lasso(1)))
    assert not history.can_redo


edits = st.tuples(
    st.sampled_from(["draw", "change", "combine", "delete", "rename"]), st.integers(0, 11), st.sampled_from(list(SIGNS))
)


@given(st.booleans(), st.lists(edits, max_size=8))
def test_what_is_shown_is_what_the_recipe_gives_after_any_edits(automatic, steps):
    work = Work.of(segment(stripes(), Recipe(MODEL), classes=4).recipe) if automatic else named(a=(0, 1), b=(1, 2))
    finder = Finder(document())
    for count, (edit, number, operation) in enumerate(steps):
        finder.find(work, None, [])
        name = work.names[number % len(work.names)]
        if edit == "draw":
            work = work.drawn(lasso(number % 4)).kept()
        elif edit == "change":
            work = replace(work, current=name).drawn(lasso(number % 4), operation)
        elif edit == "combine":
            work = work.combined([name, work.names[-1]], operation)
        elif edit == "rename":
            work = work.renamed(name, f"name {count}")
        elif len(work.names) > 1:
            work = work.without(name)
    shown, replayed = finder.find(work, None, []), segment(stripes(), work.recipe)
    for name in work.names:
        np.testing.assert_array_equal(shown.classes[name].mask, replayed.mask(name))


def test_a_thinned_cube_gives_counts_and_areas_for_the_whole():
    found = Finder(document(max_pixels=1200)).find(named(a=(1,)), None, [(1, 2)]).classes["a"]
    assert (found.mask.shape, found.pixels, found.area_mm2) == ((30, 40), 1200, pytest.approx(3.0))


def test_corners_keep_their_place_at_any_scale():
    for scale in (1e-9, 1.0, 1e7):
        corners = scale * (np.random.default_rng(0).random((5, 2)) + 100)
        np.testing.assert_allclose(polygon_shape((1, 2), corners).polygon, corners, rtol=0, atol=1e-5 * scale)


def test_pictures_show_what_their_keys_say():
    sources = pictures.Sources(document(), MODEL)
    for kind, values in {
        pictures.BAND: DATA[1],
        pictures.SCORE: MODEL.scores(stripes(), [2])[0],
        pictures.RESIDUAL: MODEL.distances(stripes(), 2)[0],
        pictures.HOTELLING: MODEL.distances(stripes(), 2)[1],
    }.items():
        picture = pictures.render(sources, kind, [1])
        ((low, high),) = picture.legend.limits
        np.testing.assert_allclose(picture.image, np.clip((values - low) / (high - low), 0, 1) * 255, atol=0.51)
    for kind in (pictures.TRUE_COLOUR, pictures.FALSE_COLOUR):
        image = pictures.render(sources, kind, sources.options(kind)[1]).image
        assert image[0, [30, 50, 70]].argmax(axis=1).tolist() == [0, 1, 2]
    flags = pictures.render(sources, pictures.FLAGS, [])
    ((text, colour),) = flags.legend.swatches
    assert text == "clipped 0.021%"
    assert np.argwhere((flags.image == rgba(colour)[:3]).all(axis=2)).tolist() == [list(CLIPPED_AT)]


def test_a_fit_is_recognised_from_its_model():
    assert ComponentOptions.of(MODEL) == ComponentOptions()
    assert ComponentOptions.of(document().fit(ComponentOptions(True, "1,3"))) == ComponentOptions(
        True, ("460 nm", "540 nm")
    )


def test_a_small_cube_leaves_its_file_free_to_be_written(tmp_path):
    import h5py

    save_cube(stripes(), tmp_path / "cube.h5")
    opened = Document.open(tmp_path / "cube.h5")
    h5py.File(tmp_path / "cube.h5", "w").close()
    np.testing.assert_array_equal(opened.cube.data, DATA)


def test_exported_spectra_hold_the_planted_ones_and_no_formula(tmp_path):
    opened = document()
    export_spectra(opened, Finder(opened).find(named(**{"=red": (1,)}), LABELS == 2, []), tmp_path / "spectra.csv")
    header, *rows = csv.reader((tmp_path / "spectra.csv").read_text().splitlines())
    assert header == ["wavelength_nm", "'=red", "'=red std", "image region", "image region std"]
    np.testing.assert_allclose(np.array(rows, float)[:, [1, 3]].T, SPECTRA[1:3], atol=0.002)
    assert "view, bandrig" in read_spectra(tmp_path / "spectra.csv").provenance.history[-1]


def test_a_rescue_never_replaces_an_earlier_one(tmp_path):
    paths = [rescue(named(**{name: (0,)}).recipe, tmp_path / "cube.h5") for name in "ab"]
    assert [load_recipe(path).classes[0].name for path in paths] == ["a", "b"]


def test_scale_bars_are_round():
    assert [scale_bar(140, size) for size in (14.0, 0.1, None)] == [
        (1000 / 14, "1 mm"),
        (100, "10 µm"),
        (100, "100 px"),
    ]
