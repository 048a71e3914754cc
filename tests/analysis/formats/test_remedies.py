"""Every remedy that a reader's message names is one that the command takes, and no option is ignored."""

import ast
import re
import shlex
import traceback
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import tifffile
from formats_support import planted, write_envi

import bandrig.analysis
from bandrig import Cube, save_cube
from bandrig.cli import dispatch
from support import run

COUNTS = np.random.default_rng(0).integers(500, 1500, (3, 12, 14)).astype("u2")
LIGHT = np.full_like(COUNTS, 3000)
TEXTS = {
    "doubt.csv": "nm,a\n400,1.8\n700,2.1\n",
    "abs.csv": "nm,Absorbance\n400,0.1\n700,0.2\n",
    "lamp.csv": "nm,lamp\n400,9000\n700,12000\n",
    "std.csv": "nm,Uncertainty\n400,0.1\n700,0.2\n",
    "bare.csv": "a,0.5,0.2,0.4\nb,0.1,0.3,0.2\n",
    "square.csv": ",400,500,600\n450,0.1,0.2,0.3\n550,0.2,0.1,0.3\n650,0.3,0.2,0.1\n",
    "two.csv": "nm,a,b\n400,0.9,0.5\n700,0.9,0.5\n",
    "rig.yaml": "camera: {driver: simulated}\nwheel: {driver: simulated}\nlight: {driver: simulated}\n"
    "bands: [{name: a, slot: 1, transmittance: sheets.xlsx}]\n",
}

# A command that is refused, and what its message says to add. `OLD>NEW` replaces a word.
REMEDIES = [
    ("convert doubt.csv o.csv", "--unit fraction", "--unit percent"),
    ("convert abs.csv o.csv", "--unit density", "--unit relative"),
    ("convert lamp.csv o.csv", "--unit relative"),
    ("convert std.csv o.csv", "std.csv>std.csv#Uncertainty"),
    ("convert bare.csv o.csv", "--wavelengths 400-600:100"),
    ("convert bare.csv o.csv --wavelengths 400-800:100", "400-800:100>400-600:100"),
    ("convert two.csv o.csv --wavelengths 400-800:100", "400-800:100>410,710"),
    ("convert square.csv o.csv", "--samples-in rows", "--samples-in columns"),
    ("convert sheets.xlsx o.csv", "--sheet after"),
    ("info typo.hdr", "--wavelengths 452,461,4721,479"),
    ("info short.hdr", "--wavelengths 400-600:100"),
    ("info odd.npy", "--band-axis middle", "--wavelengths 400-700:50"),
    ("convert line.npy o.npy --wavelengths 450,550,650 --bayer RGGB", "--bayer RGGB>"),
    ("info all.mat", "--variable raw"),
    ("info tz.tif", "--time 2 --z 1"),
    ("info t.ome.tif", "--time 2", "--band-axis t"),
    ("info t.ome.tif --time 9", "9>2"),
    ("info four.tif", "--band-axis first --time 2", "--band-axis middle --time 2"),
    ("info series", "--band-files raw_*"),
    ("info kinds", "--band-files *.tif"),
    ("info sizes", "--band-files [12].tif"),
    ("convert edited.h5 o.npy", "--salvage"),
    ("correct scaled.hdr --white scaled_white.hdr -o o.h5", "--quantity counts"),
    ("correct raw.npy --white scaled_white.hdr -o o.h5", "--quantity counts"),
    ("correct all.mat --variable raw --white all.mat -o o.h5", "--white>--white=all.mat#white"),
    ("correct raw.npy --white grey.npy -o o.h5", "--white-reflectance 0.18"),
    ("correct raw.npy --white white.npy --white-reflectance two.csv#a -o o.h5", "--wavelengths 450,550,650"),
    ("correct long.hdr --white white.hdr --dark dark.npy -o o.h5", "--white-dark dark.npy"),
    ("correct long.hdr --white less.npy --dark dark.npy -o o.h5", "--white-dark none"),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("remedies"))
        for name, text in TEXTS.items():
            Path(name).write_text(text)
        book = openpyxl.Workbook()
        for title in ("before", "after"):
            sheet = book.create_sheet(title)
            for row in (["nm", "a"], [300, 0.1], [1100, 0.2]):
                sheet.append(row)
        book.save("sheets.xlsx")
        write_envi("typo", planted((4, 9, 9)), "wavelength = {452, 461, 4721, 479}")
        write_envi("short", COUNTS, "wavelength = {400, 500}")
        write_envi("scaled", COUNTS, "reflectance scale factor = 4095")
        write_envi("scaled_white", LIGHT, "reflectance scale factor = 4095")
        write_envi("long", np.where(np.arange(3)[:, None, None] == 2, 120, COUNTS).astype("u2"), "tint = 20")
        write_envi("white", LIGHT, "tint = 10")
        less = np.where(np.arange(3)[:, None, None] == 2, 50, LIGHT)
        arrays = {"raw": COUNTS, "white": LIGHT, "grey": LIGHT // 6, "dark": LIGHT // 30, "less": less}
        for name, values in (arrays | {"odd": planted((8, 7, 9)), "line": COUNTS[:, :1]}).items():
            np.save(name, values)
        scipy.io.savemat("all.mat", {"raw": COUNTS.transpose(1, 2, 0), "white": LIGHT.transpose(1, 2, 0)})
        tifffile.imwrite("tz.tif", planted((2, 2, 2, 12, 14)), imagej=True, metadata={"axes": "TZCYX"})
        tifffile.imwrite("t.ome.tif", planted((2, 12, 14)), metadata={"axes": "TYX"})
        tifffile.imwrite("four.tif", planted((2, 5, 12, 14)))
        for name in ("series/raw_1.tif", "series/raw_2.tif", "series/dark_1.tif", "series/dark_2.tif", "kinds/1.tif"):
            Path(name).parent.mkdir(exist_ok=True)
            tifffile.imwrite(name, COUNTS[0])
        Path("kinds/1.pgm").write_bytes(b"P5 1 1 255 a")
        Path("sizes").mkdir()
        for number in (1, 2, 3):
            tifffile.imwrite(f"sizes/{number}.tif", COUNTS[0, : 12 - number // 3])
        save_cube(Cube(COUNTS, [400, 500, 600]), "edited.h5")
        with h5py.File("edited.h5", "r+") as file:
            file["wavelength_nm"][0] = 410
    return folder


@pytest.fixture(autouse=True)
def here(files, monkeypatch):
    monkeypatch.chdir(files)


def typed(line, status=0):
    return run(*shlex.split(line), "--force", status=status)


def places_that_name_a_remedy():
    """The file and the lines of each refusal, in the readers, whose message has an option or a FILE#NAME."""
    root = Path(bandrig.analysis.__file__).parent
    for path in (*root.glob("formats/**/*.py"), *root.glob("imported/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            named = isinstance(node, ast.Raise) and re.search(r"(?<!\w)--(?!force)|FILE\S*#|_PICK", ast.unparse(node))
            if named and node.exc:
                yield path.name, node.lineno


def test_each_remedy_is_taken_and_none_is_left_untried(monkeypatch):
    raised, report = set(), dispatch._report

    def noting(message, error, status):
        last = traceback.extract_tb(error.__traceback__)[-1]
        raised.add((Path(last.filename).name, last.lineno))
        return report(message, error, status)

    monkeypatch.setattr(dispatch, "_report", noting)
    for line, *remedies in REMEDIES:
        said = typed(line, status=2).err
        for remedy in remedies:
            old, replacing, new = remedy.partition(">")
            assert replacing or all(option in said for option in re.findall(r"--[a-z-]+", remedy)), said
            whole = f"{old} all.mat" if old == "--white" else old
            typed(line.replace(whole, new) if replacing else f"{line} {remedy}")
    assert sorted(set(places_that_name_a_remedy()) - raised) == []


@pytest.mark.parametrize(
    ("line", "source", "option"),
    [
        ("pca raw.npy --mask t.ome.tif -o out", "t.ome.tif", "--time 2"),
        (
            "correct raw.npy --white white.npy --wavelengths 450-650:100 --white-reflectance sheets.xlsx -o o.h5",
            "sheets.xlsx",
            "--sheet after",
        ),
    ],
)
def test_an_option_that_cannot_reach_a_file_has_a_way_round(line, source, option):
    command = re.search(r"`bandrig (convert \S+ (\S+))`", typed(line, status=2).err)
    typed(f"{command[1]} {option}")
    typed(line.replace(source, command[2]))


def test_a_rigs_curve_has_a_way_round():
    assert "`bandrig convert" in run("acquire", "rig.yaml", "-o", "rig.h5", status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "convert two.csv o.csv --sheet a",
        "convert two.csv o.csv --band-axis last",
        "convert two.csv o.csv --pixel-size-um 3",
        "convert two.csv o.csv --salvage",
        "convert colorchecker o.csv --unit percent",
        "convert raw.npy o.h5 --unit percent",
        "convert raw.npy o.h5 --variable a",
        "convert raw.npy o.h5 --band-axis t",
        "convert white.hdr o.h5 --time 1",
        "convert tz.tif o.h5 --time 1 --z 1 --band-axis last",
        "convert series o.h5 --band-files raw_* --z 2",
    ],
)
def test_an_option_that_cannot_apply_is_an_error(line):
    last = line[line.rindex(" --") :]
    assert f"Leave out {last.split()[0]}." in typed(line, status=2).err
    typed(line.removesuffix(last))
