"""Drawing classes and regions in the analysis window."""

import numpy as np
from PIL import Image
from view_support import DATA, NOISE, SPECTRA, around, stripes
from view_user import CONTROL, SHIFT
from window_support import PLAIN, Qt, QTest, answering, colour_at, drag, move

from bandrig import load_rig, open_rig
from bandrig.analysis.browsing import excerpt
from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import open_cube
from bandrig.window.colours import rgba
from bandrig.window.view.work import SELECTION_COLOUR
from support import run


def test_a_lassos_saved_recipe_gives_the_same_pixels_from_the_command_line(user, tmp_path):
    with open_rig(load_rig("stereoscope", camera={"width": 192, "height": 192})) as rig:
        cube = user.open(Cube(rig.truth() + np.random.default_rng(0).normal(0, 0.003, (6, 192, 192))))
    turn = np.linspace(0, 2 * np.pi, 25)
    for plot, held in zip(user.view.scores.views, (PLAIN, CONTROL), strict=True):
        # A star, whose edges cut through the clusters.
        reach = np.ptp(plot.box.viewRange(), axis=1) * (0.33 + 0.12 * np.cos(6 * turn))[:, None]
        drag(
            plot.box,
            np.mean(plot.box.viewRange(), axis=1) + reach * np.column_stack([np.cos(turn), np.sin(turn)]),
            held,
        )
        user.wait()
    user.keep("bright red")
    with answering(tmp_path / "recipe"):
        user.press("s", CONTROL)
    shown = user.session.findings.classes["bright red"].mask
    replayed = run("segment", cube, "--recipe", tmp_path / "recipe.yaml", "-o", tmp_path / "out", "--json").json
    assert 200 < shown.sum() == replayed["classes"]["bright red"] < 0.8 * shown.size
    np.testing.assert_array_equal(np.asarray(Image.open(replayed["masks"]["bright red"])) > 0, shown)
    assert not user.session.history.unsaved


def test_a_lasso_lights_its_pixels_while_it_is_drawn(user, path):
    during = []
    user.lasso(1, before_release=lambda: during.append(user.painted(SELECTION_COLOUR)))
    user.lasso(3, plot=1, held=SHIFT, before_release=lambda: during.append(user.painted(SELECTION_COLOUR)))
    assert during == [{1}, {1, 3}]
    assert user.rows() == [["Selection", "2,400", "6"]]
    user.lasso(1, held=SHIFT | CONTROL)
    assert user.painted(SELECTION_COLOUR) == {3}
    user.press("z", CONTROL)
    assert user.painted(SELECTION_COLOUR) == {1, 3}
    user.press("i")
    user.lasso(1)
    assert user.painted(SELECTION_COLOUR) == {1}
    user.press(Qt.Key.Key_Escape)
    assert (user.painted(SELECTION_COLOUR), user.rows()) == (set(), [])


def test_a_region_lights_its_place_in_every_plot(user, path):
    def white_near(box, x, y):
        return any(min(colour_at(box, x + shift, y)) > 140 for shift in np.linspace(-NOISE, NOISE, 5))

    def lit():
        model = user.session.work.model
        places = [
            [(plot.box, *np.mean(around(model, plot.axes, n), axis=0)) for n in range(4)]
            for plot in user.view.scores.views
        ]
        return [[bool(white_near(*place)) for place in each] for each in places]

    during = []
    user.press("b")
    drag(user.image, [(41, 1), (50, 30), (59, 59)], before_release=lambda: during.extend(lit()))
    user.wait()
    assert during == lit() == [[False, False, True, False]] * 2
    np.testing.assert_allclose(user.view.spectra.traces[0].line.yData, SPECTRA[2], atol=0.002)


def test_classes_are_named_combined_hidden_and_deleted(user, path):
    for name, (first, second) in {"a b": (0, 1), "<i>rose</i>": (1, 2)}.items():
        user.lasso(first)
        user.lasso(second, held=SHIFT)
        user.keep(name)
    user.click_row(1)
    user.click_row(0, CONTROL)
    user.view.classes.combine["difference"].trigger()
    user.wait()
    assert [row[:2] for row in user.rows()] == [
        ["a b", "2,400"],
        ["<i>rose</i>", "2,400"],
        ["<i>rose</i> − a b", "1,200"],
    ]
    colours = [each.colour for each in user.session.work.classes]
    assert [user.painted(colour) for colour in colours] == [{0}, {1}, {2}]
    user.click_row(1, x=10)
    assert user.painted(colours[0]) == {0, 1}
    user.click_row(0)
    user.press(Qt.Key.Key_Delete)
    assert [row[1] for row in user.rows()] == ["2,400", "1,200"]
    user.lasso(3)
    user.keep("<i>rose</i>")
    assert "Two classes are called" in user.view.banner.text
    assert user.rows()[2][0] == "class 3"


def test_keys_choose_pictures_and_lists_choose_axes(user, path):
    labels = []
    for key in "12345678":
        user.press(key)
        labels.append(user.view.image.picture.legend.label)
    assert len(set(labels)) == 8
    user.press("4")
    user.press("]")
    assert user.view.image.picture.legend.label == "Score T2"
    scores = user.view.scores
    user.view.resize(1350, 690)
    scores.add_plot.trigger()
    QTest.keyClick(scores.views[0].across, Qt.Key.Key_Down)
    user.wait()
    assert [plot.axes for plot in scores.views] == [(2, 1), (2, 3), (1, 3)]
    user.lasso(2, plot=2)
    user.lasso(0, held=SHIFT)
    assert user.painted(SELECTION_COLOUR) == {0, 2}
    scores.views[1].remove.trigger()
    user.wait()
    assert list(user.session.findings.clouds) == [(2, 1), (1, 3)]
    assert not user.view.banner.text


def test_new_components_can_be_undone_with_their_classes(user, path):
    with answering("OK"):
        user.view.toolbar.automatic.trigger()
    user.wait()
    assert [row[1] for row in user.rows()] == ["1,200"] * 4
    with answering("Discard"):
        user.view.toolbar.scaled.trigger()
    user.wait()
    assert user.rows() == [] and user.session.how.scale
    user.press("z", CONTROL)
    assert len(user.rows()) == 4 and not user.view.toolbar.scaled.isChecked()


def test_a_thinned_cube_shows_every_pixel_when_zoomed_and_is_released(user, monkeypatch):
    monkeypatch.setattr(excerpt, "MAX_VALUES", 6 * 400)
    path = user.open(stripes())
    user.lasso(1)
    assert user.rows() == [["Selection", "≈ 1,200", "≈ 3"]]
    user.image.setRange(xRange=(14, 26), yRange=(20, 32))
    user.wait()
    move(user.image, 21.5, 23.5)
    np.testing.assert_allclose(user.view.spectra.cursor_trace.line.yData, DATA[:, 23, 21])
    user.view.image.opacity.setValue(100)
    assert [colour_at(user.image, x, 26) == rgba(SELECTION_COLOUR)[:3] for x in (19.5, 20.5)] == [False, True]
    held = user.session.document.cube
    assert user.view.release()
    assert not held.data.id.valid
    open_cube(path).close()
