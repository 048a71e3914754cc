"""Other people's files, against readers that share no code with ours."""

import csv
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.io
import spectral.io.envi
from formats_support import pixels
from PIL import Image, ImageSequence

from bandrig import InputError, convert, open_cube, read_spectra
from support import shared


@pytest.mark.parametrize(
    ("header", "data"),
    [
        ("cubes/corn_kernel/corn-kernel-hyperspectral.hdr", ".raw"),
        ("formats/envi_headwall/darkReference.hdr", ""),
        ("formats/envi_hyspex_and_others/toy.hdr", ".bil"),
        ("formats/gdal_written/chart_bip.hdr", ".img"),
        ("formats/gdal_written/chart_bsq.hdr", ".img"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_envi_cubes(tmp_path, header, data):
    path = shared(header)
    # Spectral Python insists on a byte order.
    (tmp_path / "c.hdr").write_text(path.read_text().replace("ENVI", "ENVI\nbyte order = 0", 1))
    theirs = spectral.io.envi.open(tmp_path / "c.hdr", path.with_suffix(data))
    cube = open_cube(path)
    np.testing.assert_array_equal(cube.data, theirs.open_memmap(interleave="bsq"))
    np.testing.assert_equal(cube.wavelength_nm, theirs.bands.centers)


def test_folders_of_bands():
    import imagecodecs

    cave, llanos = shared("cubes/cave_chart_and_stuffed_toy"), shared("cubes/llanos_colorchecker")
    np.testing.assert_array_equal(pixels(cave), [imagecodecs.imread(file) for file in sorted(cave.glob("*.png"))])
    np.testing.assert_array_equal(pixels(llanos), [np.asarray(Image.open(f)) for f in sorted(llanos.glob("*.tif"))])
    assert open_cube(llanos).wavelength_nm.tolist() == list(range(400, 701, 50))


def test_mat():
    path = shared("cubes/llanos_colorchecker/d2_colorChecker30cm_dHyper.mat")
    np.testing.assert_array_equal(pixels(path), scipy.io.loadmat(path)["I_hyper"].transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("name", "options", "pages"),
    [
        ("ome_tiff/multi-channel.ome.tif", {}, slice(3)),
        ("imagej/2ch_ij.tif", {"time": 3}, slice(4, 6)),
        ("imagej/32x32x6x12-IJ-LUT.tif", {"time": 12}, slice(66, 72)),
        (
            "micromanager_ome/181003_multi_pos_time_course_1_MMStack.ome.tif",
            {"band_axis": "t", "position": 2},
            slice(1, 20, 2),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Overlapping tag")
def test_tiff_stacks(name, options, pages):
    path = shared(f"formats/{name}")
    ours = pixels(path, **options)
    with Image.open(path) as image:
        theirs = np.array([np.asarray(page) for page in ImageSequence.Iterator(image)])
    np.testing.assert_array_equal(ours, theirs[pages].astype(ours.dtype))


@pytest.mark.parametrize(
    ("name", "white"),
    [
        ("cgats_argyll/cc24_ref.cie", 100),
        ("cgats_various/CC_Avg30_spectrum_CGATS.txt", 1),
        ("cgats_various/Hoya.txt", 1),
        ("cgats_various/NikonCi-L.full.sp", 1),
    ],
)
def test_cgats(name, white):
    path = shared(f"formats/{name}")
    fields, table = re.findall(r"(?ms)^BEGIN_DATA\w*\s(.*?)^END_DATA", path.read_text(errors="replace"))
    columns = [index for index, field in enumerate(fields.split()) if re.search(r"\d{3}$", field)]
    rows = [line.split("\t" if "\t" in line else None) for line in table.splitlines()]
    theirs = np.array([[row[index] for index in columns] for row in rows if row], float)
    np.testing.assert_allclose(read_spectra(path).values * white, theirs)


@pytest.mark.parametrize("name", ["OO_comma.txt", "OceanView.txt", "avantes_export.ttt", "spec.csv"])
def test_spectrometer_exports(name):
    path = shared(f"formats/spectrometer_text/{name}")
    text = path.read_text(errors="replace").replace(",", " " if name.endswith("csv") else ".")
    theirs = np.array(re.findall(r"(?m)^([\d.E]+)[\t; ]+([-\d.E]+)\s*$", text), float)
    ours = read_spectra(path)
    np.testing.assert_allclose(np.column_stack([ours.wavelength_nm, ours.values[0] * 100]), theirs)


def test_table_cxf_and_library():
    path = shared("formats/csv_rit/CC_Classic_Reflectance_Data.csv")
    rows = list(csv.reader(path.read_text().splitlines()))
    np.testing.assert_array_equal(read_spectra(path).values.T, np.array(rows[1:], float)[:, 1:])
    path = shared("formats/cxf/sample.cxf")
    curves = [each.text.split() for each in ElementTree.parse(path).iterfind(".//{*}ReflectanceSpectrum")]
    np.testing.assert_array_equal(read_spectra(path).values, np.array(curves, float))
    path = shared("formats/envi_library/library_berlin.hdr")
    ours, theirs = read_spectra(path), spectral.io.envi.open(path, path.with_suffix(".sli"))
    np.testing.assert_allclose(ours.values * 10000, theirs.spectra)
    assert list(ours.names) == theirs.names


@pytest.mark.parametrize("folder", ["reflectance", "filters", "sensors", "lamps"])
def test_measured_tables(folder):
    for path in set(shared(folder).glob("*.csv")) - set(shared(folder).glob("*_meta.csv")):
        theirs = np.loadtxt(path, delimiter=",", skiprows=1, encoding="utf-8")
        ours = read_spectra(path)
        np.testing.assert_array_equal(np.column_stack([ours.wavelength_nm, ours.values.T]), theirs)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("envi_headwall/darkReference_arcgis.hdr", "header without its data"),
        ("envi_hyspex_and_others/HySpexNIR.hdr", "header without its data"),
        ("envi_hyspex_and_others/example2.hdr", "header without its data"),
        ("cgats_various/A70.ti3", "holds no spectra"),
        ("ciede2000_sharma_34.csv", "holds no spectra"),
    ],
)
def test_refusals(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        convert(shared(f"formats/{name}"), tmp_path / ("c.h5" if name.endswith("hdr") else "s.csv"))
