import zlib

import numpy as np
import pytest
import tifffile
from formats_support import AWKWARD_NAMES, described_cube, pixels, planted, refused_in_little_memory
from PIL import Image

from bandrig import InputError, open_cube, save_cube

TRUTH = planted((5, 40, 50))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"ome": True, "metadata": {"axes": "CYX"}},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 7},
        {"compression": "zlib", "tile": (16, 32)},
        {"planarconfig": "separate"},
        {"planarconfig": "separate", "compression": "packbits", "tile": (16, 16)},
    ],
    ids=str,
)
def test_a_stack_is_read_however_it_is_stored(tmp_path, options):
    tifffile.imwrite(tmp_path / "c.tif", TRUTH, photometric="minisblack", **options)
    np.testing.assert_array_equal(pixels(tmp_path / "c.tif"), TRUTH, strict=True)


@pytest.mark.parametrize("options", [{}, {"planarconfig": "contig"}, {"planarconfig": "contig", "compression": "zlib"}])
def test_bands_may_come_last(tmp_path, options):
    tifffile.imwrite(tmp_path / "c.tif", TRUTH.transpose(1, 2, 0), photometric="minisblack", **options)
    np.testing.assert_array_equal(pixels(tmp_path / "c.tif"), TRUTH)


def test_stacks_written_a_page_at_a_time(tmp_path):
    first, *rest = map(Image.fromarray, TRUTH)
    first.save(tmp_path / "pillow.tif", save_all=True, append_images=rest)
    for band in TRUTH:
        tifffile.imwrite(tmp_path / "appended.tif", band, append=True)
    for name in ("pillow.tif", "appended.tif"):
        np.testing.assert_array_equal(pixels(tmp_path / name), TRUTH)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_time_and_depth_must_be_chosen(tmp_path, kind):
    stack, path = planted((2, 3, 4, 6, 7)), tmp_path / "c.tif"
    tifffile.imwrite(path, stack, metadata={"axes": "TZCYX"}, photometric="minisblack", **{kind: True})
    with pytest.raises(InputError, match=r"2 time points and 3 z slices.*--time.*--z"):
        open_cube(path)
    with pytest.raises(InputError, match="--z 4 is not in"):
        open_cube(path, time=1, z=4)
    np.testing.assert_array_equal(pixels(path, time=2, z=3), stack[1, 2])


def test_time_points_are_bands_only_when_the_user_says_so(tmp_path):
    tifffile.imwrite(tmp_path / "c.tif", TRUTH, ome=True, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="--band-axis t"):
        open_cube(tmp_path / "c.tif")
    np.testing.assert_array_equal(pixels(tmp_path / "c.tif", band_axis="t"), TRUTH)
    np.testing.assert_array_equal(pixels(tmp_path / "c.tif", wavelength_nm="400-800:100"), TRUTH)


def test_one_of_several_positions_is_chosen(tmp_path):
    with tifffile.TiffWriter(tmp_path / "c.ome.tif") as file:
        for position in range(2):
            file.write(TRUTH + position, metadata={"axes": "CYX"})
    with pytest.raises(InputError, match="2 positions"):
        open_cube(tmp_path / "c.ome.tif")
    np.testing.assert_array_equal(pixels(tmp_path / "c.ome.tif", position=2), TRUTH + 1)


def test_imagej_labels_and_scale_are_kept(tmp_path):
    metadata = {"axes": "ZYX", "unit": "um", "Labels": [f"vase_{nm}nm.tif" for nm in range(400, 900, 100)]}
    tifffile.imwrite(tmp_path / "c.tif", TRUTH, imagej=True, resolution=(1 / 14, 1 / 14), metadata=metadata)
    cube = open_cube(tmp_path / "c.tif")
    assert (cube.wavelength_nm.tolist(), cube.pixel_size_um) == ([400, 500, 600, 700, 800], 14)


def test_ome_channels_and_units_are_kept(tmp_path):
    channels = {"Name": list("abcde"), "EmissionWavelength": [400, 500, 600, 700, 800]}
    metadata = {"axes": "CYX", "Channel": channels, "PhysicalSizeX": 0.014, "PhysicalSizeXUnit": "mm"}
    tifffile.imwrite(tmp_path / "c.ome.tif", TRUTH, metadata=metadata)
    cube = open_cube(tmp_path / "c.ome.tif")
    assert (cube.names, cube.wavelength_nm[1], cube.pixel_size_um) == (tuple("abcde"), 500, 14)


def test_our_ome_tiff_is_valid_and_never_rgb(tmp_path):
    import ome_types

    cube = described_cube()
    save_cube(cube, tmp_path / "c.ome.tif")
    described = ome_types.from_tiff(tmp_path / "c.ome.tif", validate=True).images[0].pixels
    assert (described.physical_size_x, described.physical_size_x_unit.value) == (14, "µm")
    assert tuple(channel.name for channel in described.channels) == AWKWARD_NAMES
    assert [channel.emission_wavelength for channel in described.channels] == [460, 540.5, 680]
    with tifffile.TiffFile(tmp_path / "c.ome.tif") as file:
        assert (file.series[0].axes, file.pages.first.photometric.name) == ("CYX", "MINISBLACK")
        np.testing.assert_array_equal(file.asarray(), cube.data)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}])
def test_a_page_may_not_claim_terabytes(tmp_path, options):
    tifffile.imwrite(tmp_path / "c.tif", TRUTH[0], metadata=None, **options)
    with tifffile.TiffFile(tmp_path / "c.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(10**6, dtype="I")
    with refused_in_little_memory("2,000,000,000"):
        open_cube(tmp_path / "c.tif")


@pytest.mark.parametrize(("kind", "old"), [("ome", 'SizeC="5"'), ("imagej", "channels=5")])
@pytest.mark.parametrize("claimed", ["6", "999999999"])
def test_a_description_may_not_claim_more_planes(tmp_path, kind, old, claimed):
    path = tmp_path / "c.tif"
    tifffile.imwrite(path, TRUTH, metadata={"axes": "CYX"}, **{kind: True})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(old, old.replace("5", claimed)))
    with refused_in_little_memory("planes|damaged"):
        open_cube(path)


@pytest.mark.parametrize("options", [{"metadata": None, "compression": "zlib"}, {"imagej": True}, {}])
def test_a_stack_cut_between_pages_does_not_lose_bands_silently(tmp_path, options):
    path = tmp_path / "c.tif"
    tifffile.imwrite(path, TRUTH, **options)
    with tifffile.TiffFile(path) as file:
        end = file.pages[3].dataoffsets[0] if not options.get("compression") else file.pages[3].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(InputError, match="cut short"):
        open_cube(path)


def test_a_dataset_spread_over_files_is_one_cube(tmp_path):
    names = [f"vase_C{band}.ome.tif" for band in (2, 0, 1)]
    channels = "".join(f'<Channel ID="Channel:0:{c}" Name="{name}"/>' for c, name in enumerate("xyz"))
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate(names)
    )
    for band, name in enumerate(names):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{band}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="50" SizeY="40" SizeC="3" SizeZ="1" SizeT="1">{channels}{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / name, TRUTH[band], description=xml, metadata=None)
    for path in (tmp_path, *(tmp_path / name for name in names)):
        np.testing.assert_equal((pixels(path), open_cube(path).names), (TRUTH[:3], tuple("xyz")))
    (tmp_path / names[2]).unlink()
    with pytest.raises(InputError, match="all of its files"):
        open_cube(tmp_path / names[0])


def test_previews_and_masks_are_no_bands(tmp_path, caplog):
    caplog.set_level("INFO", "bandrig")
    with tifffile.TiffWriter(tmp_path / "c.tif") as file:
        file.write(TRUTH, photometric="minisblack", planarconfig="separate", metadata=None)
        file.write(TRUTH[0] > 5, photometric="mask", subfiletype=4, metadata=None)
        file.write(TRUTH[0, ::2, ::2], subfiletype=1, metadata=None)
    np.testing.assert_array_equal(pixels(tmp_path / "c.tif"), np.where(TRUTH[0] > 5, TRUTH, np.nan))
    assert "transparent pixels" in caplog.text


def test_a_strip_that_unpacks_too_short_is_not_filled_with_zeros(tmp_path):
    short = zlib.compress(TRUTH[0].tobytes()[: -7 * TRUTH.itemsize])
    layout = {"shape": TRUTH[0].shape, "dtype": TRUTH.dtype, "rowsperstrip": len(TRUTH[0]), "compression": "zlib"}
    tifffile.imwrite(tmp_path / "c.tif", iter([short]), **layout)
    with pytest.raises(InputError, match="damaged"), open_cube(tmp_path / "c.tif") as cube:
        cube.data[0]
