"""A user's own driver, as docs/drivers.md shows it, found through its entry point."""

import re
from pathlib import Path

import pytest
from hardware_support import quick_sockets

from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import load_rig
from bandrig.analysis.errors import InputError
from bandrig.drivers.errors import DeviceError
from bandrig.simulation.emulators import Emulator, serve

MANUAL = Path(__file__).parents[2] / "docs" / "drivers.md"


class Slider(Emulator):
    FRAME, ACTIONS, slot = rb"[^\n]*\n", rb"GO", b"1"

    def report(self):
        pass

    def _obey(self, command):
        self.slot = command[3:-1] if command.startswith(b"GO ") else self.slot
        self._send(b"AT " + self.slot + b"\n")

    _refuse = _obey


@pytest.fixture
def installed(tmp_path, monkeypatch):
    text = MANUAL.read_text(encoding="utf-8").split("## Adding a driver")[1]
    (tmp_path / "my_slider.py").write_text(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    group, entry = re.search(r'\[project.entry-points."(.*)"\]\n(.*)', text).groups()
    info = tmp_path / "my_slider-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my-slider\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{entry}\nbroken = no_such_module:Wheel\n".replace('"', ""))
    monkeypatch.syspath_prepend(tmp_path)


def test_a_rig_file_names_a_plugged_in_driver(installed):
    with serve(slider := Slider()) as port:
        file = load_rig("stereoscope", camera={"width": 16, "height": 16}, wheel={"driver": "my-slider", "port": port})
        with open_rig(file) as rig:
            rig.motion.move(file.spec.poses[3].axes)
            assert (slider.slot, rig.bench.position) == (b"4", 4)


def test_a_plugged_in_driver_has_its_keys_and_its_import_checked(installed):
    with pytest.raises(InputError, match="prot"):
        load_rig("stereoscope", wheel={"driver": "my-slider", "prot": "COM1"})
    with pytest.raises(DeviceError, match="'broken' cannot be loaded"):
        load_rig("stereoscope", wheel={"driver": "broken"})


def test_the_manuals_contract_passes_on_its_driver(installed):
    example = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[-1]
    names = {}
    with quick_sockets(), serve(slider := Slider()) as port:
        exec(example.replace("COM3", port), names)
        contract = names["TestSlider"]()
        tests = [getattr(contract, name) for name in dir(contract) if name.startswith("test_")]
        for test in tests:
            test()
    assert (len(tests), b"GO 8\n" in slider.commands) == (3, True)
