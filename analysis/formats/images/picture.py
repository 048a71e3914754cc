"""PNG, JPEG, BMP and PGM images."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.lazy import LazyArray, without_alpha
from bandrig.analysis.formats.images.raw import Scratch, deferred, file_source, oriented, raw_array
from bandrig.analysis.formats.reading import refusing_damage, require_size
from bandrig.analysis.wording import by

_DEEP_MODES = {"I;16": np.uint16, "I;16B": np.uint16, "I": np.int32, "F": np.float32}


def picture_array(path: Path, scratch: Scratch) -> LazyArray:
    """An image as viewers show it, as (channel, row, column). It is unpacked into `scratch` when first read."""
    path = path.absolute()
    with refusing_damage(path, "an image"), _opened(path) as image:
        if image.format == "PPM" and (plain := _binary_netpbm(path, image)) is not None:
            return plain
        count = 3 if image.mode in ("RGB", "RGBA", "CMYK", "YCbCr") else 1
        dtype = np.dtype(_DEEP_MODES.get(image.mode, np.uint8))
        # Pillow would cut 16-bit colour to 8 bits.
        deep_colour = image.format == "PNG" and image.mode not in _DEEP_MODES and ";16" in str(image.tile[0].args)
        alpha = image.mode in ("RGBA", "LA")
        dtype, shape = np.dtype(np.uint16) if deep_colour else dtype, (count + alpha, image.height, image.width)
        # Asking a PNG for its Exif would unpack it.
        exif = Image.Exif()
        exif.load(image.info.get("exif", b""))
        image.verify()

    def blocks() -> Iterator[NDArray[Any]]:
        with refusing_damage(path, "an image"), _opened(path) as image:
            if deep_colour:
                from imagecodecs import png_decode

                pixels = png_decode(path.read_bytes())
                yield pixels[..., : shape[0]] if pixels.shape[2] > 2 else pixels[..., [0, 0, 0, 1]]
                return
            # A palette of greys is a way to pack levels. One of colours only shows them, or shows labels.
            greys = image.mode == "P" and not np.ptp(np.reshape(image.getpalette(), (-1, 3)), axis=1).any()
            for top in range(0, shape[1], 256):
                part = image.crop((0, top, shape[2], min(top + 256, shape[1])))
                pixels = np.asarray(
                    part.convert("L") if greys else part if count == 1 or alpha else part.convert("RGB")
                )
                yield np.atleast_3d(pixels)[..., : shape[0]].astype(dtype, copy=False)

    stored = deferred(shape, dtype, lambda: raw_array(scratch, scratch.append(blocks()), shape, dtype, "rcb"))
    return oriented(without_alpha(stored, path) if alpha else stored, exif.get(ExifTags.Base.Orientation, 1), path)


def _binary_netpbm(path: Path, image: Any) -> LazyArray | None:
    """The stored counts of a PGM or PPM file. Pillow would stretch 12 bits to 16."""
    codec, _, offset, arguments = image.tile[0]
    if codec != "ppm":
        return None
    shape, dtype = (len(image.getbands()), image.height, image.width), np.dtype(">u2" if arguments[-1] > 255 else "u1")
    require_size(path, offset + math.prod(shape) * dtype.itemsize, f"{by(shape[1:])} pixels")
    return raw_array(file_source(path), offset, shape, dtype, "rcb")


def _opened(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=("PNG", "JPEG", "BMP", "PPM"))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} claims too many pixels ({error}) Save so large an image as TIFF.") from error
