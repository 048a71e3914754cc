"""A damaged file or a failed write gives one message, and never a changed result, a traceback or a stuck process."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import zlib
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import tifffile
from capture_support import small_rig
from formats_support import CUBE_OUTPUTS, pixels, planted
from hypothesis import HealthCheck, assume, given, settings
from hypothesis.extra import numpy as arrays

import bandrig
from bandrig import Cube, InputError, open_cube, save_cube
from bandrig.analysis.formats import checksums, crc, hdf5_guards
from bandrig.analysis.formats.native import open_hdf5, sealed_hdf5
from bandrig.analysis.formats.settings import with_checksum, without_checksum
from support import run

PROJECT = Path(__file__).parents[3]
RELEASED = PROJECT / "tests/released/version-1"
TRUTH = planted((3, 40, 50), "f4")
posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals and limits")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_cube(Cube(TRUTH, [450, 550, 650], flags=(TRUTH > 5000).astype("u1"), verdict="warn"), "c.h5")


def edit(name, key, value, path="c.h5"):
    with h5py.File(path, "r+") as file:
        (file.attrs if name is None else file[name])[key] = value


def python(code, **environment):
    command = [sys.executable, "-c", f"import sys\nfrom bandrig.cli.main import main\n{code}"]
    return subprocess.run(command, capture_output=True, timeout=120, env=os.environ | environment)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (("wavelength_nm", 1, 551), "/wavelength_nm"),
        ((None, "verdict", "pass"), "the attribute verdict"),
        (("cube", (1, 7, 7), 0), "550 nm"),
        (("flags", (2, 39, 7), 0), "650 nm"),
    ],
)
def test_a_change_is_found_by_whatever_reads_it(change, part):
    edit(*change)
    for command in ("pca c.h5 -o out", "convert c.h5 o.npy", "convert c.h5 o.h5", "info c.h5"):
        assert "fails its checksum" in run(*command.split(), status=2).err
    assert run("info", "c.h5", "--verify", "--json", status=1).json["damaged"] == [part]
    run("convert", "c.h5", "saved.h5", "--salvage")
    with open_cube("saved.h5") as cube:
        assert cube.verdict == "fail" and part in cube.provenance.findings[0]
        np.testing.assert_array_equal(cube.data[0], TRUTH[0])


@settings(suppress_health_check=list(HealthCheck))
@given(key=arrays.basic_indices(TRUTH.shape))
def test_any_slice_is_right_or_refused(key):
    # HDF5 reads forwards only.
    assume(all((getattr(each, "step", 1) or 1) > 0 for each in np.index_exp[key]))
    edit("cube", (1, 7, 7), -1)
    spoilt = np.zeros(TRUTH.shape, bool)
    spoilt[1, 7] = True
    with open_cube("c.h5") as cube:
        try:
            np.testing.assert_array_equal(cube.data[key], TRUTH[key])
        except InputError:
            assert spoilt[key].any() or not TRUTH[key].size
        with pytest.raises(InputError, match="row 7 of band 550 nm"):
            np.asarray(cube.data)


def test_a_large_file_is_verified_in_pieces(monkeypatch):
    edit("cube", (2, 30, 7), 0)
    for size in (1000, 9000):
        monkeypatch.setattr(checksums, "_READ_AT_ONCE_BYTES", size)
        assert run("info", "c.h5", "--verify", "--json", status=1).json["damaged"] == ["650 nm"]


@pytest.mark.parametrize("least", [100, 9000])
def test_rows_that_are_checked_together_are_checked_exactly(monkeypatch, least):
    for rows in (1, 5, 40):
        assert crc.joined(crc.crc_of_rows(TRUTH[0, :rows]), 200) == zlib.crc32(TRUTH[0, :rows])
    monkeypatch.setattr(checksums, "_ROW_BY_ROW_BYTES", least)
    np.testing.assert_array_equal(pixels("c.h5"), TRUTH)
    edit("cube", np.s_[1, 6:8], TRUTH[1, [7, 6]])
    with pytest.raises(InputError, match="row 6 of band 550 nm"):
        pixels("c.h5")


def test_what_a_user_adds_is_no_damage():
    edit(None, "my note", "cleaned in 1998")
    assert "All checksums match" in run("info", "c.h5", "--verify").out


@pytest.mark.skipif(not shutil.which("h5repack"), reason="h5repack is not installed")
def test_a_repacked_file_keeps_its_checksums():
    subprocess.run(["h5repack", "-f", "GZIP=1", "c.h5", "packed.h5"], check=True)
    assert "All checksums match" in run("info", "packed.h5", "--verify").out


def test_a_released_capture_is_checked_as_it_is_read():
    shutil.copy(RELEASED / "capture.h5", "old.h5")
    edit("cube", (1, 7, 7), 0, "old.h5")
    assert "fails its checksum" in run("pca", "old.h5", "-o", "out", status=2).err


@pytest.fixture(scope="module")
def capture_file(tmp_path_factory):
    return bandrig.capture(small_rig(side_px=32, frames=3), tmp_path_factory.mktemp("capture") / "raw.h5").path


@pytest.mark.parametrize("name", ["raw/variance", "raw/clipped", "shots/taken/1/record"])
def test_all_of_a_captures_raw_data_is_checked(capture_file, name):
    shutil.copy(capture_file, "raw.h5")
    with h5py.File("raw.h5", "r+") as file:
        stored = file[name]
        stored[()] = stored[()] + 1 if stored.ndim else stored[()].replace(b'"band":0', b'"band":1')
    assert "fails its checksum" in run("correct", "raw.h5", "-o", "again.h5", status=2).err


def test_what_is_kept_but_never_read_is_verified_too(capture_file):
    run("reconstruct", RELEASED / "cube.h5", "--calibration", RELEASED / "calibration-linear.h5", "-o", "spectra.h5")
    bandrig.capture(small_rig(side_px=32, frames=3), shutil.copy(capture_file, "raw.h5"), retake="red")
    for path, name, part in (("spectra.h5", "srgb", "/srgb"), ("raw.h5", "earlier/1/variance", "/earlier/1")):
        assert run("info", path, "--verify", "--json").json["damaged"] == []
        edit(name, (3, 2), 1, path)
        assert run("info", path, "--verify", "--json", status=1).json["damaged"] == [part]


def test_calibrations_and_models_are_checked_on_opening():
    with sealed_hdf5(Path("m.h5"), "calibration") as file:
        file["matrix"] = TRUTH[0]
    edit("matrix", (3, 3), 0, "m.h5")
    with pytest.raises(InputError, match="/matrix at row 3 fails"):
        open_hdf5(Path("m.h5"), "calibration")
    content = with_checksum({"weights": [0.1, 0.2]})
    assert without_checksum(content, Path("m.yaml")) == {"weights": [0.1, 0.2]}
    with pytest.raises(InputError, match="fails its checksum"):
        without_checksum(content | {"weights": [0.1, 0.3]}, Path("m.yaml"))


def test_a_heap_on_which_hdf5_would_loop_is_refused():
    content = bytearray(Path("c.h5").read_bytes())
    at = content.index(b"GCOL") + 16
    content[at : at + 16] = bytes(16)
    Path("c.h5").write_bytes(content)
    done = python("sys.exit(main(['info', 'c.h5']))")
    assert done.returncode == 2 and b"heap" in done.stderr


@posix
def test_a_process_that_is_stuck_in_a_parser_can_be_ended():
    # The sum stands for a loop in C, which no handler of Python's interrupts.
    done = python(
        "import os, subprocess, bandrig.analysis.formats.native as native\n"
        "native.require_sound_heaps = lambda *_: subprocess.Popen(f'sleep 0.1; kill {os.getpid()}', shell=True)"
        " and sum(range(10**10))\nmain(['convert', 'c.h5', 'o.npy'])"
    )
    assert done.returncode == -signal.SIGTERM


@posix
def test_a_limit_on_file_size_gives_one_message_and_leaves_nothing():
    done = python(
        f"spectral = {[str(RELEASED / 'cube.h5'), '--calibration', str(RELEASED / 'calibration-linear.h5')]}\n"
        "import resource\nsys.dont_write_bytecode = True\nresource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))\n"
        f"print([main(['convert', 'c.h5', 'o' + name[1:], '--field', 'a=b']) for name in {CUBE_OUTPUTS}]"
        " + [main(['pca', 'c.h5', '-o', 'out']), main(['reconstruct', *spectral, '-o', 's.h5'])])"
    )
    lines = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout.decode().strip()) == (0, str([1] * 10))
    assert len(lines) == 10 and all("larger than a file may be" in line for line in lines)
    assert [path.name for path in Path().iterdir()] == ["c.h5"]


@pytest.mark.parametrize("nth", [1, 4, 9, 14])
def test_ctrl_c_inside_any_write_stops_cleanly(monkeypatch, nth):
    writes = itertools.count(1)

    def interrupting(content):
        if next(writes) == nth:
            signal.raise_signal(signal.SIGINT)
        return memoryview(content)

    # With no second delivery by the timer, the signal is raised when the file has been closed.
    monkeypatch.setattr(hdf5_guards, "_thread", Mock())
    monkeypatch.setattr(hdf5_guards, "memoryview", interrupting, raising=False)
    with open_cube("c.h5") as cube, pytest.raises(KeyboardInterrupt):
        save_cube(cube, "o.h5")
    assert not Path("o.h5").exists()


@posix
@pytest.mark.parametrize("encoding", ["gbk", "cp1252"])
def test_redirected_output_takes_any_name(encoding):
    os.mkdir(b"\xe9t\xe9")  # noqa: PTH102
    for name, band in zip((b"\xe0", "Ł".encode(), b"c"), TRUTH, strict=True):
        tifffile.imwrite(os.fsdecode(b"\xe9t\xe9/" + name + b".tif"), band)
    done = python(
        "f = '\\udce9t\\udce9'\nsys.exit(main(['convert', f, f + 'Ł.h5', '--pixel-size-um', '2'])"
        " or main(['info', f + 'Ł.h5']) or main(['convert', f + 'Ł.h5', f + '.hdr'])"
        " or main(['pca', f + 'Ł.h5', '-o', f + '2']))",
        PYTHONIOENCODING=encoding,
    )
    assert done.returncode == 0 and b"3 bands" in done.stdout, done.stderr


def test_ctrl_c_during_start_up_gives_no_traceback():
    done = python(
        "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'cyclopts'"
        " and signal.raise_signal(signal.SIGINT))\nsys.exit(main(['info', 'c.h5']))"
    )
    assert (done.returncode, done.stderr.strip()) == (130, b"bandrig: Interrupted.")


@posix
def test_random_bit_flips_change_no_result_in_silence():
    done = subprocess.run([sys.executable, PROJECT / "benchmarks/bit_flips.py", "8"], capture_output=True, timeout=200)
    assert done.returncode == 0 and b"message" in done.stdout, done.stdout + done.stderr
