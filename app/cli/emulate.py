"""`bandrig emulate`."""

import sys
import time
from pathlib import Path

from bandrig.acquire.tools.emulate import emulate
from bandrig.cli.common import Force, Json, Output, RigName, show


def command(
    rig: RigName,
    *,
    output: Output = Path("emulated.yaml"),
    fault: list[str] | None = None,
    pty: bool = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Serve a rig's serial devices on loopback until Ctrl-C, and write a rig file that uses them.

    Args:
        output: The rig file to write. It has a simulated camera, and is removed at the end.
        fault: DEVICE:KIND[:AFTER[:TIMES]], as in wheel:jam:2. The kinds are silence, mute, junk, split, late, error,
            jam, stuck and unplug. AFTER moves or switchings pass first. TIMES is 1, another number, or always.
        pty: Serve on pseudo-terminals, for programs that take only a port's name (Linux and macOS).
    """
    with emulate(rig, output, faults=fault or (), pty=pty, force=force) as emulation:
        lines = [f"{kind}: {port}" for kind, port in emulation.ports.items()]
        lines.append(f"Wrote {output}. In another terminal, try `bandrig doctor {output}`. Ctrl-C stops this.")
        show(as_json, {"output": output, "ports": emulation.ports}, "\n".join(lines))
        sys.stdout.flush()
        while True:
            time.sleep(3600)
