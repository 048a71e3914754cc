"""An emulator behind a port: a loopback socket on every system, or a pseudo-terminal on Linux and macOS."""

import contextlib
import os
import select
import socket
import threading
from collections.abc import Callable, Iterator

from bandrig.simulation.emulators.base import Emulator


@contextlib.contextmanager
def serve(emulator: Emulator) -> Iterator[str]:
    """Serve one host at a time on a free port, and yield its URL. The device keeps its state between hosts."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        _running(emulator, lambda woken: _listen(emulator, listener, woken)),
    ):
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def serve_pty(emulator: Emulator) -> Iterator[str]:
    """Serve on a pseudo-terminal, for programs that take no URL, and yield its name. Unplugging is silence here."""
    import tty

    ours, theirs = os.openpty()

    def write(data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(ours, data)

    def relay(woken: socket.socket) -> None:
        emulator.connect(write)
        while _ready(ours, woken):
            with contextlib.suppress(ConnectionError):
                emulator.receive(os.read(ours, 4096))

    try:
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        with _running(emulator, relay):
            yield os.ttyname(theirs)
    finally:
        os.close(ours)
        os.close(theirs)


@contextlib.contextmanager
def _running(emulator: Emulator, loop: Callable[[socket.socket], None]) -> Iterator[None]:
    """Run `loop` in a thread. The socket that it is given becomes readable when it is to end."""
    wake, woken = socket.socketpair()
    with wake, woken:
        emulator.stopping.clear()
        thread = threading.Thread(target=loop, args=(woken,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            emulator.stopping.set()
            wake.send(b"\0")
            thread.join()


def _ready(source: socket.socket | int, woken: socket.socket) -> bool:
    """Wait until `source` can be read. False means that the server is stopping."""
    return woken not in select.select([source, woken], [], [])[0]


def _listen(emulator: Emulator, listener: socket.socket, woken: socket.socket) -> None:
    while _ready(listener, woken):
        with contextlib.suppress(OSError), listener.accept()[0] as host:
            host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            host.settimeout(5.0)
            emulator.connect(lambda data: _write(host, data))
            while _ready(host, woken) and (data := host.recv(4096)):
                emulator.receive(data)


def _write(host: socket.socket, data: bytes) -> None:
    # A device finishes its move whether or not anybody is still listening.
    with contextlib.suppress(OSError):
        host.sendall(data)
