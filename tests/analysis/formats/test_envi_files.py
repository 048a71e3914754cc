import json
import shutil
import subprocess

import numpy as np
import pytest
import spectral.io.envi
from formats_support import AWKWARD_NAMES, described_cube, pixels, planted, refused_in_little_memory

from bandrig import Cube, InputError, open_cube, read_spectra, save_cube

TRUTH = planted()
SIZES = "ENVI\nsamples = 12\nlines = 10\nbands = 3\ndata type = 12\ninterleave = bsq\n"


def envi(folder, more="", header=SIZES, content=None, name="c.img"):
    (folder / "c.hdr").write_text(header + more, encoding="utf-8")
    (folder / name).write_bytes(TRUTH.tobytes() if content is None else content)
    return folder / "c.hdr"


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("byteorder", [0, 1])
@pytest.mark.parametrize("dtype", ["i2", "u4", "f4", "f8"])
def test_what_spectral_python_writes_is_read(tmp_path, interleave, byteorder, dtype):
    image = TRUTH.astype(dtype).transpose(1, 2, 0)
    spectral.io.envi.save_image(str(tmp_path / "c.hdr"), image, interleave=interleave, byteorder=byteorder)
    np.testing.assert_array_equal(pixels(tmp_path / "c.hdr"), TRUTH.astype(dtype), strict=True)


def test_a_vendors_header_is_read(tmp_path):
    header = (
        "ENVI\r\ndescription = {\r\nbands = 99, gain = 2\r\n}\r\n;lines = 5\r\nSamples=12\r\nlines   = 10 ; frames\r\n"
        "BANDS = 3\r\nheader offset = 7\r\ndata type = 12\r\ninterleave = BSQ\r\nWavelength Units = Micrometers\r\n"
        "Wavelength = {\r\n0.4\r\n,0.55\r\n; a remark\r\n,0.7,\r\n}\r\nfwhm = {0.01, 0.01, 0.02}\r\n\0"
    )
    cube = open_cube(envi(tmp_path, header=header, content=b"HYSPEX\0" + TRUTH.tobytes(), name="c.hyspex"))
    np.testing.assert_array_equal(cube.data, TRUTH)
    assert (cube.wavelength_nm.tolist(), cube.fwhm_nm.tolist()) == ([400, 550, 700], [10, 10, 20])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("wavelength = {0.4, 0.5, 0.625}", [400, 500, 625]),
        ("wavelength units = Micrometers\nwavelength = {400, 500, 625}", [400, 500, 625]),
        ("wavelength units = Wavenumber\nwavelength = {25000, 20000, 16000}", [400, 500, 625]),
        ("band names = {400.0 Nanometers, 500.0 Nanometers, 625.0 Nanometers}", [400, 500, 625]),
        ("wavelength units = Unknown\nwavelength = {1, 2, 3}", None),
    ],
)
def test_wavelengths_come_in_nanometres(tmp_path, lines, expected):
    np.testing.assert_equal(open_cube(envi(tmp_path, lines)).wavelength_nm, expected)


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_an_unstated_byte_order_is_found(tmp_path, dtype):
    np.testing.assert_array_equal(pixels(envi(tmp_path, content=TRUTH.astype(dtype).tobytes())), TRUTH)


def test_ignored_values_and_scale_factors_are_applied(tmp_path):
    cube = open_cube(envi(tmp_path, "data ignore value = 5\nreflectance scale factor = 1000"))
    np.testing.assert_allclose(cube.data, np.where(TRUTH == 5, np.nan, TRUTH / 1000), 1e-6)
    assert cube.quantity == "reflectance"
    scaled = pixels(envi(tmp_path, "data gain values = {1, 2, 3}\ndata offset values = {0, 0, -1}"))
    np.testing.assert_array_equal(scaled, [TRUTH[0], TRUTH[1] * 2, TRUTH[2] * 3 - 1])


@pytest.mark.parametrize("name", ["c", "c.RAW", "c.dat", "c.cue"])
def test_the_header_the_data_or_the_folder_may_be_named(tmp_path, name):
    envi(tmp_path, name=name)
    (tmp_path / "preview.png").touch()
    for path in (tmp_path / "c.hdr", tmp_path / name, tmp_path):
        np.testing.assert_array_equal(pixels(path), TRUTH)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lines = 10", "lines = 100000000000", "need 7,200,000,000,000 bytes, but the file has 720"),
        ("lines = 10", "lines = ten", "not a whole number"),
        ("lines = 10\n", "", "no `lines =`"),
        ("data type = 12", "data type = 1", "holds 720 bytes.*only 360"),
        ("data type = 12", "data type = 6", "real number types"),
        ("interleave = bsq\n", "", "interleave"),
        ("bsq\n", "bsq\nwavelength = {400, 500}", "2 wavelengths for 3 bands"),
        ("bsq\n", "bsq\nwavelength = {400, 500,", "never closed"),
        ("ENVI", "NROWS 10", "ESRI"),
    ],
)
def test_a_wrong_header_is_refused_by_cause(tmp_path, old, new, cause):
    with refused_in_little_memory(cause):
        open_cube(envi(tmp_path, header=SIZES.replace(old, new)))


@pytest.mark.parametrize(
    ("lost", "left", "cause"), [("c.img", "c.hdr", "without its data"), ("c.hdr", "c.img", "without its ENVI header")]
)
def test_half_a_pair_is_refused(tmp_path, lost, left, cause):
    envi(tmp_path)
    (tmp_path / lost).unlink()
    with pytest.raises(InputError, match=cause):
        open_cube(tmp_path / left)


def test_the_header_of_other_data_is_never_replaced(tmp_path):
    envi(tmp_path, name="c.raw")
    with pytest.raises(InputError, match=r"header of c\.raw"):
        save_cube(described_cube(), tmp_path / "c.bil", force=True)


@pytest.mark.parametrize("name", ["c.img", "c.bil", "c.bip"])
def test_spectral_python_reads_ours(tmp_path, name):
    cube = described_cube()
    save_cube(cube, tmp_path / name)
    image = spectral.io.envi.open(tmp_path / "c.hdr", tmp_path / name)
    np.testing.assert_array_equal(image[:, :, :].transpose(2, 0, 1), cube.data)
    assert (image.bands.centers, image.bands.bandwidths) == ([460, 540.5, 680], [10, 12, 40])
    assert image.metadata["band names"] == [*AWKWARD_NAMES[:2], "a%2Cb%7D"]


@pytest.mark.skipif(not shutil.which("gdal_translate"), reason="GDAL is not installed")
@pytest.mark.parametrize("name", ["c.img", "c.bil", "c.bip"])
def test_gdal_reads_ours(tmp_path, name):
    import tifffile

    cube = described_cube()
    save_cube(cube, tmp_path / name)
    subprocess.run(["gdal_translate", "-q", "-co", "INTERLEAVE=BAND", name, "g.tif"], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "g.tif"), cube.data)
    assert open_cube(tmp_path / "g.tif").wavelength_nm.tolist() == [460, 540.5, 680]
    bands = json.loads(subprocess.check_output(["gdalinfo", "-json", tmp_path / name]))["bands"]
    assert not {band.get("colorInterpretation") for band in bands} & {"Red", "Green", "Blue"}


def test_a_spectral_library_is_spectra_and_no_cube(tmp_path):
    values = np.array([[1000, 2000, 3000], [9000, 8000, 7000]], "f4")
    header = {"wavelength": [0.4, 0.5, 0.6], "spectra names": ["a b", "c"], "reflectance scale factor": 10000}
    spectral.io.envi.SpectralLibrary(values, header).save(str(tmp_path / "lib"))
    spectra = read_spectra(tmp_path / "lib.sli")
    assert (spectra.names, spectra.wavelength_nm.tolist()) == (("a b", "c"), [400, 500, 600])
    np.testing.assert_allclose(spectra.values, values / 10000)
    with pytest.raises(InputError, match="spectral library"):
        open_cube(tmp_path / "lib.hdr")
    save_cube(Cube(TRUTH), tmp_path / "c.hdr")
    with pytest.raises(InputError, match="image cube"):
        read_spectra(tmp_path / "c.hdr")
