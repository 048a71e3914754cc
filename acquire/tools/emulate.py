"""Serving a rig's serial devices, so that another process can be tried against them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bandrig.acquire.rig.file import RigLike, load_rig
from bandrig.acquire.rig.rehearse import EMULATORS, build_emulators, served
from bandrig.acquire.rig.simulated import simulated_camera
from bandrig.acquire.rig.writer import relocated, save_rig
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike
from bandrig.simulation.emulators import FAULT_KINDS, Emulator, Fault, serve, serve_pty


@dataclass(frozen=True)
class Emulation:
    """Emulators that are being served, by their devices' names, and the rig file that points at them."""

    rig_file: Path
    ports: dict[str, str]
    emulators: dict[str, Emulator]


@contextmanager
def emulate(
    rig: RigLike, output: PathLike, *, faults: Sequence[str] = (), pty: bool = False, force: bool = False
) -> Iterator[Emulation]:
    """Serve a rig's serial devices on loopback, and write a rig file that uses them.

    That file has a simulated camera, since a real one behind an emulated wheel would give a plausible, wrong cube. Its
    ports end with the block, so it is removed then, unless it has been edited.

    Args:
        faults: Each is `DEVICE:KIND[:AFTER[:TIMES]]`, as in `wheel:jam:2` or `light:silence:0:always`.
        pty: Serve on pseudo-terminals instead of sockets, for programs that take only a port's name.
    """
    file, output = load_rig(rig), Path(output)
    emulators = build_emulators(file)
    if not emulators:
        raise InputError(
            f"{file.source} has no serial device to emulate. Give its wheel or light one of these drivers: "
            f"{', '.join(EMULATORS)}. Or try examples/fw102c-schott."
        )
    if pty and not hasattr(os, "openpty"):
        raise InputError("This system has no pseudo-terminals. Leave out --pty.")
    if output.resolve() == Path(file.source).resolve():
        raise InputError(f"{output} is the rig file itself. Choose another name for the output.")
    for text in faults:
        _inject(text, emulators)
    with served(file, emulators, serve_pty if pty else serve) as changes:
        pointed = file.rewired({"camera": simulated_camera(file), **changes})
        comment = f"{file.source} with a simulated camera. It works while `bandrig emulate` runs."
        save_rig(relocated(pointed, output.parent), output, comment, force)
        written = output.read_bytes()
        try:
            yield Emulation(output, {name: changes[name]["port"] for name in emulators}, emulators)
        finally:
            with suppress(OSError):
                if output.read_bytes() == written:
                    output.unlink()


def _inject(text: str, emulators: dict[str, Emulator]) -> None:
    device, kind, after, times = [*text.lower().split(":", 3), "", "", ""][:4]
    emulator = next((each for name, each in emulators.items() if name == device), None)
    fault_kind = next((each for each in FAULT_KINDS if each == kind), None)
    if emulator is None:
        raise InputError(f"The fault {text!r} must start with an emulated device: {' or '.join(emulators)}.")
    if fault_kind is None:
        raise InputError(f"The fault {text!r} has no known kind after the colon. {suggest(kind, FAULT_KINDS)}")
    if not (after or "0").isdecimal() or not (times in ("", "always") or times.isdecimal()):
        raise InputError(f"The fault {text!r} must end in whole numbers, as in wheel:jam:2:1 or wheel:jam:2:always.")
    emulator.faults.append(
        Fault(fault_kind, after=int(after or 0), times=None if times == "always" else int(times or 1))
    )
