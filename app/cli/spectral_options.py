"""The options that `calibrate` and `design` share."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import check_output, refuse_replacing
from bandrig.analysis.reflectance.library import NO_LIBRARY, Sets
from bandrig.analysis.spectra import Spectra
from bandrig.cli.inputs import SpectraOptions

Several = Annotated[Sequence[str], Parameter(consume_multiple=True)]
Range = Annotated[
    str | None, Parameter(name="--range", help="The wavelengths to estimate, as 400-700. By default 380-750 nm.")
]


def numbers(text: str, option: str, example: str, count: int | None = None) -> list[float]:
    """The numbers in an option's text, between commas, spaces, dashes, colons or an x."""
    parts = re.split(r"(?:[\s,;:xX×()]|(?<=\d)-)+", text)
    try:
        found = [float(part) for part in parts if part]
    except ValueError:
        found = []
    if not found or (count and len(found) != count) or not all(abs(each) < 1e9 for each in found):
        raise InputError(f"{option} is {text!r}, but it should be like {example}.")
    return found


def wavelength_range(text: str | None) -> tuple[float, float] | None:
    """The value of --range."""
    if text is None:
        return None
    low, high = sorted(numbers(text, "--range", "400-700", 2))
    return low, high


def read_all(reading: SpectraOptions, *lists: Sequence[str]) -> list[list[Spectra]]:
    """The sets of each list. An option for reading must apply to one of them at least."""
    sets = iter(reading.read_each([source for each in lists for source in each]))
    return [list(islice(sets, len(each))) for each in lists]


def read_with_library(
    reading: SpectraOptions, library: Sequence[str], *lists: Sequence[str]
) -> tuple[Sets, list[list[Spectra]]]:
    """The value of a --library that supports a calibration, and `read_all` of the other lists."""
    none = list(library) == [NO_LIBRARY]
    sets, *others = read_all(reading, [] if none else library, *lists)
    return NO_LIBRARY if none else sets, others


def checked_report(output: Path, force: bool, suffixes: Sequence[str], inputs: Sequence[object] = ()) -> Path:
    """Where the report of `output` goes. Both are checked before any work is done."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output} must end in {' or '.join(suffixes)}.")
    refuse_replacing(output, inputs)
    check_output(output, force)
    return check_output(output.with_suffix(".html"), force)
