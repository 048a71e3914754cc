"""`bandrig references`."""

from bandrig.acquire.capture.references import capture_references
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import load_rig
from bandrig.acquire.rig.setups import with_setup
from bandrig.analysis.formats.output import check_output
from bandrig.cli.capturing import SetupName, progress_listener, show_references
from bandrig.cli.common import Force, Json, Output, Rehearse, RigName


def command(
    rig: RigName,
    *,
    output: Output,
    setup: SetupName = None,
    rehearse: Rehearse = False,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Meter each band, and store its dark and white for a series of objects.

    Args:
        output: The .h5 file to write, for `bandrig acquire --references`.
    """
    check_output(output, force)
    with open_rig(with_setup(load_rig(rig), setup), rehearse=rehearse) as opened, progress_listener() as listener:
        result = capture_references(opened, output, force=force, listener=listener)
    return show_references(result, f"Wrote {output}.", as_json)
