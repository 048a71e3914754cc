"""`bandrig references`."""

from bandrig.acquire.checks.grading import findings, worst
from bandrig.acquire.references import capture_references
from bandrig.acquire.rig import open_rig
from bandrig.analysis.formats.output import check_output
from bandrig.cli.capturing import Rehearse, progress_listener, unchecked_line
from bandrig.cli.common import BAD_CAPTURE, Force, Json, Output, RigName, show, text_table


def command(
    rig: RigName, *, output: Output, rehearse: Rehearse = False, force: Force = False, as_json: Json = False
) -> int:
    """Meter each band, and store its dark and white for a series of objects.

    Args:
        output: The .h5 file to write, for `bandrig acquire --references`.
    """
    check_output(output, force)
    with open_rig(rig, rehearse=rehearse) as opened, progress_listener() as listener:
        result = capture_references(opened, output, force=force, listener=listener)
    bands = [
        {
            "name": name,
            "exposure_ms": band.exposure_ms,
            "frames": band.white_frames,
            "signal_counts": band.signal_counts,
            "verdict": worst(check.result for check in checks),
        }
        for (name, checks), band in zip(result.checks.items(), result.record.bands, strict=True)
    ]
    table = text_table(("Band", "Exposure, ms", "Frames", "White over dark", "Verdict"), map(dict.values, bands))
    lines = [table, *findings(result.checks), *unchecked_line(result.checks), f"Verdict: {result.verdict}."]
    checked = [
        band | {"checks": [each.model_dump() for each in checks]}
        for band, checks in zip(bands, result.checks.values(), strict=True)
    ]
    show(
        as_json,
        {"output": output, "verdict": result.verdict, "bands": checked},
        "\n".join([*lines, f"Wrote {output}."]),
    )
    return BAD_CAPTURE if result.verdict == "fail" else 0
