"""Many cubes in one analysis, and the commands that name materials."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from multivariate_support import WAVELENGTH_NM, patch_cube
from PIL import Image

import bandrig
from bandrig import Cube, InputError, Spectra, open_cube, save_cube, save_spectra
from bandrig.analysis.multivariate import load_recipe
from bandrig.analysis.provenance import Provenance
from support import run

DATA, STRIPES, SPECTRA = patch_cube()
NAMES = ("chalk", "=red", "green", "violet")


@pytest.fixture(autouse=True)
def in_a_folder_with_cubes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        past = Provenance(object_id=f"Vase {name}", verdict="pass")
        about = {"quantity": "reflectance", "pixel_size_um": 100, "provenance": past}
        save_cube(Cube(patch_cube(seed)[0], WAVELENGTH_NM, **about), f"{name}.h5")
    save_cube(Cube(DATA[:5], WAVELENGTH_NM[:5], quantity="reflectance"), "odd.h5")
    Path("broken.h5").write_bytes(Path("a.h5").read_bytes()[:5000])
    Image.fromarray(((STRIPES + 1) * (np.arange(60) < 8)[:, None]).astype(np.uint8)).save("labels.png")
    save_spectra(Spectra(WAVELENGTH_NM, SPECTRA, NAMES), "known.csv")


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_classes_get_their_names_from_a_library_and_mixtures_their_amounts():
    run("classify", "a.h5", "--labels", "labels.png", "--names", "w,x,y,z", "-o", "classes")
    assert np.array_equal(Image.open("classes/labels.png"), STRIPES + 1)
    assert [row["w"] for row in table("classes/confusion.csv")] == ["160", "0", "0", "0"]
    assert [(row["Class"], row["Pixels"], row["x"]) for row in table("classes/objects.csv")][1] == ("x", "1200", "29.5")
    found = run("match", "b.h5", "--library", "known.csv", "--spots", "classes", "-o", "names", "--json").json
    assert {name: each["best"] for name, each in found["matches"].items()} == dict(zip("wxyz", NAMES, strict=True))
    assert table("names/matches.csv")[1]["Best match"] == "'=red"
    run("match", "b.h5", "--library", "known.csv", "-o", "pixels")
    assert np.array_equal(Image.open("pixels/labels.png"), STRIPES + 1)
    run("spots", "a.h5", "--spots", "labels.png", "-o", "spots")
    run("unmix", "b.h5", "--endmembers", "spots/spectra.csv", "-o", "amounts")
    with open_cube("amounts/abundance.h5") as amounts:
        assert amounts.names == ("class 1", "class 2", "class 3", "class 4", "residual")
        assert amounts.provenance.object_id == "Vase b" and np.array_equal(amounts.data[:4].argmax(axis=0), STRIPES)
    run("classify", "b.h5", "--model", "classes", "-o", "next")
    past = json.loads(Path("next/provenance.json").read_text())
    assert (past["object_id"], past["made_with"]["model"]["object_id"]) == ("Vase b", "Vase a")


def test_found_endmembers_serve_again_on_a_cube_without_wavelengths():
    np.save("bare.npy", DATA)
    first = run("unmix", "bare.npy", "--count", 4, "-o", "first", "--json").json
    again = run("unmix", "bare.npy", "--endmembers", "first/endmembers.csv", "-o", "again", "--json").json
    assert again["mean"] == pytest.approx(first["mean"]) and first["mean"] == pytest.approx([0.25] * 4, abs=0.02)


@pytest.mark.parametrize(
    "command",
    [
        "pca",
        "segment",
        "classify --labels nothing.png --labels labels.png",
        "unmix --count 4",
        "regress --y y.png --y y.png --y y.png --y y.png",
    ],
)
def test_a_bad_cube_is_named_and_the_rest_share_one_model_and_one_table(command):
    Image.fromarray(STRIPES == 1).save("y.png")
    ran = run(*command.split(), "odd.h5", "a.h5", "broken.h5", "b.h5", "-o", "out", "--json", status=2)
    assert set(ran.json["failed"]) == {"odd", "broken"} and "odd is left out" in ran.err and "has 5" in ran.err
    assert {row["Cube"] for row in table("out/collection.csv")} == {"a", "b"}
    assert [row["Cube"] for row in table("out/failed.csv")] == ["broken", "odd"]
    assert all(Path(each["report"]).is_file() for each in ran.json["cubes"].values())
    assert "Vase b" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_collections_components_are_those_of_all_its_pixels_and_a_rerun_leaves_no_stale_cube():
    both = bandrig.pca(np.concatenate([DATA, patch_cube(1)[0]], axis=1))
    assert bandrig.pca(["a.h5", "b.h5"]).loadings == pytest.approx(both.loadings, abs=1e-9)
    run("segment", "a.h5", "b.h5", "-o", "out")
    run("segment", "a.h5", "broken.h5", "-o", "out", "--force", status=2)
    assert not [file for file in Path("out/cubes/b").rglob("*") if file.is_file()]
    with pytest.raises(InputError, match="No cube could be used"):
        bandrig.pca(["broken.h5", "missing.h5"])


def test_pca_keeps_the_classes_of_a_recipe_in_its_folder():
    run("segment", "a.h5", "-o", "out")
    for _ in range(2):
        assert "holds classes, so it is kept" in run("pca", "b.h5", "-o", "out", "--force").err
        assert len(load_recipe("out").classes) == 4 and not load_recipe("out/recipe-pca.yaml").classes


@pytest.fixture
def samples():
    """Fourteen cubes, with the share of red in each and a value of pure noise."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([2] * 4, 14)
    for number, share in enumerate(shares):
        save_cube(
            Cube((share @ SPECTRA)[:, None, None] + rng.normal(0, 0.01, (6, 9, 9)), WAVELENGTH_NM), f"s{number}.h5"
        )
    return [f"s{number}.h5" for number in range(14)], shares[:, 1].round(4), rng.normal(size=14).round(3)


def test_lab_values_are_validated_by_sample_and_noise_shows_no_skill(samples):
    files, red, noise = (each[:9] for each in samples)
    rows = [file.upper() + f";{a};{b}".replace(".", ",") for file, a, b in zip(files, red, noise, strict=True)]
    Path("lab.csv").write_text("\n".join(["Results of May", "", "File;Red;Noise", "other;1;2", *rows[:0:-1]]))
    assert "Red, Noise. Choose one" in run("regress", *files, "--y", "lab.csv", "-o", "no", status=2).err
    found = run("regress", *files, "--y", "lab.csv", "--column", "red", "-o", "red", "--json", status=2).json
    assert found["failed"] == {"s0": "The table has no value for it."} and found["skilled"] and found["rmsecv"] < 0.005
    errors = [float(row["Lab value"]) - float(row["Predicted without its block"]) for row in table("red/samples.csv")]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(found["rmsecv"])
    assert run("predict", "s0.h5", "--model", "red", "-o", "s0", "--json").json["mean"] == pytest.approx(
        [red[0]], abs=0.01
    )
    ran = run("regress", *files[1:], "--y", "lab.csv", "--column", "Noise", "-o", "noise")
    assert "no skill" in ran.out and "no skill" in run("predict", "s0.h5", "--model", "noise", "-o", "again").err
    with open_cube("again/prediction.h5") as predicted:
        assert predicted.verdict == "fail"


def test_repeated_cubes_of_a_sample_are_held_out_together(samples):
    files, red, _ = samples
    rows = [f"{file},{number // 2},{red[number // 2]}" for number, file in enumerate(files)]
    Path("lab.csv").write_text("\n".join(["cube,Sample,red", *rows]))
    known = bandrig.regress(files, "lab.csv", folds=3).known
    assert known.samples == 7 and all(
        known.cubes[f"s{n}"].block == known.cubes[f"s{n + 1}"].block for n in (0, 2, 4, 6)
    )


def test_a_cell_that_is_no_plain_number_costs_only_its_cube(samples):
    files, red, _ = samples
    cells = ["n/a", "1,040", *red[2:]]
    Path("lab.tsv").write_text("\n".join(f"{file}\t{cell}" for file, cell in zip(files, cells, strict=True)))
    failed = bandrig.regress(files, "lab.tsv").failed
    assert list(failed) == ["s0", "s1"] and "line 2, column 2, has '1,040'" in failed["s1"]


def test_a_collection_runs_on_a_local_dask_cluster(samples, tmp_path):
    files, red, _ = samples
    paths, values = [tmp_path / file for file in files[:6]], dict(zip(files, red, strict=True))
    cubes = [tmp_path / name for name in ("a.h5", "broken.h5", "b.h5")]
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as client:
        executor = client.get_executor()
        classes = bandrig.classify(cubes, tmp_path / "labels.png", executor=executor)
        model = bandrig.regress(paths, values, executor=executor).model()
        predicted = bandrig.predict(paths, model, executor=executor)
        others = [
            bandrig.segment(cubes, executor=executor),
            bandrig.match(cubes, tmp_path / "known.csv", executor=executor),
            bandrig.unmix(cubes, count=4, executor=executor),
        ]
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 30
    assert list(classes.failed) == ["broken"] and np.array_equal(classes["b"].labels, STRIPES + 1)
    assert model.coefficients == pytest.approx(bandrig.regress(paths, values).model().coefficients)
    assert predicted["s2"].image.mean() == pytest.approx(red[2], abs=0.02)
    assert [len(each.table.rows) for each in others] == [8, 10, 8]
