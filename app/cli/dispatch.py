"""Parse a command's arguments, run it, and turn what it raises into one message and an exit status."""

import errno
import inspect
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnusedCliTokensError

from bandrig.analysis.errors import InputError, UnusedOption, suggest
from bandrig.analysis.formats.reading import MAY_BE_KILLED
from bandrig.analysis.wording import NO_MEMORY
from bandrig.cli.common import BAD_INPUT, FAILED, INTERRUPTED
from bandrig.drivers.errors import Cancelled, DeviceError, SettingError
from bandrig.drivers.interrupts import endings_as_interrupts

_WITH_DEVICES = ("doctor", "references", "acquire", "live", "characterise", "emulate", "view")
_FAILED_WRITES: dict[int | None, str] = {
    errno.ENOSPC: "The disk is full. Make room on it.",
    errno.EFBIG: "The output is larger than a file may be there, as on FAT32. Write it to another disk.",
}
_OF_CUBES = ("--variable", "--band-axis", "--time", "--z", "--position", "--band-files", "--wavelengths")
_OF_SPECTRA = ("--unit", "--samples-in", "--sheet")


def dispatch(name: str, arguments: list[str], names: list[str]) -> int:
    """Run the command `name`, which returns None or its exit status."""
    for stream in (sys.stdout, sys.stderr):
        # Redirected output may be in a code page that lacks µ, and a file's name may be in none.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options: set[str] = set()
    first: Sequence[object] = ()
    try:
        if name not in names:
            raise InputError(f"There is no command {name!r}. {suggest(name, names)}")
        with _warnings_on_stderr(), endings_as_interrupts(), _killable(name not in _WITH_DEVICES):
            app = App(
                name="bandrig", version_flags=[], default_parameter=Parameter(negative=()), help_format="markdown"
            )
            app.command(import_module(f"bandrig.cli.{name}").command, name=name)
            command, bound, _ = app.parse_args([name, *arguments], exit_on_error=False, print_error=False)
            options, first = _options_of(command), bound.args
            return int(command(*bound.args, **bound.kwargs) or 0)
    except CycloptsError as error:
        return _report(f"{_in_words(error)} See `bandrig {name} --help`.", error, BAD_INPUT)
    except (InputError, SettingError) as error:
        return _report(f"{error}{_way_round(error, options, first, arguments)}", error, BAD_INPUT)
    except UnicodeEncodeError as error:
        name = error.object[max(error.start - 30, 0) : error.end + 30]
        return _report(f"A name or note is not UTF-8, in {name!a}. Rename or retype it.", error, BAD_INPUT)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (DeviceError, OSError) as error:
        # HDF5's own words for a full disk run to several lines of offsets.
        return _report(_FAILED_WRITES.get(getattr(error, "errno", None), str(error)), error, FAILED)
    except MemoryError as error:
        return _report(NO_MEMORY, error, FAILED)
    except (KeyboardInterrupt, Cancelled) as error:
        return _report(str(error) or "Interrupted.", error, INTERRUPTED)


@contextmanager
def _killable(allowed: bool) -> Iterator[None]:
    token = MAY_BE_KILLED.set(allowed)
    try:
        yield
    finally:
        MAY_BE_KILLED.reset(token)


def _options_of(command: Callable[..., object]) -> set[str]:
    """The options for reading files that a command takes."""
    kinds = {getattr(each.annotation, "__name__", "") for each in inspect.signature(command).parameters.values()}
    return {*(_OF_CUBES if "CubeOptions" in kinds else ()), *(_OF_SPECTRA if "SpectraOptions" in kinds else ())}


def _way_round(error: BaseException, options: set[str], first: Sequence[object], arguments: list[str]) -> str:
    """What to do where a reader asks for an option that the command would not pass to it, as to a mask's."""
    cause: BaseException | None = error
    while cause is not None and not getattr(cause, "source", None):
        cause = cause.__cause__
    asked = [word for word in re.findall(r"--[a-z-]+", str(error)) if word in (*_OF_CUBES, *_OF_SPECTRA)]
    if (
        not isinstance(cause, InputError)
        or not asked
        or isinstance(cause, UnusedOption)
        or "bandrig convert" in str(error)
    ):
        return ""
    source, spectra = Path(str(cause.source)), asked[0] in _OF_SPECTRA
    given = (
        arguments
        if spectra
        else [each for item in first for each in (item if isinstance(item, list | tuple) else [item])]
    )
    # A folder stands for the files in it, and an ENVI header for its data.
    named = any(
        source.is_relative_to(path) or source.stem == path.stem
        for path in (Path(str(each).split("#")[0]) for each in given)
    )
    if named and asked[0] in options:
        return ""
    output = "plain.csv" if spectra else "plain.h5"
    return f" No option reaches that file here: give it to `bandrig convert {source} {output}`, and use {output}."


def _in_words(error: CycloptsError) -> str:
    if isinstance(error, UnusedCliTokensError):
        words = " ".join(error.unused_tokens or ())
        return f"{words!r} belongs to no option. Leave it out, or quote a value that has spaces."
    if isinstance(error, MissingArgumentError) and error.argument and not (error.keyword or error.tokens_so_far):
        argument = error.argument
        name = argument.name if argument.field_info.is_keyword_only else argument.field_info.name.upper()
        return f"{name} is missing. {argument.parameter.help or ''}".strip()
    return str(error)


def _report(message: str, error: BaseException, status: int) -> int:
    print(f"bandrig: {message}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return status


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar redirects it while it is shown.
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        print(f"{prefix}{record.getMessage()}", file=sys.stderr)


@contextmanager
def _warnings_on_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("bandrig"), _StderrHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
