import json
import os
import signal
import subprocess
import sys

import pytest
from hardware_support import quick_sockets, saved, small_rig

from bandrig.acquire.rig.file import load_rig
from bandrig.acquire.tools.doctor import doctor
from bandrig.acquire.tools.emulate import emulate
from support import run

posix = pytest.mark.skipif(os.name != "posix", reason="signals and pseudo-terminals")


@posix
def test_another_process_uses_the_written_rig_until_ctrl_c(tmp_path):
    output = tmp_path / "emulated.yaml"
    command = [sys.executable, "-m", "bandrig", "emulate", saved(small_rig(), tmp_path), "-o", output, "--json"]
    with subprocess.Popen([*command, "--fault", "wheel:stuck:2"], stdout=subprocess.PIPE) as server, quick_sockets():
        try:
            ports = json.loads(server.stdout.readline())["ports"]
            assert "left the wheel at slot 2" in run("doctor", output, status=1).err
            assert run("doctor", output, "--json").json["devices"]["wheel"]["port"] == ports["wheel"]
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 130
    assert not output.exists()


@pytest.mark.parametrize("pty", [False, pytest.param(True, marks=posix)])
def test_one_controller_gets_one_port_and_the_real_camera_is_left_out(tmp_path, pty):
    output = tmp_path / "emulated.yaml"
    with quick_sockets(), emulate(small_rig("examples/ccd-lambda"), output, pty=pty) as emulation:
        assert emulation.ports["wheel"] == emulation.ports["light"]
        spec = load_rig(output).spec
        assert (spec.camera.driver, spec.light.spectrum.file) == ("simulated", "xenon")
        assert doctor(output).verdict == "pass"
        output.write_text(output.read_text() + "# mine\n")
    assert output.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stereoscope"], "no serial device"),
        (["examples/coolled", "--fault", "wheel:jam"], "must start with an emulated device: light"),
        (["examples/coolled", "--fault", "light:jamm"], "jam"),
        (["examples/coolled", "--fault", "light:jam:soon"], "whole numbers"),
        (["rig.yaml", "-o", "rig.yaml", "--force"], "the rig file itself"),
        (["examples/coolled", "-o", "rig.yaml"], "already exists"),
    ],
)
def test_bad_input_is_named_and_costs_no_file(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = saved(small_rig(), tmp_path).read_text()
    assert message in run("emulate", *arguments, status=2).err
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]
