"""The `bandrig` command. It imports only the command that was asked for, so that help is instant."""

import gc
import os
import sys
from collections.abc import Sequence

COMMANDS = {
    "Capture": {
        "init": "Write a commented rig file to start from",
        "doctor": "Check a rig's devices, or list what is connected",
        "references": "Capture darks and whites for a series of objects",
        "acquire": "Capture a cube, judge it and write its report",
        "live": "Open the window for focusing and guided capture",
        "correct": "Redo a cube's correction, or apply darks and whites to an imported one",
        "align": "Lay the bands of an imported cube on each other",
        "target": "Write a registration target to print",
        "scale": "Work out the pixel size from two points and a known length",
        "characterise": "Measure a rig's noise and throughput, and write its simulated twin",
        "emulate": "Serve a rig's serial devices on loopback",
    },
    "Analyse": {
        "info": "Describe a cube, and verify its checksums",
        "view": "Open the window of linked score plots and images",
        "pca": "Principal components, with score images",
        "segment": "Classes from polygons in score plots",
        "classify": "Learn classes from a few labelled regions, and apply them",
        "match": "Name pixels, spots or classes from a library of spectra",
        "unmix": "The amounts of a few endmembers in each pixel",
        "spots": "The mean spectra and colours of named spots",
        "regress": "MLR, PCR, PLS and ridge regression on an image or on lab values",
        "predict": "Apply a saved regression model",
        "calibrate": "Fit the step from bands to reflectance spectra",
        "reconstruct": "Reflectance spectra, Lab and sRGB from a cube",
        "stack": "Merge any program's focus stack into one sharp cube",
        "stitch": "Join any program's overlapping tiles into one cube",
        "compare": "Align cubes of one object, and map what changed",
        "figure": "True colour, false colour, luminescence, maps and spectra, to publish",
        "convert": "Convert a cube or spectra to another format",
    },
    "Design": {
        "design": "Choose a target, filters or the least light (target, filters, light, evaluate)",
    },
}
"""Each name is a module of this package whose `command` is a function, or a cyclopts App for a group."""


def _help() -> str:
    lines = ["Usage: bandrig COMMAND [OPTIONS]", "", "Multiband imaging at a stereoscope."]
    for group, commands in COMMANDS.items():
        lines += ["", f"{group}:", *(f"  {name:<14}{summary}" for name, summary in commands.items())]
    return "\n".join([*lines, "", "`bandrig COMMAND --help` shows a command's options."])


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--help", "-h", "help"):
        print(_help())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(version("bandrig"))
        return 0
    if own_process := arguments is None:
        # Searching freshly imported libraries for garbage and for plug-ins would be a fifth of a small command's time.
        gc.disable()
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        from bandrig.cli.dispatch import dispatch

        return dispatch(name, rest, [each for commands in COMMANDS.values() for each in commands], own_process)
    except KeyboardInterrupt:
        # While the libraries load, or while `dispatch` reports an earlier one.
        print("bandrig: Interrupted.", file=sys.stderr)
        return 130
