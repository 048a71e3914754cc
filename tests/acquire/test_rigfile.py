import numpy as np
import pytest
from formats_support import damaged, planted, refused_in_little_memory

from bandrig import InputError, load_rig, open_rig
from bandrig.acquire.rig.file import shipped_rigs
from bandrig.acquire.rig.writer import relocated, save_rig
from support import run

RIG = """\
name: bench
filters_in: illumination
camera: {driver: simulated, width: 32, height: 32}
frames: 16
bands:
  - {name: blue, slot: 1, centre_nm: 460, fwhm_nm: 10}
  - name: glass
    slot: 2
    transmittance: "filters.csv#BG39"
    exposure_ms: 40
"""


@pytest.fixture
def rig_with(tmp_path):
    (tmp_path / "filters.csv").write_text("nm;BG39;RG9\n300;0;0\n500;90,5;0\n700;0;5\n1100;0;90\n")

    def write(old="", new=""):
        assert old in RIG
        (tmp_path / "rig.yaml").write_text(RIG.replace(old, new, 1), encoding="utf-8")
        return tmp_path / "rig.yaml"

    return write


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("frames:", "frame:", "frame is not a known key. Did you mean 'frames'?"),
        ("exposure_ms", "exposure", "bands[2].exposure is not a known key. Did you mean 'exposure_ms'?"),
        ("width", "widht", "camera.widht is not a known key. Did you mean 'width'?"),
        ("simulated", "genicom", "camera.driver: there is no camera driver 'genicom'. Did you mean 'genicam'?"),
        ("frames: 16", "wheel: {driver: thorlabs-fw102}", "Did you mean 'thorlabs-fw102c'?"),
        ("frames: 16", "wheel: {driver: thorlabs-fw102c}", "wheel.port is missing. Add it."),
        ("name: blue, ", "", "bands[1].name is missing. Add it."),
        ("frames: 16", "frames: 0", "frames is 0, but it should be greater than or equal to 1."),
        ("frames: 16", "frames:", "frames has no value. Give it one, or remove the line."),
        ("frames: 16", "frames: true", "frames is 'true', but it should be a valid integer"),
        ("frames: 16", "frames: 16\nframes: 4", "line 5: 'frames' is given twice. Keep one."),
        ("frames: 16", "frames: !!int many", "does not fit the !!tag"),
        ("40", "40 ms", "bands[2].exposure_ms is '40 ms', but it should be a valid number"),
        ("40", "1:30", "bands[2].exposure_ms is '1:30'"),
        ("40", "40,5", "bands[2].exposure_ms is '40,5'. Write decimals with a point"),
        ("460", "460,5", "Write decimals with a point"),
        ("460", "0.46", "bands[1].centre_nm is 0.46, but it should be greater than or equal to 200."),
        ("illumination", "lamp", "filters_in is 'lamp', but it should be 'illumination' or 'camera'."),
        ("    slot: 2", "\tslot: 2", r"line 8: '\tslot: 2' is not valid YAML"),
        ("name: glass", "name: blue", "bands[2] (blue) has the name of an earlier band. Give each its own."),
        ("slot: 2", "slot: 1", "bands[2] (glass) has the slot or channel of blue, but another curve."),
        ("filters.csv", "lost.csv", "bands[2].transmittance: "),
        ("filters.csv", "lost.csv", "lost.csv#BG39 does not exist. Check the path"),
        ("#BG39", "#BG38", "has no sample named 'BG38'. Did you mean 'BG39'?"),
        ("#BG39", "", "holds 2 curves. Pick one, as in filters.csv#BG39."),
        (
            "{driver: simulated, width: 32, height: 32}",
            "{driver: genicam, cti: a.cti}\nwheel: {driver: simulated}",
            "wheel.driver is simulated but the camera is real",
        ),
    ],
)
def test_an_error_names_the_file_the_key_and_the_remedy(rig_with, old, new, said):
    path = rig_with(old, new)
    with pytest.raises(InputError) as caught:
        _ = load_rig(path).optics
    assert str(caught.value).startswith(str(path))
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("name: bench", "\ufeffname: bench"),
        ("illumination", "Illumination"),
        ("frames: 16", "frames: 016"),
        ("frames: 16", 'frames: "16"'),
        ("frames: 16", "frames:\u00a016"),
        ("    slot: 2", "\u00a0\u00a0\u00a0\u00a0slot: 2"),
        ("frames: 16", "frames: 16\nreferences:\n#  max_age_h: 2\ncommon_filters:"),
        ("frames: 16", "frames: 16\nsimulation: {realtime: no}"),
        ("40", "4e1"),
    ],
)
def test_a_rig_as_people_type_it_is_the_clean_rig(rig_with, old, new):
    assert load_rig(rig_with(old, new)).spec == load_rig(rig_with()).spec


@pytest.mark.parametrize("name", ["no", "007", "2024-13-45", "12:30", "460"])
def test_a_name_stays_as_typed(rig_with, name):
    assert load_rig(rig_with("bench", name)).name == name


def test_an_alias_bomb_is_refused(rig_with):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    for bomb in (f"a0: &a0 [x, x]\n{levels}", "loop: &loop [*loop]\n"):
        with refused_in_little_memory("expands to more than 500,000 values"):
            load_rig(rig_with("", bomb))
    with refused_in_little_memory("nested more than 40 levels"):
        load_rig(rig_with("", "deep: " + "[" * 100 + "]" * 100 + "\n"))


def test_an_ordinary_alias_works(rig_with):
    path = rig_with("- {name: blue,", "- {<<: &short {exposure_ms: 5}, name: blue,")
    path.write_text(path.read_text().replace("exposure_ms: 40", "<<: *short"))
    assert [band.exposure_ms for band in load_rig(path).spec.bands] == [5, 5]


def test_a_damaged_rig_loads_or_is_refused_by_name(rig_with):
    path, refused = rig_with(), 0
    for seed in range(200):
        path.write_bytes(damaged(RIG.encode(), seed))
        try:
            assert load_rig(path).spec.bands
        except InputError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 100


def test_an_unknown_rig_suggests_a_shipped_one():
    with pytest.raises(InputError, match="Did you mean 'stereoscope'"):
        load_rig("sterescope")


@pytest.mark.parametrize("like", shipped_rigs())
def test_init_writes_a_file_that_loads(tmp_path, like):
    run("init", "-o", tmp_path / "mine.yaml", "--like", like)
    assert load_rig(tmp_path / "mine.yaml").spec == load_rig(like).spec
    assert "already exists" in run("init", "-o", tmp_path / "mine.yaml", status=2).err


def test_a_rig_written_elsewhere_reads_back_with_its_curves(rig_with, tmp_path):
    rig, path = load_rig(rig_with("bench", '"no: #1 é"')), tmp_path / "designs" / "copy.yaml"
    save_rig(relocated(rig, path.parent), path, "Two lines\nof comment")
    copy = load_rig(path)
    assert (copy.name, copy.spec.bands[1].transmittance.file) == ("no: #1 é", "../filters.csv#BG39")
    np.testing.assert_array_equal(copy.optics.response, rig.optics.response)
    assert copy.optics.filters[1].max() == pytest.approx(0.905)


@pytest.mark.parametrize("axis", ["last", "2"])
def test_a_scene_takes_the_options_of_a_cube(rig_with, tmp_path, axis):
    np.save(tmp_path / "c.npy", planted((4, 4, 4)) / 64)
    scene = f"simulation: {{scene: {{cube: c.npy, wavelength_nm: 400-700:100, band_axis: {axis}}}}}\n"
    with open_rig(rig_with("", scene)) as rig:
        assert rig.camera.simulated
