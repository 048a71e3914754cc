"""The operator's window, over `acquire.live.session.LiveSession`. `words` and `stills` need no Qt."""

from pathlib import Path

from bandrig.acquire.live.session import IDLE_S, LiveSession
from bandrig.acquire.rig.file import RigLike
from bandrig.analysis.formats.output import PathLike, check_output
from bandrig.report.beside import report_beside
from bandrig.window.start import application, run_window


def live(
    rig: RigLike,
    output: PathLike = ".",
    *,
    references: PathLike | None = None,
    operator: str = "",
    idle_s: float = IDLE_S,
    rehearse: bool = False,
    setup: str | None = None,
    report: bool = True,
) -> None:
    """Show the window until it is closed. Cubes and references go into the folder `output`.

    A bad rig file, folder or references file is refused at once. A device that fails gives its message in the window.
    """
    session = LiveSession(
        rig,
        output,
        references=references,
        idle_s=idle_s,
        rehearse=rehearse,
        setup=setup,
        report=write_report if report else None,
    )
    # No device is opened for a window that cannot be.
    application()
    check_output(output, force=True, folder=True)
    from bandrig.window.live.display_loss import on_display_loss
    from bandrig.window.live.widget import LiveWindow

    with session, on_display_loss(session.close):
        run_window(lambda: LiveWindow(session, operator))


def write_report(cube: Path) -> None:
    """Write the HTML report beside a cube."""
    from bandrig.report.capture import write_capture_report

    write_capture_report(cube, report_beside(cube, force=False))
