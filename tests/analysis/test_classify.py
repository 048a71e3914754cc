from dataclasses import replace

import numpy as np
import pytest
from materials_support import boxes, china, manuscript, peers, samson
from multivariate_support import patch_cube, pixels_of
from sklearn.metrics import adjusted_rand_score

from bandrig import Cube, InputError, classify, predict, regress, segment
from bandrig.analysis.materials import label_pixels, load_classifier, train_classifier
from bandrig.analysis.multivariate import selection
from support import shared


def recall(found, truth, pure):
    return np.array([np.mean(found[pure & (truth == label)] == label) for label in np.unique(truth)])


def test_one_box_an_enamel_gives_all_ten_and_so_does_regress():
    cube, truth, pure = china()
    labels = boxes(truth, pure, 1, 9, 0)
    found = classify(cube, labels)
    assert recall(found.labels, truth, pure).min() >= 0.99
    assert len(found.model.split) == 10 and "flatters" in found.model.summary
    model = regress(cube, labels, mask=labels).model()
    assert model.skilled and recall(predict(cube, model).labels, truth, pure).min() >= 0.97


def test_each_enamel_that_is_left_out_is_none_of_these():
    cube, truth, pure = china()
    labels = boxes(truth, pure, 1, 9, 0)
    for label in range(1, 11):
        found = label_pixels(cube, train_classifier(cube, labels * (labels != label))).labels
        assert np.mean(found[pure & (truth == label)] == 0) > 0.9, label
        assert np.mean((found == truth)[pure & (truth != label)]) > 0.99, label


def test_neighbours_mend_noise_and_do_not_depend_on_tiles(monkeypatch):
    cube, truth, pure = china(0.06)
    model = train_classifier(cube, boxes(truth, pure, 3, 5, 0))
    helped, alone = label_pixels(cube, model), label_pixels(cube, replace(model, neighbours=False))
    errors = [np.mean((each.labels != truth)[pure]) for each in (helped, alone)]
    assert model.neighbours and errors[0] < errors[1] / 4
    wrong = pure & (alone.labels != truth)
    assert alone.confidence_percent[wrong].mean() < 85 < 98 < alone.confidence_percent[pure & ~wrong].mean()
    monkeypatch.setattr(selection, "TILE_VALUES", 1_000_000)
    assert np.mean(label_pixels(cube, model).labels != helped.labels) < 1e-4


def test_an_edge_goes_to_the_larger_part_but_the_same_blend_elsewhere_is_none_of_these():
    data, stripes, spectra = patch_cube(noise=0.004)
    blend = (0.6 * spectra[1] + 0.4 * spectra[2])[:, None, None]
    data[:, :, 40:41], data[:, 20:40, 4:16] = blend, blend
    found = classify(data, (stripes + 1) * (np.arange(60)[:, None] < 5) * (np.arange(80) % 20 > 5))
    assert (found.labels[:, 40] == 2).all() and found.confidence[:, 40] == pytest.approx(0.6, abs=0.02)
    assert not found.labels[20:40, 4:16].any() and found.unclassified == 240


def test_whole_regions_are_held_out_so_classes_that_differ_only_by_place_show_no_skill(caplog):
    rng = np.random.default_rng(1)
    data = rng.uniform(0.2, 0.8, (12, 6, 6)).repeat(8, 1).repeat(8, 2) + rng.normal(0, 0.002, (12, 48, 48))
    labels = np.kron(rng.integers(1, 3, (6, 6)), np.pad(np.ones((6, 6), int), 1))
    model = classify(data, labels).model
    assert not model.skilled and not model.split and "no skill" in caplog.text


def test_cross_validation_chooses_unit_length_under_shading_and_centres_for_a_class_of_two_looks():
    data, stripes, _ = patch_cube(noise=0.003)
    dots = np.zeros((60, 80), bool)
    dots[(np.arange(60) % 20 // 5 == 1)[:, None] & (np.arange(80) % 20 // 5 == 1)] = True
    shaded = classify(data * np.linspace(0.3, 1, 60)[:, None], (stripes + 1) * dots)
    assert shaded.model.pretreatment.names == ("unit-length",) and np.array_equal(shaded.labels, stripes + 1)
    greys = np.array([0.1, 0.5, 0.9, 0.5])[stripes] + np.random.default_rng(0).normal(0, 0.01, data.shape)
    outer = classify(greys, (stripes % 2 + 1) * dots)
    assert "centres a class" in outer.model.method and np.array_equal(outer.labels, stripes % 2 + 1)


def test_a_saved_model_keeps_the_labels_given_and_flagged_pixels_stay_out(tmp_path):
    data, stripes, spectra = patch_cube()
    flags, numbers = np.zeros(data.shape, np.uint8), np.array([3, 40, 7, 255])[stripes]
    data[:, :2, :20] += 0.05
    flags[1, :2, :20], data[0, 59, 79] = 1, np.nan
    cube = Cube(data, flags=flags, pixel_size_um=1000)
    found = classify(cube, numbers * (np.arange(60) < 9)[:, None])
    white = found.classes["class 3"]
    assert found.model.confusion[0].sum() == 140 and (white.pixels, white.flagged, white.area_mm2) == (1200, 40, 1160)
    assert white.spectrum.mean == pytest.approx(spectra[0], abs=0.001)
    found.model.save(tmp_path / "model.yaml")
    numbers[59, 79] = 0
    assert np.array_equal(classify(cube, model=tmp_path).labels, numbers)
    text = (tmp_path / "model.yaml").read_text()
    (tmp_path / "model.yaml").write_text(text.replace("[3, 7, 40", "[3, 8, 40"))
    with pytest.raises(InputError, match="checksum"):
        load_classifier(tmp_path)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (None, {}, "either labels"),
        (np.zeros((60, 80), int), {}, "is empty"),
        (np.eye(60, 80, dtype=bool), {}, "labels have 1"),
        (np.eye(60, 80) / 2, {}, "whole numbers"),
        (np.eye(6, 8, dtype=int), {}, "6 × 8"),
        (np.arange(4800).reshape(60, 80) % 100, {}, "more than the 60"),
        (np.arange(4800).reshape(60, 80) % 3, {"names": ["a"]}, "as many different names"),
        (np.arange(4800).reshape(60, 80) // 2400 + 1, {"region": ":9,:"}, "'class 2' has 0 labelled pixels"),
    ],
)
def test_labels_that_cannot_teach_are_explained(labels, options, message):
    with pytest.raises(InputError, match=message):
        classify(patch_cube()[0], labels, **options)


@pytest.mark.parametrize("scene", [samson, manuscript])
def test_real_scenes_against_scikit_learn(scene):
    data, truth, pure = scene(shared("cubes"))
    x, tested, ours, theirs = pixels_of(data), slice(None, None, 1 + truth.size // 10_000), [], []
    for seed in range(8):
        labels = boxes(truth, pure, 3, 5, seed)
        known, found = labels.ravel() > 0, label_pixels(data, train_classifier(data, labels)).labels
        ours.append(np.mean(found.ravel()[tested] == truth.ravel()[tested]))
        fitted = [peers()[name].fit(x[known], labels.ravel()[known]) for name in ("shrunk LDA", "linear SVC")]
        theirs.append([each.score(x[tested], truth.ravel()[tested]) for each in fitted])
    assert np.mean(ours) >= np.mean(theirs, axis=0).max()
    assert adjusted_rand_score(truth.ravel()[tested], segment(data).labels.ravel()[tested]) > 0.85
