import csv

import numpy as np
import openpyxl
import pytest
from formats_support import AWKWARD_NAMES, damaged
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from bandrig import InputError, Spectra, read_spectra, save_spectra

NM = [400, 450, 475, 600, 650, 700]
NAMES = ("dark skin", "Blå", "A1")
VALUES = np.array([[5, 10, 25, 50, 62.5, 75], [90, 80, 70, 2.5, 1, 0], [33, 34, 35, 36, 37, 38]]) / 100
CLEAN = [["wavelength_nm", *NAMES], *([nm, *row] for nm, row in zip(NM, VALUES.T.tolist(), strict=True))]


def written(folder, rows, separator=",", name="s.csv", **options):
    with (folder / name).open("w", newline="", encoding=options.get("encoding", "utf-8")) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return folder / name


def assert_clean(spectra):
    assert spectra.names == NAMES
    np.testing.assert_allclose(spectra.wavelength_nm, NM)
    np.testing.assert_allclose(spectra.values, VALUES)


@settings(max_examples=150)
@given(
    forms=st.sets(st.sampled_from(["rows", "percent", "um", "falling", "title", "comma", "bom", "blank", "counter"])),
    separator=st.sampled_from(",;\t"),
)
def test_a_table_gives_the_same_spectra_however_it_was_saved(tmp_path_factory, forms, separator):
    grid = np.array(NM) / (1000 if "um" in forms else 1)
    numbers = np.column_stack([grid, VALUES.T * (100 if "percent" in forms else 1)])[:: -1 if "falling" in forms else 1]
    rows = [[f"{number:g}".replace(".", "," if "comma" in forms else ".") for number in row] for row in numbers]
    rows.insert(0, ["Name" if "rows" in forms else "Wavelength", *NAMES])
    if "rows" in forms:
        rows = [list(row) for row in zip(*rows, strict=True)]
    if "counter" in forms:
        rows = [[index - 1 if index else "", *row] for index, row in enumerate(rows)]
    if "blank" in forms:
        rows = [*rows[:2], [], *([*row, ""] for row in rows[2:]), [""] * 4]
    if "title" in forms:
        rows = [["Enamels, measured 2024-03-01"], ["Aperture:", "4"], [], *rows]
    encoding = "utf-8-sig" if "bom" in forms else "utf-8"
    assert_clean(read_spectra(written(tmp_path_factory.mktemp("table"), rows, separator, encoding=encoding)))


def test_a_workbook_is_read_and_its_sheet_chosen(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on 3 samples"])
    for title in ("before", "after"):
        sheet = book.create_sheet(title)
        for row in CLEAN:
            sheet.append(row)
        book.save(tmp_path / f"{title}.xlsx")
    assert_clean(read_spectra(tmp_path / "before.xlsx"))
    with pytest.raises(InputError, match=r"before, after.*--sheet"):
        read_spectra(tmp_path / "after.xlsx")
    assert_clean(read_spectra(tmp_path / "after.xlsx", sheet="after"))


def test_one_curve_is_picked_by_name_and_scaled_as_its_file(tmp_path):
    path = written(tmp_path, [["nm", "white", "#9 black"], [400, 90, 0.5], [500, 91, 0.6], [600, "", 0.7]])
    np.testing.assert_allclose(read_spectra(f"{path}##9 black").values, [[0.005, 0.006, 0.007]])
    with pytest.raises(InputError, match="Did you mean 'white'"):
        read_spectra(f"{path}#whit")


def test_an_ambiguous_scale_needs_the_option(tmp_path):
    path = written(tmp_path, [["nm", "black or fluorescent"], [400, 1.8], [500, 2.1], [600, 2.0]])
    with pytest.raises(InputError, match="--unit fraction or --unit percent"):
        read_spectra(path)
    assert read_spectra(path, unit="percent").values[0, 2] == 0.02
    assert read_spectra(path, unit="fraction").values[0, 2] == 2


def test_a_column_of_other_numbers_does_not_turn_fractions_into_percent(tmp_path, caplog):
    def with_column(heading):
        return written(tmp_path, [[*CLEAN[0], heading], *([*row, 5 + sum(row[1:])] for row in CLEAN[1:])])

    assert_clean(read_spectra(with_column("Total")))
    assert "total at line 2, column 5 is left out" in caplog.text
    with pytest.raises(InputError, match="fractions or percent"):
        read_spectra(with_column("lamp"))


@pytest.mark.parametrize(
    ("row", "column", "cell", "cause"),
    [
        (2, 1, "", "line 3, column 2: 'dark skin' has no value at 450 nm"),
        (2, 1, "#DIV/0!", "line 3, column 2: 'dark skin' has '#DIV/0!', which is no number"),
        (2, 1, "inf", "'inf', which is no number"),
        (2, 1, "0,1", "one decimal mark"),
        (2, 0, "45O", "line 3, column 1: '45O' is not a wavelength"),
        (2, 0, "400", "400 nm stands twice"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, row, column, cell, cause):
    rows = [list(each) for each in CLEAN]
    rows[row][column] = cell
    with pytest.raises(InputError, match=cause):
        read_spectra(written(tmp_path, rows))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"name,L,a,b\nred,40,60,40\ngreen,50,-40,30\n", "holds no spectra"),
        (b"nm,Absorbance\n400,0.1\n500,0.2\n", "absorbance"),
        (b"nm,lamp\n400,9000\n500,12000\n", "--unit relative"),
        (b"nm,a\n400,0,15\n500,0,25\n", "decimal commas"),
        ("nm,a\n400,0.1\n".encode("utf-16"), "not text in UTF-8"),
        (bytes(range(9)) * 40, "not text"),
    ],
)
def test_a_file_without_usable_spectra_is_refused_by_cause(tmp_path, content, cause):
    (tmp_path / "s.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_spectra(tmp_path / "s.csv")


@st.composite
def any_spectra(draw):
    grid = draw(st.lists(st.integers(2000, 25000), min_size=2, max_size=8, unique=True))
    letters = st.sampled_from("ab Z09=+-@,;\"'<>{}#%é")
    names = draw(st.lists(st.text(letters, min_size=1, max_size=6).map(str.strip).filter(bool), min_size=1, max_size=4))
    values = draw(arrays.arrays("f8", (len(names), len(grid)), elements=st.floats(-0.1, 6)))
    return Spectra(np.array(grid) / 10, values, tuple(names))


@pytest.mark.parametrize("name", ["s.csv", "s.cgats"])
@settings(max_examples=100)
@given(spectra=any_spectra())
@example(spectra=Spectra(np.array([400.0, 500.0]), np.array([[0.2, 0.3]]), ("%",)))
def test_spectra_come_back_as_they_were_saved(tmp_path_factory, name, spectra):
    path = tmp_path_factory.mktemp("trip") / name
    save_spectra(spectra, path)
    read = read_spectra(path)
    np.testing.assert_equal(
        (read.names, read.wavelength_nm, read.values), (spectra.names, spectra.wavelength_nm, spectra.values)
    )


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    save_spectra(Spectra(NM, VALUES, AWKWARD_NAMES), tmp_path / "s.csv")
    assert next(csv.reader((tmp_path / "s.csv").read_text().splitlines()))[1:] == ["'=1+1", "<b>", "a,b}"]


@settings(max_examples=100)
@given(seed=st.integers(0, 10**6))
def test_a_damaged_table_is_read_or_refused_by_name(tmp_path_factory, seed):
    path = written(tmp_path_factory.mktemp("damage"), CLEAN)
    path.write_bytes(damaged(path.read_bytes(), seed))
    try:
        assert np.isfinite(read_spectra(path).values).all()
    except InputError as error:
        assert str(path) in str(error)
