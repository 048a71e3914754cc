"""`bandrig live`."""

from pathlib import Path

from bandrig.acquire.live.session import IDLE_S
from bandrig.cli.capturing import NoReport, SetupName
from bandrig.cli.common import Output, Rehearse, RigName
from bandrig.window.live import live


def command(
    rig: RigName,
    *,
    output: Output = Path(),
    references: Path | None = None,
    setup: SetupName = None,
    operator: str = "",
    idle_s: float = IDLE_S,
    rehearse: Rehearse = False,
    no_report: NoReport = False,
) -> None:
    """Open the window for focusing and guided capture. F1 there lists the keys.

    Args:
        output: The folder for cubes and references. Each gets a new name there, so no file is replaced.
        references: A file from `bandrig references`, to start with.
        operator: Who takes the cubes.
        idle_s: Take the light off when live view has not been used for this many seconds.
    """
    live(
        rig,
        output,
        references=references,
        operator=operator,
        idle_s=idle_s,
        rehearse=rehearse,
        setup=setup,
        report=not no_report,
    )
