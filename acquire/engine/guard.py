"""The guard: a small process that darkens a rig's lights if the process that opened them dies.

It waits for its standard input to end, which happens only then, since a rig that closes properly ends it first.
Each light has a note in the temporary folder that names who opened it last, so a guard leaves alone a light that has
been opened again. This module imports little at its top, as it is also the guard's program.
"""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandrig.acquire.rig.file import RigFile

PRELOAD_AFTER_S = 0.5
"""A rig that is open for less, as in tests, is spared the guard's imports."""
TRY_FOR_S = 10.0


@contextmanager
def guarding(rig: "RigFile") -> Iterator[None]:
    """Guard the rig's real lights for the length of the block, which must open and close them."""
    real = {name: each for name, each in rig.devices.items() if not (each.driver.simulated or each.driver.manual)}
    owner, orders = uuid.uuid4().hex, []
    with ExitStack() as stack:
        for name, light in real.items():
            if light.kind == "light":
                settings = light.settings.model_dump(mode="json", exclude_unset=True, by_alias=True)
                address = f"{light.section.driver} {settings.get('port') or settings}"
                driver = f"{light.driver.__module__}:{light.driver.__qualname__}"
                orders.append({"name": name, "driver": driver, "settings": settings, "address": address})
                stack.enter_context(_owning(address, owner))
        if orders:
            # In a session of its own, so that no signal to the terminal's job, and no closing console, reaches it.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdin
            brief = {"owner": owner, "folder": str(rig.folder), "lights": orders}
            process.stdin.write(f"{json.dumps(brief)}\n".encode())
            process.stdin.flush()
        yield


@contextmanager
def _note(address: str) -> Iterator[Path]:
    """A light's note, locked. A guard holds the lock while it has the light open, so a new rig waits for it."""
    from bandrig.analysis.formats.claims import locked

    with locked(f"light {address}", TRY_FOR_S) as lock:
        yield lock.with_suffix(".owner")


@contextmanager
def _owning(address: str, owner: str) -> Iterator[None]:
    with _note(address) as note:
        before = note.read_text() if note.exists() else ""
        note.write_text(owner)
    try:
        yield
    finally:
        # If the light was busy, the rig that has it gets its guard back.
        with _note(address) as note:
            note.write_text(before) if before else note.unlink(missing_ok=True)


def _darken(order: dict[str, Any], brief: dict[str, Any]) -> None:
    from pkgutil import resolve_name

    from bandrig.drivers.errors import DeviceError
    from bandrig.drivers.interfaces import Context
    from bandrig.drivers.lights import STILL_ON
    from bandrig.drivers.operator import TerminalOperator

    driver, deadline_s = resolve_name(order["driver"]), time.monotonic() + TRY_FOR_S
    while True:
        try:
            context = Context(TerminalOperator(), folder=Path(brief["folder"]), name=order["name"])
            with _note(order["address"]) as note, closing(context):
                if not note.exists() or note.read_text() == brief["owner"]:
                    with closing(driver.open(driver.Settings(**order["settings"]), context)) as light:
                        light.off()
                    note.unlink(missing_ok=True)
            return
        except DeviceError as error:
            # The system may take a moment to free the dead process's port.
            if time.monotonic() > deadline_s:
                sys.exit(print(f"bandrig has died, and: {error}\n{STILL_ON}", file=sys.stderr))
            time.sleep(0.1)


def _guard() -> None:
    brief, died = json.loads(sys.stdin.readline()), threading.Event()

    def await_the_end() -> None:
        os.read(0, 1)
        died.set()

    threading.Thread(target=await_the_end, daemon=True).start()
    parent = os.getppid()
    died.wait(PRELOAD_AFTER_S)
    for module in ("bandrig.analysis.formats.claims", *(each["driver"].split(":")[0] for each in brief["lights"])):
        with suppress(ImportError):
            __import__(module)
    # A forked child of the rig's process keeps the pipe open, but does not stay our parent.
    while not died.wait(0.2) and os.getppid() == parent:
        pass
    darkening = [threading.Thread(target=_darken, args=(order, brief)) for order in brief["lights"]]
    for thread in darkening:
        thread.start()
    # A driver may start threads, which some versions of Python refuse once the main one has ended.
    for thread in darkening:
        thread.join()


if __name__ == "__main__":
    _guard()
