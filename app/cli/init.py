"""`bandrig init`."""

from pathlib import Path

from bandrig.acquire.rig.writer import init_rig
from bandrig.cli.common import Force, Json, Output, show


def command(
    output: Output = Path("rig.yaml"), *, like: str = "stereoscope", force: Force = False, as_json: Json = False
) -> None:
    """Write a commented rig file to start from.

    Args:
        output: The rig file to write.
        like: The shipped rig to copy: stereoscope, wideband, led, or examples/NAME for a real bench.
    """
    init_rig(output, like, force)
    show(as_json, {"output": output}, f"Wrote {output}. Edit it, then run `bandrig doctor {output}`.")
