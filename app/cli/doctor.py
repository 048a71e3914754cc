"""`bandrig doctor`."""

import sys
from dataclasses import asdict
from pathlib import Path

from bandrig.analysis.errors import InputError
from bandrig.cli.common import BAD_INPUT, FAILED, Force, Json, Rehearse, progress_bar, show


def command(
    rig: str | None = None,
    *,
    rehearse: Rehearse = False,
    white_placed: bool = False,
    transcript: Path | None = None,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Connect and exercise a rig's devices, lighting each band briefly. Without a rig, list what is connected.

    Args:
        rig: A rig file, or the name of a shipped rig.
        white_placed: The white tile is on the stage already, so light it without asking, even with no terminal.
        transcript: Save the findings and every serial byte in this text file, for a bug report.
    """
    if rig is None:
        if rehearse or white_placed or transcript:
            raise InputError("--rehearse, --white-placed and --transcript need a rig, as in `bandrig doctor rig.yaml`.")
        from bandrig.drivers.survey import survey

        connected = survey()
        show(as_json, asdict(connected), str(connected))
        return 0

    from bandrig.acquire.tools.doctor import doctor

    with progress_bar() as progress:
        found = doctor(
            rig, rehearse=rehearse, white_placed=white_placed, transcript=transcript, force=force, progress=progress
        )
    data = {
        "rig": found.rig,
        "verdict": found.verdict,
        "devices": found.devices,
        "bands": [asdict(each) for each in found.bands],
        "findings": [asdict(each) for each in found.findings],
        "transcript": transcript,
    }
    show(as_json, data, str(found))
    sys.stdout.flush()
    for line in [*found.problems, *[f"Wrote {transcript}."] * bool(transcript)]:
        print(line, file=sys.stderr)
    return BAD_INPUT if found.only_the_file_is_wrong else FAILED if found.verdict == "fail" else 0
