"""The options that `calibrate` and `design` share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import check_output, refuse_replacing
from bandrig.analysis.reflectance.library import NO_LIBRARY, Sets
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


def sharing(reading: SpectraOptions, *sources: str | None) -> SpectraOptions:
    """The options for a command that reads all of these. Words that name no spectra are passed over."""
    return reading.among(*(each for each in sources if each != NO_LIBRARY))


def library_of(sources: Sequence[str], reading: SpectraOptions) -> Sets:
    """The value of a --library that supports a calibration."""
    return NO_LIBRARY if list(sources) == [NO_LIBRARY] else [reading.read(source) for source in sources]


def checked_report(output: Path, force: bool, suffixes: Sequence[str], inputs: Sequence[object] = ()) -> Path:
    """Where the report of `output` goes. Both are checked before any work is done."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output} must end in {' or '.join(suffixes)}.")
    refuse_replacing(output, inputs)
    check_output(output, force)
    return check_output(output.with_suffix(".html"), force)
