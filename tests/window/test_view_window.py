"""The analysis window, driven by mouse and key events."""

from dataclasses import replace

import numpy as np
import pytest
from multivariate_support import WAVELENGTH_NM
from PIL import Image
from view_support import CLIPPED_AT, DATA, LABELS, NOISE, SPECTRA, around, calibration, stripes
from window_support import LEFT, PATIENCE_MS, PLAIN, QApplication, Qt, QTest, answering, click, colour_at, drag, move

from bandrig import Spectra, save_spectra
from bandrig.analysis.browsing import excerpt
from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import open_cube, save_cube
from bandrig.analysis.multivariate import predict, regress
from bandrig.analysis.provenance import Provenance
from bandrig.window.colours import rgba
from bandrig.window.view import pictures
from bandrig.window.view.widget import CubeView
from bandrig.window.view.work import SELECTION_COLOUR
from support import run

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class User:
    """Does what a user would, and waits for the window to catch up."""

    def __init__(self, qt, view, folder):
        self.qt, self.view, self.session, self.folder = qt, view, view.session, folder
        self.image = view.image.pane.box

    def wait(self):
        self.qt.waitUntil(lambda: not self.view.busy, timeout=PATIENCE_MS)
        QApplication.processEvents()

    def open(self, cube, name="cube.h5", **opening):
        save_cube(cube, self.folder / name)
        self.view.open(self.folder / name, **opening)
        self.wait()
        return self.folder / name

    def press(self, key, modifiers=PLAIN):
        self.view.activateWindow()
        self.qt.waitUntil(self.view.isActiveWindow)
        QTest.keyClick(QApplication.focusWidget() or self.view, key, modifiers)
        self.wait()

    def lasso(self, *materials, plot=0, held=PLAIN, before_release=None):
        plot = self.view.scores.views[plot]
        drag(plot.box, around(self.session.work.model, plot.axes, *materials), held, before_release=before_release)
        self.wait()

    def keep(self, name):
        self.press("k")
        QTest.keyClicks(QApplication.focusWidget(), name)
        self.press(Qt.Key.Key_Return)

    def click_row(self, place, held=PLAIN, x=60):
        table = self.view.classes.table
        point = table.visualItemRect(table.topLevelItem(place)).center()
        point.setX(x)
        QTest.mouseClick(table.viewport(), LEFT, held, point)
        self.wait()

    def rows(self):
        table = self.view.classes.table
        return [[table.topLevelItem(n).text(m) for m in range(3)] for n in range(table.topLevelItemCount())]

    def painted(self, colour):
        """The stripes that show in this colour."""
        self.view.image.opacity.setValue(100)
        return {n for n in range(4) if colour_at(self.image, 20 * n + 10, 30) == rgba(colour)[:3]}


@pytest.fixture
def user(qt, tmp_path):
    view = CubeView()
    view.resize(1350, 690)
    view.show()
    yield User(qt, view, tmp_path)
    view.session.history.mark_saved()
    view.session.history.mark_spots_saved()
    assert view.close()
    view.deleteLater()


@pytest.fixture
def path(user):
    return user.open(stripes())


def test_a_lassos_saved_recipe_gives_the_same_pixels_from_the_command_line(user, tmp_path):
    cube = tmp_path / "china.h5"
    run("acquire", "stereoscope", "-o", cube)
    user.view.open(cube)
    user.wait()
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
    assert 1000 < shown.sum() == replayed["classes"]["bright red"] < shown.size / 2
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


def test_the_cursor_shows_its_spectrum_flags_and_place(user, path):
    row, column = CLIPPED_AT
    move(user.image, column + 0.5, row + 0.5)
    spectra, plot = user.view.spectra, user.view.scores.views[1]
    np.testing.assert_allclose(spectra.cursor_trace.line.yData, DATA[:, row, column])
    assert spectra.cursor_trace.span[1] == pytest.approx(DATA[:, row, column].max() + NOISE)
    assert spectra.caption.text() == "x 7, y 5 · ⚠ clipped"
    scores = user.session.work.model.scores(path, plot.axes)[:, row, column]
    np.testing.assert_allclose(np.ravel(plot.marker.getData()), scores, rtol=1e-5)


def test_a_calibration_reconstructs_the_spectra(user, tmp_path):
    calibration().save(tmp_path / "cal.h5")
    user.open(stripes(), calibration=tmp_path / "cal.h5")
    user.lasso(1)
    move(user.image, 30.5, 10.5)
    spectra, expected = user.view.spectra, calibration().apply(DATA[:, 10, 30]).reflectance
    np.testing.assert_allclose(spectra.cursor_trace.line.yData, expected, atol=1e-5)
    np.testing.assert_allclose(spectra.traces[0].line.yData, calibration().apply(SPECTRA[1]).reflectance, atol=0.01)
    assert user.view.image.picture.legend.label.endswith("calibrated")
    user.view.files.uncalibrate.trigger()
    user.wait()
    assert len(spectra.traces[0].line.yData) == len(spectra.cursor_trace.line.yData) == 6


def test_the_slider_and_the_map_show_their_models_predictions(user, path, tmp_path):
    def assert_shows(model):
        user.wait()
        expected = np.clip((predict(path, model).image + 0.1) / 1.2, 0, 1) * 255
        np.testing.assert_allclose(user.view.image.picture.image, expected, atol=0.6)

    user.lasso(1)
    user.keep("red")
    drag(user.image, [(1, 1), (79, 1), (79, 30), (1, 30)])
    user.wait()
    user.press("r")
    panel, own = user.view.regression, regress(path, (LABELS == 1).astype(np.uint8), mask=user.session.region)
    assert panel.isVisible() and "of the region" in panel.caption.text()
    assert_shows(own.model("pls"))
    QTest.keyClick(panel.slider, Qt.Key.Key_Home)
    assert_shows(own.model("pls", 1))
    QTest.keyClick(panel.method, Qt.Key.Key_End)
    QTest.keyClick(panel.slider, Qt.Key.Key_Home)
    assert_shows(own.model("ridge", own.ridge_path.parameters.max()))
    click(panel.box, *own.map.points[own.map.labels.index("PCR 2")])
    assert_shows(own.model("pcr", 2))
    places = []
    panel.box.clicked.connect(lambda *place: places.append(place))
    click(panel.box, *np.array(own.map.limits) @ (0.95, 0.05))
    assert_shows(own.model_at(places[0]))
    with answering(tmp_path / "model.yaml"):
        user.view.files.model.trigger()
    assert_shows(tmp_path / "model.yaml")
    user.press("0")
    assert user.view.image.kind.currentText() == pictures.PREDICTION_ERROR
    user.session.edit(lambda work: work.without("red"))
    user.wait()
    assert "changed since" in panel.caption.text()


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


def test_the_window_fits_a_small_screen_with_all_that_it_can_show(user):
    user.open(replace(stripes(), names=[f"a band with a very long name {n}" for n in range(6)], simulated=("camera",)))
    user.lasso(1)
    user.keep("long " * 19)
    for _ in range(2):
        user.view.scores.add_plot.trigger()
    user.press("r")
    user.press("2")
    user.view.banner.error("A long message. " * 20)
    least = user.view.minimumSizeHint()
    assert least.width() <= 1350 and least.height() <= 660 and user.view.toolbar.sizeHint().width() <= 1350


def spot(user, name, left, top=10):
    drag(user.image, [(left, top), (left + 8, top), (left + 8, top + 10), (left, top + 10)])
    user.wait()
    user.keep(name)
    user.wait()


def cells(view):
    return [[view.topLevelItem(n).text(m) for m in range(view.columnCount())] for n in range(view.topLevelItemCount())]


def test_spots_teach_a_classifier_that_the_command_line_repeats(user, path, tmp_path):
    user.press("k")
    assert "Nothing is selected" in user.view.banner.text
    for name, left, top in [("white", 3, 10), ("red", 25, 10), ("red", 25, 40), ("green", 45, 10)]:
        spot(user, name, left, top)
    assert [row[:2] for row in user.rows()] == [["white", "80"], ["red", "160"], ["green", "80"]]
    user.press("c")
    assert user.view.image.kind.currentText() == pictures.CLASSES
    assert [row[1] for row in cells(user.view.materials.result)] == ["1,200"] * 4
    assert colour_at(user.image, 70, 30) == (0, 0, 0) != colour_at(user.image, 50, 30)
    with answering(tmp_path / "spots"):
        user.press("s", CONTROL)
    assert not user.session.history.unsaved_spots
    with answering(tmp_path / "exported"):
        user.view.files.materials.trigger()
    user.wait()
    found = run("classify", path, "--labels", tmp_path / "spots.yaml", "-o", tmp_path / "out", "--json").json
    assert found["classes"] == {"white": 1200, "red": 1200, "green": 1200}
    np.testing.assert_array_equal(Image.open(tmp_path / "exported/labels.png"), Image.open(tmp_path / "out/labels.png"))
    user.view.toolbar.scaled.trigger()
    user.wait()
    assert user.session.how.scale and user.session.work.spot_names == ["white", "red", "green"]


def test_a_library_names_what_is_drawn_and_spots_unmix_the_image(user, path, tmp_path):
    save_spectra(Spectra(WAVELENGTH_NM, SPECTRA, ("chalk", "vermilion", "malachite", "violet")), tmp_path / "known.csv")
    spot(user, "a", 25)
    spot(user, "b", 45)
    with answering(tmp_path / "known.csv"):
        user.press("m")
    assert [(row[0], row[4]) for row in cells(user.view.materials.drawn)] == [("a", "vermilion"), ("b", "malachite")]
    assert user.view.image.kind.currentText() == pictures.MATCH
    user.press("u")
    image = user.view.image.picture.image
    assert image[:, 20:40].min() > 235 and image[:, 40:60].max() < 20
    assert "no mixture of these endmembers" in user.view.banner.text


def test_flagged_pixels_are_counted_apart_and_a_warn_verdict_is_shown(user):
    cube = stripes()
    data = DATA.copy()
    data[:, :10, :20], cube.flags[0, :10, :20] = 5, 1
    past = Provenance(verdict="warn", findings=("The lamp drifted.",))
    user.open(replace(cube, data=data, provenance=past))
    assert "verdict warn" in user.view.banner.text and "The lamp drifted." in user.view.banner.text
    drag(user.image, [(0, 0), (20, 0), (20, 20), (0, 20)])
    user.wait()
    assert cells(user.view.classes.table) == [["Image region", "400", "0.5", "200"]]
    np.testing.assert_allclose(user.session.findings.region.spectrum.mean, SPECTRA[0], atol=0.003)


def test_the_window_fits_1920_by_1080_at_a_scale_of_two(user, path):
    user.lasso(1)
    user.press("r")
    for _ in range(2):
        user.view.scores.add_plot.trigger()
    user.view.image.choose(pictures.FALSE_COLOUR)
    user.wait()
    least = user.view.minimumSizeHint()
    assert least.width() <= 944 and least.height() <= 490, least
    assert user.view.toolbar.sizeHint().width() <= 944


def test_the_librarys_warnings_are_shown_together(user):
    data = DATA.copy()
    data[1] = 0.5
    user.open(Cube(data, verdict="fail"))
    assert [user.view.banner.text.count(text) for text in ("failed its capture", "Constant over")] == [1, 1]
