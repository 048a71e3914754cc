"""Sizes, numbers and sentences that read the same in every message, table, report and window."""

import re
from collections.abc import Sequence

NO_MEMORY = "There is not enough memory for this. Close other programs, or use a smaller part."


def by(shape: Sequence[int]) -> str:
    """A shape, as in 512 × 50."""
    return " × ".join(map(str, shape))


def unticked(text: str) -> str:
    """A message for a window, with quotation marks where the terminal's has backticks."""
    return re.sub(r"`([^`]+)`", r"“\1”", text)


def counted(count: int, noun: str) -> str:
    """A count with its regular noun, as in 1 row or 1,024 rows."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few names, as in "a, b and 3 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def cube_size(shape: Sequence[int]) -> str:
    """A (bands, rows, columns) shape in words."""
    return "{} of {} by {}".format(*map(counted, shape, ("band", "row", "column")))


def number_text(number: float) -> str:
    """Four significant digits, or the whole number where that is easier to read than an exponent."""
    return f"{number:,.0f}" if 9999.5 <= abs(number) < 1e9 else f"{number:,.4g}"
