"""Parse a command's arguments, run it, and turn what it raises into one message and an exit status."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnusedCliTokensError

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.reading import MAY_BE_KILLED
from bandrig.analysis.wording import NO_MEMORY
from bandrig.cli.common import BAD_INPUT, FAILED, INTERRUPTED
from bandrig.cli.way_round import way_round
from bandrig.drivers.errors import Cancelled, DeviceError, SettingError
from bandrig.drivers.interrupts import endings_as_interrupts

_WITH_DEVICES = ("doctor", "references", "acquire", "live", "characterise", "emulate", "view")
_FAILED_WRITES: dict[int | None, str] = {
    errno.ENOSPC: "The disk is full. Make room on it.",
    errno.EFBIG: "The output is larger than a file may be there, as on FAT32. Write it to another disk.",
}


def dispatch(name: str, arguments: list[str], names: list[str], own_process: bool) -> int:
    """Run the command `name`, which returns None or its exit status."""
    for stream in (sys.stdout, sys.stderr):
        # Redirected output may be in a code page that lacks µ, and a file's name may be in none.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    bound = None
    try:
        if name not in names:
            raise InputError(f"There is no command {name!r}. {suggest(name, names)}")
        with _warnings_on_stderr(), endings_as_interrupts(), _killable(name not in _WITH_DEVICES):
            app = App(
                name="bandrig", version_flags=[], default_parameter=Parameter(negative=()), help_format="markdown"
            )
            app.command(import_module(f"bandrig.cli.{name}").command, name=name)
            command, bound, _ = app.parse_args([name, *arguments], exit_on_error=False, print_error=False)
            if own_process:
                _resume_collecting(rarely=name not in _WITH_DEVICES)
            return int(command(*bound.args, **bound.kwargs) or 0)
    except CycloptsError as error:
        return _report(f"{_in_words(error)} See `bandrig {name} --help`.", error, BAD_INPUT)
    except (InputError, SettingError) as error:
        return _report(f"{error}{way_round(error, bound)}", error, BAD_INPUT)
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


def _resume_collecting(rarely: bool) -> None:
    """Collect garbage from here on, but never search the libraries for it. Devices must be released in good time."""
    gc.freeze()
    gc.enable()
    if rarely:
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)


@contextmanager
def _killable(allowed: bool) -> Iterator[None]:
    token = MAY_BE_KILLED.set(allowed)
    try:
        yield
    finally:
        MAY_BE_KILLED.reset(token)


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
