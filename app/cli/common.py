"""The options and the output that all commands share."""

import json
import math
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import number_text

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Force = Annotated[bool, Parameter(help="Replace an existing output, once the new one is complete.")]
Json = Annotated[bool, Parameter(name="--json", help="Print the result as one JSON object.")]
Rehearse = Annotated[bool, Parameter(help="Talk to emulators and a simulated camera, whatever the rig file names.")]
Fields = Annotated[
    list[str] | None,
    Parameter(
        name="--field", help="One of the lab's own fields, as in --field 'rights=CC BY 4.0'. It may be repeated."
    ),
]
RigName = Annotated[str, Parameter(help="A rig file, or the name of a shipped rig.")]

FAILED, BAD_INPUT, BAD_CAPTURE, INTERRUPTED = 1, 2, 3, 130

QUIET_S = 1.0
LOG_INTERVAL_S = 5.0


def lab_fields(given: Iterable[str] | None) -> dict[str, str]:
    """What each `--field KEY=VALUE` says."""
    fields = {}
    for text in given or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise InputError(f"--field {text!r} needs a name and a value, as in --field accession=1921.4.")
        fields[key] = value
    return fields


def show(as_json: bool, data: Mapping[str, Any], text: str) -> None:
    """Print a command's result on stdout: `data` with --json, otherwise `text`."""
    print(json.dumps(_plain(data)) if as_json else text)


def text_table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Columns for a terminal, the first to the left and the others to the right."""
    cells = [header, *([_cell(value) for value in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells)


def _cell(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, float):
        return number_text(value)
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def _plain(value: Any) -> Any:
    """JSON has no arrays of ours, no paths and no NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Progress on stderr: a bar in a terminal, elsewhere a line every few seconds. Quick work shows nothing."""
    due_s, bar = time.monotonic() + QUIET_S, None

    def update(task: str, done: int, total: int) -> None:
        nonlocal due_s, bar
        if time.monotonic() < due_s:
            return
        if not sys.stderr.isatty() and bar is None:
            print(f"{task}: {done} of {total}", file=sys.stderr)
            due_s = time.monotonic() + LOG_INTERVAL_S
        elif done < total:
            from rich.markup import escape

            bar = bar or _terminal_bar()
            bar.update(bar.task_ids[0], description=escape(task), completed=done, total=total)
            bar.start()
        elif bar:
            # A prompt may follow a finished task, and a live bar would draw over it.
            bar.stop()

    try:
        yield update
    finally:
        if bar:
            bar.stop()


def _terminal_bar() -> Any:
    """Made only once it is needed, since importing it is a twentieth of a small command's time."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    return bar
