"""The raw pixel formats. They are decoded here because harvesters gets two wrong and leaves padding in."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.drivers.interfaces import Bayer, Frame


@dataclass(frozen=True)
class PixelFormat:
    """
    Attributes:
        code: Its number in the Pixel Format Naming Convention.
        bits: How many carry the value.
        stored_bits: How many a pixel takes in the buffer.
        packing: `stream` runs from the lowest bit up; `pairs` is GigE Vision's two pixels in three bytes.
        bayer: A colour sensor's pattern, at the top left of the image as it is sent.
    """

    name: str
    code: int
    bits: int
    stored_bits: int
    packing: Literal["none", "stream", "pairs"] = "none"
    bayer: Bayer | None = None


_MONO = (
    PixelFormat("Mono8", 0x01080001, 8, 8),
    PixelFormat("Mono10", 0x01100003, 10, 16),
    PixelFormat("Mono10p", 0x010A0046, 10, 10, "stream"),
    PixelFormat("Mono10Packed", 0x010C0004, 10, 12, "pairs"),
    PixelFormat("Mono12", 0x01100005, 12, 16),
    PixelFormat("Mono12p", 0x010C0047, 12, 12, "stream"),
    PixelFormat("Mono12Packed", 0x010C0006, 12, 12, "pairs"),
    PixelFormat("Mono14", 0x01100025, 14, 16),
    PixelFormat("Mono14p", 0x010E0104, 14, 14, "stream"),
    PixelFormat("Mono16", 0x01100007, 16, 16),
)
_BAYER_CODES = {
    "Mono8": (0x09, 0x08, 0x0A, 0x0B),
    "Mono10": (0x0D, 0x0C, 0x0E, 0x0F),
    "Mono10p": (0x58, 0x56, 0x54, 0x52),
    "Mono10Packed": (0x27, 0x26, 0x28, 0x29),
    "Mono12": (0x11, 0x10, 0x12, 0x13),
    "Mono12p": (0x59, 0x57, 0x55, 0x53),
    "Mono12Packed": (0x2B, 0x2A, 0x2C, 0x2D),
    "Mono14": (0x10A, 0x109, 0x10B, 0x10C),
    "Mono14p": (0x106, 0x105, 0x107, 0x108),
    "Mono16": (0x2F, 0x2E, 0x30, 0x31),
}
"""The low half of the codes of the mosaics that are stored like a monochrome format, in the order of `Bayer`."""

FORMATS = _MONO + tuple(
    replace(mono, name=mono.name.replace("Mono", f"Bayer{bayer[:2]}"), code=mono.code & ~0xFFFF | code, bayer=bayer)
    for mono in _MONO
    for bayer, code in zip(get_args(Bayer), _BAYER_CODES[mono.name], strict=True)
)
"""Each kind in rising depth, and within a depth the quickest to decode first."""


def choose_format(offered: list[PixelFormat], sensor_bits: int | None) -> PixelFormat:
    """The narrowest format that holds the sensor's bits, or else the deepest.

    Where the sensor's depth is unknown, 16 bits come after 10 to 14, since they are mostly one of those padded.
    """
    if sensor_bits:
        return next((each for each in offered if each.bits >= sensor_bits), max(offered, key=lambda each: each.bits))
    return max(offered, key=lambda each: (8 < each.bits < 16, each.bits))


def image_bytes(form: PixelFormat, rows: int, columns: int, padding: int) -> int:
    """How many bytes an image needs. The last line's padding may be left out."""
    if padding:
        return rows * (math.ceil(columns * form.stored_bits / 8) + padding) - padding
    return math.ceil(rows * columns * form.stored_bits / 8)


def decode(data: NDArray[np.uint8], form: PixelFormat, rows: int, columns: int, padding: int = 0) -> Frame:
    """A new (row, column) array from at least `image_bytes` of data. `padding` is the bytes after each line."""
    data = data[: image_bytes(form, rows, columns, padding)]
    if padding:
        line_bytes = math.ceil(columns * form.stored_bits / 8)
        lines = np.lib.stride_tricks.sliding_window_view(data, line_bytes)[:: line_bytes + padding]
    else:
        # Without padding, a packed line may end in the middle of a byte, so the image is one long line.
        lines = data[np.newaxis]
    if form.packing == "none":
        return lines.copy().view("u1" if form.stored_bits == 8 else "<u2").reshape(rows, columns)
    pixels = _unpack(lines, form)[:, : columns if padding else rows * columns]
    return np.ascontiguousarray(pixels).reshape(rows, columns)


def _unpack(lines: NDArray[np.uint8], form: PixelFormat) -> Frame:
    group_bits = math.lcm(form.stored_bits, 8)
    if spare := -lines.shape[1] % (group_bits // 8):
        lines = np.pad(lines, ((0, 0), (0, spare)))
    groups = lines.reshape(len(lines), -1, group_bits // 8)
    octets = [groups[..., index].astype(np.uint16) for index in range(group_bits // 8)]
    pixels = np.empty((*groups.shape[:2], group_bits // form.stored_bits), np.uint16)
    if form.packing == "pairs":
        low_bits = form.bits - 8
        mask = (1 << low_bits) - 1
        pixels[..., 0] = octets[0] << low_bits | octets[1] & mask
        pixels[..., 1] = octets[2] << low_bits | octets[1] >> 4 & mask
    else:
        for index in range(pixels.shape[2]):
            first, skipped = divmod(index * form.bits, 8)
            value = octets[first] >> skipped | octets[first + 1] << 8 - skipped
            if skipped + form.bits > 16:
                value |= octets[first + 2] << 16 - skipped
            pixels[..., index] = value & (1 << form.bits) - 1
    return pixels.reshape(len(lines), -1)
