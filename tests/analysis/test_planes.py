import numpy as np
import pytest
import tifffile
from PIL import Image

from bandrig import InputError
from bandrig.analysis.multivariate import read_image

MASK = np.random.default_rng(0).random((9, 14)) > 0.7
GREY = MASK.astype(np.uint8) * 255


def indexed(indices, palette):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    return image


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("bits.png", Image.fromarray(MASK).save),
        ("grey.bmp", Image.fromarray(GREY).save),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257).save),
        ("colour.png", Image.fromarray(GREY).convert("RGBA").save),
        ("colour.tif", Image.fromarray(GREY).convert("RGB").save),
        ("green.png", Image.fromarray(np.dstack([0 * GREY, GREY, 0 * GREY])).save),
        ("white-first.png", indexed(~MASK, [255, 255, 255, 0, 0, 0]).save),
        ("coloured-labels.png", indexed(MASK, [0, 90, 200, 200, 0, 0]).save),
        ("float.tif", lambda path: tifffile.imwrite(path, MASK.astype(np.float32))),
        ("array.npy", lambda path: np.save(path, MASK)),
    ],
)
def test_a_mask_is_the_same_however_it_was_saved(name, save, tmp_path):
    save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.shape == MASK.shape
    assert np.array_equal(image[:] > 0, MASK)
    assert np.array_equal(image[2:7:2, 1:] > 0, MASK[2:7:2, 1:])


def test_several_colours_are_refused(tmp_path):
    Image.fromarray(np.dstack([GREY, ~GREY, GREY])).save(tmp_path / "y.png")
    with pytest.raises(InputError, match="grey image"):
        read_image(tmp_path / "y.png")
