"""The light goes off first, whatever happens to the camera or to the process."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext

import psutil
import pytest
from capture_support import small_rig, written
from hardware_support import quick_sockets

import bandrig
from bandrig import DeviceError
from bandrig.acquire.engine import engine, suspension
from bandrig.drivers.waiting import wait_until
from bandrig.simulation.emulators import KL2500Emulator, serve

posix = pytest.mark.skipif(os.name != "posix", reason="it sends signals")
BAND = [{"name": "all", "exposure_ms": 5}]

PLUG_IN = """
from pathlib import Path
from bandrig.drivers.interfaces import DriverSettings, LightSource

class FileLight(LightSource):
    class Settings(DriverSettings):
        file: str
    @classmethod
    def open(cls, settings, context):
        light = cls()
        light.path = context.folder / settings.file
        light.off()
        return light
    def describe(self): return {"identity": "a file"}
    def check(self, channel, level_percent): pass
    def on(self, channel=None, level_percent=None): self.path.touch()
    def off(self): self.path.unlink(missing_ok=True)
    def is_on(self): return self.path.exists()
"""


def one_band(**changes):
    return small_rig(side_px=16, wheel=None, bands=BAND, **changes)


@contextmanager
def hanging(rig, hangs=True):
    """The camera's second frame blocks until it is released. It notes whether the light is on at each stop."""
    released, frames, lit_at_stop = threading.Event(), rig.camera.frames, []

    def hung(count):
        try:
            for number, frame in enumerate(frames(count)):
                if number == 1 and hangs:
                    released.wait(60)
                yield frame
        finally:
            lit_at_stop.append(rig.bench.lit)

    rig.camera.frames = hung
    try:
        yield lit_at_stop, released
    finally:
        released.set()


@pytest.mark.parametrize("error", [KeyboardInterrupt, None])
def test_the_light_is_off_before_the_camera_is_stopped(error):
    def listener(event):
        if error and event.phase == "object":
            raise error

    ending = pytest.raises(error) if error else nullcontext()
    with bandrig.open_rig(one_band()) as rig, hanging(rig, hangs=False) as (lit_at_stop, _), ending:
        bandrig.capture(rig, references="none", listener=listener)
    assert set(lit_at_stop) == {False}


def test_the_budget_holds_while_a_camera_call_hangs():
    rig = one_band(light_budget_s=0.2, simulation={"realtime": True})
    with bandrig.open_rig(rig) as rig, hanging(rig) as (_, released):
        off = rig.light.off
        # Only darkness ends the hang, so a run that waited for the camera first would wait for a minute.
        rig.light.off = lambda: (off(), released.set())
        with pytest.raises(DeviceError, match=r"has had its 0\.2 s"):
            bandrig.capture(rig, references="none")
        assert not rig.bench.lit and 0.2 <= rig.object_lit_s < 30


def test_a_camera_call_that_never_returns_has_a_deadline(monkeypatch):
    monkeypatch.setattr(engine, "PATIENCE_S", 1.0)
    with bandrig.open_rig(one_band(camera={"timeout_s": 0.01})) as rig, hanging(rig) as (lit_at_stop, _):
        with pytest.raises(DeviceError, match="did not answer within"):
            bandrig.capture(rig, references="none")
        assert not rig.bench.lit and lit_at_stop == []


def test_a_closed_windows_console_darkens_before_the_process_ends(monkeypatch):
    with bandrig.open_rig(one_band()) as rig:
        monkeypatch.setattr(os, "_exit", lambda status: lit_at_exit.append(rig.bench.lit))
        lit_at_exit = []
        rig.lighting.switch(rig.file.spec.poses[0].beam)
        assert not suspension.on_console_event(0) and rig.bench.lit
        suspension.on_console_event(2)
    assert lit_at_exit == [False]


@contextmanager
def lit_by_another_process(rig, is_lit, **options):
    """A command that is in the middle of a long shot."""
    arguments = ["acquire", rig, "-o", rig.with_suffix(".h5"), "--references", "none", "--no-report"]
    with subprocess.Popen(
        [sys.executable, "-m", "bandrig", *arguments], stderr=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            assert wait_until(is_lit, 90, 0.02)
            yield process
        finally:
            process.kill()


@pytest.fixture
def serial_light(tmp_path):
    """A rig file, and whether its emulated lamp is lit."""
    levels, emulator = {}, KL2500Emulator(values={"BR": 0, "SH": 1, "LK": 0, "TX": 0})
    emulator.on_light = lambda now: (levels.clear(), levels.update(now))
    with quick_sockets(), serve(emulator) as port:
        light = {"driver": "schott-kl2500", "port": port, "settle_ms": 0}
        rig = one_band(light=light, frames=60_000, simulation={"realtime": True})
        yield written(rig, tmp_path), lambda: bool(levels)


@posix
def test_ctrl_z_darkens_before_the_job_stops(serial_light):
    with lit_by_another_process(*serial_light, process_group=0) as process:
        time.sleep(0.3)
        process.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]) and not serial_light[1]()
        process.send_signal(signal.SIGCONT)
        assert "suspended in mid-shot" in process.communicate(timeout=60)[1] and process.returncode == 130


@posix
def test_ctrl_backslash_darkens(serial_light):
    def usual():
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)

    with lit_by_another_process(*serial_light, preexec_fn=usual) as process:
        process.send_signal(signal.SIGQUIT)
        assert process.wait(60) == 130 and not serial_light[1]()


@posix
def test_after_a_kill_the_guard_darkens_a_serial_light(serial_light):
    with lit_by_another_process(*serial_light) as process:
        process.kill()
        # The guard holds the other end of stderr, which so ends when it does.
        assert "STILL BE ON" not in process.communicate(timeout=60)[1] and not serial_light[1]()


@pytest.fixture
def plug_in_light(tmp_path, monkeypatch):
    (tmp_path / "file_light.py").write_text(PLUG_IN)
    (info := tmp_path / "file_light-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: file-light\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[bandrig.light]\nfile-light = file_light:FileLight\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    light = {"driver": "file-light", "file": str(tmp_path / "lit")}
    return written(one_band(light=light, frames=60_000, simulation={"realtime": True}), tmp_path), (
        tmp_path / "lit"
    ).exists


@posix
@pytest.mark.parametrize("opened_again", [False, True])
def test_the_guard_serves_a_plug_in_and_leaves_a_rig_that_was_opened_again(plug_in_light, opened_again):

    path, is_lit = plug_in_light
    with lit_by_another_process(path, is_lit) as process, ExitStack() as stack:
        (guard,) = psutil.Process(process.pid).children()
        guard.suspend()
        process.send_signal(signal.SIGSEGV)
        process.wait(60)
        if opened_again:
            stack.enter_context(bandrig.open_rig(path)).light.on()
        assert is_lit()
        guard.resume()
        process.communicate(timeout=60)
        assert is_lit() == opened_again


def test_a_rig_that_closes_properly_takes_its_guard_with_it(plug_in_light):

    before = set(psutil.Process().children())
    with bandrig.open_rig(plug_in_light[0]):
        (guard,) = set(psutil.Process().children()) - before
    assert not guard.is_running()
    with bandrig.open_rig(one_band()):
        assert set(psutil.Process().children()) <= before


LATE_IMPORTER = """
import pathlib, time

class Light:
    Settings = dict

    @classmethod
    def open(cls, settings, context):
        time.sleep(0.05)
        import concurrent.futures.thread  # Python refuses this once its main thread has ended
        return cls()

    def off(self):
        pathlib.Path("darkened").touch()

    def close(self):
        pass
"""


def test_the_guard_darkens_a_light_whose_library_needs_threads_as_micro_managers_does(tmp_path):
    (tmp_path / "late.py").write_text(LATE_IMPORTER)
    order = {"name": "light", "driver": "late:Light", "settings": {}, "address": str(tmp_path)}
    brief = json.dumps({"owner": "", "folder": ".", "lights": [order]})
    subprocess.run([sys.executable, "-m", "bandrig.acquire.engine.guard"], input=brief.encode(), cwd=tmp_path)
    assert (tmp_path / "darkened").exists()
