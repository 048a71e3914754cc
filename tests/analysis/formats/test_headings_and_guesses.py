"""What a table of spectra states is used, a guess is announced, and a slip is named."""

import numpy as np
import openpyxl
import pytest
from formats_support import memory_under

import bandrig
from bandrig import InputError, Spectra, read_spectra, save_spectra
from bandrig.analysis.formats.curves import cells
from bandrig.analysis.spectral.spectra import gaussian
from bandrig.cli.inputs import SpectraOptions
from support import run, shared

NM = np.arange(400.0, 701, 10)
CURVE = 0.001 + 0.8 * gaussian(NM, 550, 60)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "bandrig")


def table(columns, name="f.csv"):
    np.savetxt(name, np.transpose(list(columns.values())), "%.9g", ",", header=",".join(columns), comments="")
    return name


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Optical Density", -np.log10(CURVE)),
        ("Blocking (OD)", -np.log10(CURVE)),
        ("Absorbance", -np.log10(CURVE)),
        ("Uncertainty (k=2)", CURVE * 0 + 0.5),
        ("St. dev.", CURVE * 2),
        ("+/-", CURVE * 2),
        ("Raw counts", CURVE * 150),
        ("Pixel", np.arange(len(NM)) + 17),
        ("Energy (eV)", 1239.8 / NM),
        ("Wavenumber", 1e7 / NM),
        ("Attenuation (dB)", -10 * np.log10(CURVE)),
        ("CV (%)", CURVE * 0 + 2),
        ("Dark", CURVE * 0 + 900),
    ],
)
def test_a_column_that_is_no_sample_is_left_out(caplog, heading, values, first):
    columns = [("% Transmission", 100 * CURVE), (heading, values)][:: -1 if first else 1]
    spectra = read_spectra(table({"Wavelength (nm)": NM, **dict(columns)}))
    assert spectra.names == ("f",) and heading in caplog.text
    np.testing.assert_allclose(spectra.values, [CURVE])


def test_names_that_only_look_like_such_headings_are_samples():
    names = ("white", "dark", "Neutral density", "CI 77007", "grey std", "Sigma blue", "tile 50±2", "OD 2")
    assert read_spectra(table({"nm": NM} | dict.fromkeys(names, CURVE))).names == names
    assert read_spectra(table({"nm": NM, "grey": CURVE, "grey std": CURVE / 50})).names == ("grey",)


@pytest.mark.parametrize(("heading", "axis"), [("Wavelength (Å)", 10 * NM), ("Energy (eV)", 1239.84198 / NM)])
def test_the_unit_of_the_wavelengths_is_used(heading, axis):
    np.testing.assert_allclose(read_spectra(table({heading: axis, "a": CURVE})).wavelength_nm, NM)


def test_a_time_is_no_wavelength_and_a_stated_unit_is_no_guess(tmp_path):
    with pytest.raises(InputError, match="holds no spectra"):
        read_spectra(table({"Time (s)": NM, "a": CURVE}))
    (tmp_path / "a.txt").write_text("Y Units: Optical density\n\n400\t1.0\n500\t0.0\n600\t1.0\n")
    assert read_spectra("a.txt").values.tolist() == [[0.1, 1, 0.1]]


def test_any_name_survives_saving():
    names = ("Optical Density", "std", "ID", "Reflectance", "Total", "counts")
    for some in (names, *zip(names, strict=True)):
        save_spectra(Spectra(NM, [CURVE] * len(some), some), "s.csv", force=True)
        assert read_spectra("s.csv").names == some
        np.testing.assert_array_equal(read_spectra("s.csv").values[0], CURVE)


def test_each_column_has_the_unit_of_its_own_heading():
    spectra = read_spectra(table({"nm": NM, "a [%]": 100 * CURVE, "b": CURVE}))
    np.testing.assert_allclose(spectra.values, [CURVE, CURVE])


def test_a_density_becomes_transmittance_in_a_rig(tmp_path):
    for centre in (440, 520, 660):
        book, passed = openpyxl.Workbook(), 1e-5 + 0.9 * gaussian(np.arange(350.0, 1060, 2), centre, 10)
        book.active.append([None, None, "Wavelength (nm)", "Optical Density", "% Transmission"])
        for nm, value in zip(range(350, 1060, 2), passed, strict=True):
            book.active.append([None, None, nm, -np.log10(value), 100 * value])
        book.save(f"F{centre}.xlsx")
    picks = {440: "", 520: "#Optical Density", 660: "#% Transmission"}
    bands = [
        {"name": f"b{nm}", "slot": n, "transmittance": f"{tmp_path}/F{nm}.xlsx{picks[nm]}"}
        for n, nm in enumerate(picks, 1)
    ]
    optics = bandrig.load_rig("stereoscope", bands=bands).optics
    np.testing.assert_allclose(optics.centre_nm, list(picks), atol=1)
    np.testing.assert_allclose(optics.filters.max(axis=1), 0.9, atol=1e-3)


def test_a_makers_workbooks_give_their_transmission():
    for path in shared("formats/thorlabs_filters").glob("*.xlsx"):
        spectra, density = read_spectra(path), read_spectra(f"{path}#Optical Density")
        assert spectra.names == (path.stem,) and 0.97 < spectra.values.max() < 1
        np.testing.assert_allclose(density.values, spectra.values, atol=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_noise_does_not_decide_between_fractions_and_percent(caplog, seed):
    rng, nm = np.random.default_rng(seed), np.arange(350.0, 2501, 5)
    truth = 0.001 + 0.8 * gaussian(nm, 550, rng.uniform(10, 200))
    noisy = (nm > rng.uniform(1100, 2300)) | (np.abs(nm - 1400) < 50 * (seed % 2))
    for scale in (1, 100):
        values = scale * np.where(noisy, np.abs(rng.standard_cauchy(len(nm))).clip(0, 1.9 if scale > 1 else 150), truth)
        assert read_spectra(table({"nm": nm, "a": values})).values[0, 40] == pytest.approx(0.801)
    assert "read as fractions" in caplog.text and "read as percent" in caplog.text


@pytest.mark.parametrize(("place", "typed"), [(7, 4700), (7, 47), (7, 740), (0, 40), (30, 7000), (12, 420)])
def test_a_mistyped_wavelength_is_queried(place, typed):
    nm = NM.copy()
    nm[place] = typed
    with pytest.raises(InputError, match=f"wavelength {typed} be.* looks mistyped"):
        read_spectra(table({"Wavelength": nm, "a": CURVE}))


@pytest.mark.parametrize("mark", [-9999, -999, -1.23e34, 9999])
@pytest.mark.parametrize("scale", [1, 100])
def test_a_mark_for_no_value_is_named(mark, scale):
    values = np.where(NM == 450, mark, scale * CURVE)
    assert "marks a missing value, at 450 nm" in run("convert", table({"nm": NM, "a": values}), "o.csv", status=2).err
    with pytest.raises(InputError, match="marks a missing value"):
        Spectra(NM, values)


def test_a_masked_value_is_missing():
    with pytest.raises(InputError, match="no value at 450"):
        Spectra(NM, np.ma.masked_where(NM == 450, CURVE))


@pytest.mark.parametrize("first_line", ["IT8.7/1\n", "CGATS.17\n", ""])
def test_a_plain_table_under_keywords_is_read(tmp_path, first_line):
    rows = "".join(f"{n}\tA{n}\t50\t1\t0.{n}0\t0.{n}1\t0.{n}2\n" for n in (1, 2, 3))
    (tmp_path / "t.txt").write_text(f'{first_line}SERIAL\t"1"\nID\tName\tL\ta\t380nm\t390nm\t400nm\n{rows}')
    spectra = read_spectra("t.txt")
    assert spectra.names == ("A1", "A2", "A3") and spectra.values[2].tolist() == [0.3, 0.31, 0.32]


@pytest.mark.parametrize("processed", [CURVE, 50 * np.linspace(0.4, 0.7, len(NM))])
def test_an_irradiance_export_gives_its_result_unscaled(tmp_path, processed):
    rows = "".join(f"{nm}\t10.1\t{1200 + 40 * i}\t{p}\n" for i, (nm, p) in enumerate(zip(NM, processed, strict=True)))
    (tmp_path / "a.JazIrrad").write_text(
        f"Jaz Absolute Irradiance File\n>>>>>Begin Processed Spectral Data<<<<<\nW\tD\tS\tP\n{rows}"
        ">>>>>End Processed Spectral Data<<<<<\n>>>>>Begin Calibration Data<<<<<\n[uJoule/count]\n" + "0.0e+00\n" * 31
    )
    spectra = read_spectra("a.JazIrrad")
    np.testing.assert_array_equal([spectra.wavelength_nm, *spectra.values], [NM, processed])


def test_wavelengths_may_step_back_and_repeat(tmp_path):
    nm = [400, 500, 500, 600, 700, 800, 900, 1010, 975, 1100, 1200]
    (tmp_path / "a.txt").write_text("data=\n" + "".join(f"{each} {each / 20}\n" for each in nm))
    spectra = read_spectra("a.txt")
    assert spectra.wavelength_nm.tolist() == sorted(set(nm))
    np.testing.assert_allclose(spectra.values[0], spectra.wavelength_nm / 2000)


@pytest.mark.parametrize("in_rows", [False, True])
def test_a_table_without_wavelengths_takes_them_from_the_option(tmp_path, in_rows):
    values = np.sort(np.random.default_rng(1).uniform(0.1, 0.9, (4, 7)).round(3))
    rows = [[f"paint {index}", *map(str, row)] for index, row in enumerate(values)]
    (tmp_path / "p.txt").write_text("\n".join(map("\t".join, rows if in_rows else zip(*rows, strict=True))))
    run("convert", "p.txt", "p.csv", "--wavelengths", "400-700:50")
    spectra = read_spectra("p.csv")
    assert spectra.names[3] == "paint 3" and spectra.range_nm == (400, 700)
    np.testing.assert_array_equal(spectra.values, values)


def test_a_table_takes_little_more_memory_than_its_cells(monkeypatch):
    name = table({"nm": np.arange(400.0, 700)} | {f"s{index}": np.full(300, 0.25) for index in range(400)})
    with memory_under(12):
        read_spectra(name)
    monkeypatch.setattr(cells, "MAX_CELLS", 110_000)
    # It is refused before any cell is stored.
    monkeypatch.delattr(cells, "cells_of")
    with pytest.raises(InputError, match="110,000 cells"):
        read_spectra(name)


def test_an_option_need_apply_to_only_one_of_a_commands_files():
    name, options = table({"nm": NM, "black": 2 + 0 * CURVE}), SpectraOptions(unit="percent")
    shared_options = options.among(name, "colorchecker", "none")
    assert shared_options.read(name).values.max() == 0.02 and len(shared_options.read("colorchecker")) == 24
    with pytest.raises(InputError, match="Leave out --unit"):
        options.among("colorchecker", "none").read("colorchecker")
