"""Regression, classification, matching and unmixing in the analysis window."""

import numpy as np
from multivariate_support import WAVELENGTH_NM
from PIL import Image
from view_support import LABELS, SPECTRA
from view_user import CONTROL, cells
from window_support import Qt, QTest, answering, click, colour_at, drag

from bandrig import Spectra, save_spectra
from bandrig.analysis.multivariate import predict, regress
from bandrig.window.view import pictures
from support import run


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


def test_spots_teach_a_classifier_that_the_command_line_repeats(user, path, tmp_path):
    user.press("k")
    assert "Nothing is selected" in user.view.banner.text
    for name, left, top in [("white", 3, 10), ("red", 25, 10), ("red", 25, 40), ("green", 45, 10)]:
        user.spot(name, left, top)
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
    user.spot("a", 25)
    user.spot("b", 45)
    with answering(tmp_path / "known.csv"):
        user.press("m")
    assert [(row[0], row[4]) for row in cells(user.view.materials.drawn)] == [("a", "vermilion"), ("b", "malachite")]
    assert user.view.image.kind.currentText() == pictures.MATCH
    user.press("u")
    image = user.view.image.picture.image
    assert image[:, 20:40].min() > 235 and image[:, 40:60].max() < 20
    assert "no mixture of these endmembers" in user.view.banner.text
