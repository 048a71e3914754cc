"""What to do where a reader asks for an option that a command would not pass to it, as for a mask or a rig's curve."""

import re
from inspect import BoundArguments
from pathlib import Path

from bandrig.analysis.errors import InputError, UnusedOption

_OPTIONS = {
    "CubeOptions": ("--variable", "--band-axis", "--time", "--z", "--position", "--band-files", "--wavelengths"),
    "SpectraOptions": ("--unit", "--samples-in", "--sheet"),
}


def way_round(error: BaseException, call: BoundArguments | None) -> str:
    """A sentence to add to the message of an error that a command raised, or nothing if its remedy can be followed."""
    words = re.findall(r"--[a-z-]+", str(error))
    group = next((name for name, options in _OPTIONS.items() if set(words) & set(options)), None)
    source = _source(error)
    if call is None or group is None or source is None or "bandrig convert" in str(error):
        return ""
    taken = any(getattr(each.annotation, "__name__", "") == group for each in call.signature.parameters.values())
    # The options for spectra reach every file that the command names. Those for cubes reach only its first arguments.
    reached = _paths([*call.args, *(call.kwargs.values() if group == "SpectraOptions" else ())])
    if taken and any(source.is_relative_to(path) or source.stem == path.stem for path in reached):
        return ""
    output = "plain.csv" if group == "SpectraOptions" else "plain.h5"
    return f" No option reaches that file here: give it to `bandrig convert {source} {output}`, and use {output}."


def _source(error: BaseException | None) -> Path | None:
    """The file whose reader raised the error, or the error that led to it."""
    if not isinstance(error, InputError) or isinstance(error, UnusedOption):
        return None
    return Path(str(error.source)) if error.source else _source(error.__cause__)


def _paths(given: object) -> list[Path]:
    if isinstance(given, list | tuple):
        return [path for each in given for path in _paths(each)]
    return [Path(str(given).partition("#")[0])] if isinstance(given, str | Path) else []
