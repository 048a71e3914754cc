"""`bandrig target`."""

from bandrig.analysis.registration.printable import write_target
from bandrig.cli.common import Force, Json, Output, show


def command(*, output: Output, force: Force = False, as_json: Json = False) -> None:
    """Write a registration target to print.

    Args:
        output: A .pdf, .png or .tif file.
    """
    write_target(output, force=force)
    show(as_json, {"output": output}, f"Wrote {output}. Print it at 100% on a laser printer, on matt white paper.")
