"""What the analysis window opens, saves and exports."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from view_support import DATA, LABELS, stripes
from view_user import CONTROL
from window_support import answering, drag, move

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import save_cube
from bandrig.window.view.work import SELECTION_COLOUR
from support import run


def test_unsaved_classes_are_asked_about(user, path, tmp_path):
    user.lasso(1)
    user.keep("red")
    assert "unsaved" in user.view.windowTitle()
    for attempt in (user.view.close, user.view.release, lambda: user.view.open(path)):
        with answering("Cancel"):
            assert not attempt()
    with answering("Save", "Cancel"):
        assert not user.view.close()
    with answering("Cancel"):
        user.view.toolbar.scaled.trigger()
    assert user.session.work.names == ["red"] and not user.view.toolbar.scaled.isChecked()
    with answering("Save", tmp_path / "red.yaml"):
        assert user.view.open(path)
    user.wait()
    assert user.rows() == []
    with answering(tmp_path / "red.yaml"):
        user.press("l", CONTROL)
    assert user.rows() == [["red", "1,200", "3"]]
    assert not user.session.history.unsaved


def test_exports(user, path, tmp_path):
    user.lasso(2)
    files = user.view.files
    for action, name in [(files.masks, "masks"), (files.pictures, "pictures"), (files.spectra, "spectra")]:
        with answering(tmp_path / name):
            action.trigger()
        user.wait()
    (mask,) = tmp_path.glob("masks/masks/*.png")
    np.testing.assert_array_equal(np.asarray(Image.open(mask)) > 0, LABELS == 2)
    sizes = {each.stem: Image.open(each).size for each in tmp_path.glob("pictures/*.png")}
    assert set(sizes) == {"image", "image-as-shown", "loadings", "scores-T1-T2", "scores-T2-T3", "spectra"}
    assert sizes["image"] == (80, 60)
    assert (tmp_path / "spectra.csv").read_text().startswith("wavelength_nm,class 1,")


def test_unreadable_files_give_a_message_and_leave_the_window_usable(user, path, tmp_path):
    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:5000])
    (tmp_path / "bad.yaml").write_text("classes: [{name: a}]")
    other = replace(stripes(), quantity="counts")
    save_cube(other, tmp_path / "counts.h5")
    run("segment", tmp_path / "counts.h5", "--classes", 2, "-o", tmp_path / "other")
    for attempt, cause in [
        (lambda: user.view.open(tmp_path / "cut.h5"), "cut short"),
        (lambda: user.view.files.load_recipe(tmp_path / "bad.yaml"), "bad.yaml"),
        (lambda: user.view.files.load_recipe(tmp_path / "other" / "recipe.yaml"), "the quantity 'counts'"),
        (lambda: user.session.calibrate(path), "a calibration file is needed"),
    ]:
        attempt()
        user.wait()
        assert cause in user.view.banner.text
    user.lasso(1)
    assert user.painted(SELECTION_COLOUR) == {1}


@pytest.mark.parametrize(
    ("cube", "said"),
    [
        (Cube(DATA[:1]), ""),
        (Cube(DATA[:2] > 0.4), ""),
        (Cube(np.where(LABELS == 0, np.nan, DATA), [700, 400, 500, 500, 900, 600]), ""),
        (Cube(np.zeros((3, 1, 1), np.uint8)), "Too few pixels"),
        (Cube(np.full((3, 9, 9), np.nan)), "Too few pixels"),
        (replace(stripes(), verdict="fail"), "failed its capture checks"),
        (replace(stripes(), status="incomplete"), "--resume"),
    ],
)
def test_odd_cubes_are_shown_with_what_is_wrong(user, path, cube, said):
    user.open(cube, "odd.h5")
    for key in "12345678":
        user.press(key)
    rows, columns = cube.shape[1:]
    drag(user.image, [(0.1, 0.1), (columns * 0.9, 0.1), (columns * 0.9, rows * 0.9)])
    move(user.image, 0.5, 0.5)
    user.wait()
    assert user.view.image.picture.image.shape[:2] == (rows, columns)
    assert said in user.view.banner.text and bool(said) == bool(user.view.banner.text)


def test_the_librarys_warnings_are_shown_together(user):
    data = DATA.copy()
    data[1] = 0.5
    user.open(Cube(data, verdict="fail"))
    assert [user.view.banner.text.count(text) for text in ("failed its capture", "Constant over")] == [1, 1]
