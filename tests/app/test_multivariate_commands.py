import csv

import numpy as np
import pytest
from multivariate_support import (
    TABLE_4,
    TABLE_6_PCR,
    TABLE_6_PLS,
    TABLE_7,
    WAVELENGTH_NM,
    appendix_strip,
    mixed_cube,
    patch_cube,
    table_2_cube,
)
from PIL import Image

from bandrig import Cube, open_cube, pca, predict, read_spectra, regress, save_cube, segment
from bandrig.analysis.multivariate import load_model, selection
from bandrig.report.multivariate import folder, images
from bandrig.report.multivariate.pca import write_pca
from bandrig.report.multivariate.predict import write_prediction
from bandrig.report.multivariate.regress import write_regression
from bandrig.report.multivariate.segment import write_segmentation
from support import run


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(selection, "TILE_VALUES", 5000)
    monkeypatch.setattr("bandrig.analysis.cube.TILE_VALUES", 5000)
    monkeypatch.setattr(folder, "PREVIEW_PX", 25)
    monkeypatch.setattr(images, "PICTURE_PX", 50)


def table(path):
    with open(path, encoding="utf-8", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def picture(path):
    with Image.open(path) as image:
        return np.asarray(image)


def stored(path):
    with open_cube(path) as cube:
        return cube.data[:], cube.names, None if cube.flags is None else cube.flags[:]


def test_pca_gives_tables_3_and_4_and_stores_every_pixels_scores(tmp_path, as_if_large):
    data = table_2_cube(64, 77)
    save_cube(Cube(data, WAVELENGTH_NM), "cube.h5")
    options = ["--scale", "--subset", "460,540,630", "--best", 2, "--locate", "3:20,5:9", "--json"]
    found = run("pca", "cube.h5", "-o", "out", *options).json
    assert found["explained_percent"] == pytest.approx([94.1, 5.0, 0.59, 0.22, 0.035, 0.022], abs=0.06)
    assert np.array(found["loadings"][:3]) == pytest.approx(np.array(TABLE_4), abs=0.011)
    assert [len(each["bands"]) for each in found["subsets"]] == [3, 2]
    model, (values, names, _) = pca(data, scale=True), stored("out/scores.h5")
    assert names[:4] == ("T1", "T2", "T3", "T4")
    assert np.array_equal(values, np.concatenate([model.scores(data, 4), model.distances(data, 4)]))
    assert np.corrcoef(picture("out/T2.png").ravel(), values[1, ::2, ::2].ravel())[0, 1] > 0.99
    assert [float(row["p2"]) for row in table("out/loadings.csv")] == found["loadings"][1]
    assert sum(int(row["Pixels"]) for row in table("out/histograms.csv")) == data.size
    assert "68 pixels of the part" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_bad_pixels_are_counted_and_flags_follow_the_scores(tmp_path):
    data, flags = mixed_cube(3), np.zeros((3, 40, 50), np.uint8)
    flags[0, 0, :7], flags[2, 0, 5:9], data[1, 9, :3] = 1, 2, np.nan
    save_cube(Cube(data, names=("<b>x</b>", "=1+1", "_$a^$"), flags=flags, verdict="fail"), "cube.h5")
    Image.fromarray(np.arange(2000).reshape(40, 50) < 1900).save("mask.png")
    ran = run("pca", "cube.h5", "--mask", "mask.png", "-o", "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    for text in (ran.out, page):
        assert "1,888 pixels used; left out: 100 masked, 9 flagged, 3 NaN" in text
    assert "failed its capture checks" in ran.err
    assert "failed its capture checks" in page
    assert "<b>x" not in page
    assert table("out/bands.csv")[1]["Band"] == "'=1+1"
    assert (stored("out/scores.h5")[2] == flags[0] | flags[2]).all()
    assert not (tmp_path / "out/residual-Q.png").exists()


def test_segment_replays_its_recipe_and_replaces_only_its_own_files(tmp_path, as_if_large):
    data, labels, spectra = patch_cube(rows=61, columns=83)
    save_cube(Cube(data, WAVELENGTH_NM, quantity="reflectance", pixel_size_um=100), "cube.h5")
    first = run("segment", "cube.h5", "-o", "out", "--json").json
    assert sorted(first["classes"].values()) == sorted(np.bincount(labels.ravel()))
    means = read_spectra("out/spectra.csv")
    for number, (name, file) in enumerate(first["masks"].items(), 1):
        mask = picture(file) == 255
        assert np.array_equal(mask, labels == labels[mask][0])
        assert np.array_equal(mask, picture("out/labels.png") == number)
        assert first["area_mm2"][name] == pytest.approx(mask.sum() / 100)
        assert means.values[number - 1] == pytest.approx(spectra[labels[mask][0]], abs=0.002)
    recipe = tmp_path / "out/recipe.yaml"
    text = recipe.read_text(encoding="utf-8")
    drawn = "classes:\n- {name: ../up, plot: [1, 2], polygon: [[0, -9], [9, 0], [0, 9]]}\n"
    recipe.write_text(drawn + text[text.index("model:") :], encoding="utf-8")
    (tmp_path / "out/masks/mine.png").write_text("mine")
    assert "--force" in run("segment", "cube.h5", "--recipe", recipe, "-o", "out", status=2).err
    second = run("segment", "cube.h5", "--recipe", recipe, "-o", "out", "--force", "--json").json
    assert second["classes"] == {"../up": (pca(data).scores(data, 1) > 0).sum()}
    assert sorted(file.name for file in (tmp_path / "out/masks").iterdir()) == ["1-up.png", "mine.png"]


def test_regress_gives_tables_5_to_7():
    data, y = appendix_strip()
    np.save("strip.npy", data)
    Image.fromarray(y).save("y.png")
    constants = [1000 * c for c in TABLE_7]
    options = ["--band-axis", "first", "--method", "pcr", "--rank", 3, "--json"]
    found = run("regress", "strip.npy", "--y", "y.png", "--ridge", *constants, "-o", "out", *options).json
    for key, printed in [("pls", TABLE_6_PLS), ("pcr", TABLE_6_PCR), ("ridge", list(TABLE_7.values()))]:
        assert np.array(found[key]) == pytest.approx(np.array(printed), abs=0.001)
    assert found["xval"] == pytest.approx([0.62, 0.98, 0.57, 0.90, 0.96, 1.00], abs=0.02)
    shares = [float(row["%SSY cumulative"]) for row in table("out/pls.csv")]
    assert shares == pytest.approx([39.5, 40.8, 66.5, 69.8, 71.1, 71.1], abs=0.1)
    assert load_model("out").coefficients[0].tolist() == found["pcr"][2]


def test_a_y_of_the_regions_size_and_a_place_on_the_map(as_if_large):
    data = mixed_cube(rows=61, columns=83)
    y = data[0] - data[3] + np.random.default_rng(0).normal(0, 5, (61, 83))
    save_cube(Cube(data), "cube.h5")
    np.save("y.npy", y[7:50, 11:31])
    run("regress", "cube.h5", "--y", "y.npy", "--region", "7:50,11:31", "--at", 1, -0.25, "-o", "out")
    (predicted, residual), names, _ = stored("out/prediction.h5")
    assert (load_model("out").label, names) == ("map 1, -0.25", ("y", "residual"))
    assert np.array_equal(predicted, predict(data, "out").image)
    assert residual[7:50, 11:31] == pytest.approx((y - predicted)[7:50, 11:31], abs=1e-3)
    assert np.isfinite(residual).sum() == 43 * 20
    found = run("predict", "cube.h5", "--model", "out/models/mlr.yaml", "-o", "next", "--json").json
    assert found["std"] == pytest.approx([(data[0] - data[3]).std()], rel=0.02)


def test_classes_are_judged_outside_the_region_and_predicted_on_the_next_cube(tmp_path, as_if_large):
    data, labels, _ = patch_cube()
    save_cube(Cube(data, WAVELENGTH_NM), "cube.h5")
    y = (3 * labels + 1).astype(np.uint8)
    y[50:, :5] = 10
    Image.fromarray(y).save("y.png")
    run("regress", "cube.h5", "--y", "y.png", "--region", "0:21,:", "-o", "out")
    last = table("out/confusion.csv")[-1]
    assert (last["y=1"], last["y=10"]) == ("50", "780")
    assert float(last["Intersection over union"]) == pytest.approx(780 / 830)
    other, expected = patch_cube(seed=1)[0], 3 * labels + 1
    other[2, 0, :4], expected[0, :4] = np.nan, 255
    save_cube(Cube(other, WAVELENGTH_NM), "other.h5")
    found = run("predict", "other.h5", "--model", "out", "-o", "next", "--json").json
    assert found["classes"] == {"1": 1196, "4": 1200, "7": 1200, "10": 1200}
    assert np.array_equal(picture("next/labels.png"), expected)
    assert (
        "bands at 460"
        in run("predict", "other.h5", "--wavelengths", "400-650:50", "--model", "out", "-o", "no", status=2).err
    )
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize("command", [["pca"], ["segment"], ["regress", "--y", "y.png", "--folds", 2]])
@pytest.mark.parametrize("bands", [1, 2])
def test_one_band_alone_or_beside_a_constant_one(command, bands, tmp_path):
    data = np.full((bands, 3, 5), 7, np.uint8)
    data[0, :, 2:] = 90
    save_cube(Cube(data), "cube.h5")
    Image.fromarray(data[0]).save("y.png")
    if (command, bands) == (["pca"], 1):
        assert "two bands or more" in run("pca", "cube.h5", "-o", "out", status=2).err
        return
    ran = run(*command, "cube.h5", "-o", "out", "--json")
    assert ("Constant" in ran.err) == (bands == 2)
    key, expected = {"pca": ("loadings", [1, 0]), "segment": ("classes", None), "regress": ("pls", [1, 0])}[command[0]]
    if expected:
        assert ran.json[key][0] == pytest.approx(expected[:bands])
    else:
        assert ran.json[key] == {"class 1": 9, "class 2": 6}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pca", "--components", 7], "no component 7"),
        (["pca", "--mask", "empty.png"], "mask is empty"),
        (["pca", "--locate", "empty.png"], "holds no pixel"),
        (["pca", "--composite", "1,2"], "three bands"),
        (["segment", "--mask", "empty.png"], "mask is empty"),
        (["segment", "--recipe", "missing.yaml"], "missing.yaml"),
        (["regress", "--y", "empty.png"], "nothing to predict"),
        (["regress", "--y", "small.png"], "y image is 4 × 5, but cube.h5 is 40 × 50"),
        (["regress", "--y", "y.png", "--max-rank", 7], "1 to 6 components"),
        (["regress", "--y", "y.png", "--rank", 7], "no rank 7"),
        (["regress", "--y", "y.png", "--rank", 2, "--method", "ridge"], "--rank goes with"),
        (["regress", "--y", "cube.h5"], "one value a pixel"),
        (["predict", "--model", "."], "model.yaml"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(arguments, message, tmp_path):
    save_cube(Cube(mixed_cube()), "cube.h5")
    for name, image in [("empty", np.zeros((40, 50))), ("small", np.eye(4, 5)), ("y", np.eye(40, 50))]:
        Image.fromarray(image > 0).save(f"{name}.png")
    assert message in run(*arguments, "cube.h5", "-o", "out", status=2).err
    assert not (tmp_path / "out").exists()


class Watched:
    """An array that remembers the most values that it gave out at once."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.most = values, values.shape, values.dtype, 0

    def __getitem__(self, key):
        self.most = max(self.most, self.values[key].size)
        return self.values[key]


def test_a_predictions_report_counts_the_pixels_that_it_leaves_out(tmp_path):
    data, flags = mixed_cube(3), np.zeros((3, 40, 50), np.uint8)
    model = regress(data, data[0] ** 2).model()
    flags[0, 0, :7], data[1, 9, :3] = 1, np.nan
    write_prediction("out", Cube(data, flags=flags), model)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "7 pixels are flagged" in page and "3 are NaN" in page


def test_no_step_reads_more_than_a_tile(as_if_large):
    data, labels, _ = patch_cube(rows=120, columns=90)
    cube, y = Cube(Watched(data), flags=Watched(np.zeros(data.shape, np.uint8))), labels == 1
    write_pca("pca", cube, pca(cube))
    write_segmentation("segment", cube, segment(cube, classes=2))
    write_regression("regress", cube, regress(cube, y, region=":,10:40"))
    assert 0 < cube.data.most <= selection.TILE_VALUES
    assert 0 < cube.flags.most <= selection.TILE_VALUES
