from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from characterise_support import (
    NOISE_KEYS,
    PATTERNS,
    ROUGH,
    by_emva1288,
    hidden,
    random_rig,
    record_frames,
    true_rig,
    white_snr,
)

from bandrig import DeviceError, InputError, characterise, load_rig, open_rig
from bandrig.acquire.rig.writer import save_rig
from bandrig.acquire.tools import sweep
from bandrig.drivers.errors import Cancelled, SettingError
from bandrig.drivers.interfaces import Camera, CameraState
from support import run


def measured(file, output=None):
    with hidden(file) as rig:
        return characterise(rig, output)


def figures(source):
    return [getattr(source, key) for key in NOISE_KEYS]


@pytest.mark.parametrize("flawed", [{}, ROUGH])
@pytest.mark.parametrize("seed", range(2))
def test_a_hidden_camera_is_recovered(seed, flawed):
    file = random_rig(seed, flawed)
    result = measured(file)
    assert figures(result) == pytest.approx(figures(file.spec.camera), rel=0.03)
    assert abs(result.electrons_per_count - file.spec.camera.electrons_per_count) < 4 * result.electrons_per_count_error
    assert result.saturation_counts == result.full_scale == file.optics.noise.full_scale
    assert flawed or not (any(result.flaws.values()) or result.warnings)


@pytest.mark.parametrize(
    ("flaws", "warning"),
    [
        (ROUGH, None),
        ({"nonlinearity": 0.05}, "bends by 5.0%"),
        ({"nonlinearity": -0.1}, "bends by -10.0%"),
        ({"room_light": 0.05}, "Room light is 5.0%"),
        ({"flicker": 0.1}, "too unsteady"),
        ({"warm_up": 0.2, "late_exposure_frames": 5}, None),
    ],
)
def test_flaws_are_measured_and_leave_the_figures_alone(flaws, warning):
    file = true_rig(flaws=flaws)
    result = measured(file)
    assert figures(result) == pytest.approx(figures(file.spec.camera), rel=0.02)
    assert result.flaws == pytest.approx({key: flaws.get(key, 0) for key in result.flaws}, rel=0.06)
    rates = [band.electrons_per_ms / result.nonuniformity.mean_share for band in result.bands]
    assert rates == pytest.approx(file.optics.response.sum(axis=1), rel=0.01 + flaws.get("flicker", 0))
    assert [warning in each for each in result.warnings] == ([True] if warning else [])


def test_a_black_level_of_zero_is_seen_through_and_reported():
    result = measured(true_rig({"offset_counts": 0}))
    assert figures(result) == pytest.approx([2.7, 11, 0, 150], rel=0.03, abs=0.05)
    assert "black level" in result.warnings[0]


def test_read_noise_under_one_count_is_an_upper_limit():
    result = measured(true_rig({"bit_depth": 8, "electrons_per_count": 50, "offset_counts": 4}))
    assert result.electrons_per_count == pytest.approx(50, rel=0.02)
    assert result.read_noise_e > 11
    assert "upper limit" in result.warnings[0]


def test_a_sensor_that_fills_in_a_long_dark():
    assert figures(measured(true_rig({"dark_current_e_per_s": 2e4}))) == pytest.approx([2.7, 11, 80, 2e4], rel=0.02)


def test_a_dim_rig_gives_all_but_its_full_scale():
    result = measured(true_rig(simulation={"brightness_e_per_ms": 40}))
    assert figures(result) == pytest.approx([2.7, 11, 80, 150], rel=0.03)
    assert result.saturation_counts is result.capacity_e is None
    assert "not measured" in result.warnings[0]


@pytest.mark.parametrize("flaws", [{}, PATTERNS])
def test_it_agrees_with_emva1288_on_the_same_frames(flaws):
    with hidden(true_rig({"dark_current_e_per_s": 5000}, flaws)) as rig:
        kept = record_frames(rig)
        ours = characterise(rig)
    theirs = by_emva1288(kept, [flat.exposure_ms for flat in ours.flats])
    assert (ours.electrons_per_count, ours.read_noise_e, ours.dark_current_e_per_s) == pytest.approx(theirs, rel=0.01)


class TheirCamera(Camera):
    """The emva1288 package's camera: Poisson noise, and a full well that fills early. Its counts are left-aligned."""

    def __init__(self, rig):
        from emva1288.camera import Camera, routines

        qe = routines.Qe(width=64, height=64, wavelength=np.array([550.0]), qe=np.full((64, 64, 1), 0.5))
        settings = {"K": 0.25, "K_min": 0.25, "blackoffset": 0, "dark_signal_0": 200, "sigma2_dark_0": 49}
        self.model = Camera(bit_depth=12, width=64, height=64, qe=qe, u_esat=11_000, seed=1, **settings)
        self.rig, self.radiance = rig, self.model.get_radiance_for(mean=100)

    def describe(self):
        return {}

    def state(self):
        return CameraState(64, 64, 12, 65520, self.model.exposure / 1e6, (0.5, 500))

    def set_exposure_ms(self, exposure_ms):
        self.model.exposure = 1e6 * min(max(round(2 * exposure_ms) / 2, 0.5), 500)
        return self.state().exposure_ms

    def frames(self, count):
        return (self.model.grab(self.radiance * self.rig.lighting.is_lit) << 4 for _ in range(count))


def test_another_simulators_camera_that_saturates_early(tmp_path):
    with hidden(true_rig()) as rig:
        rig.camera = TheirCamera(rig)
        result = characterise(rig, tmp_path / "twin.yaml")
    # That camera adds a twelfth of a count² of its own before rounding.
    assert figures(result)[:3] == pytest.approx([4, np.sqrt(49 + 16 / 12), 50], rel=0.02)
    assert result.capacity_e == pytest.approx(10_800, rel=0.02)
    assert result.linearity.error_percent < 0.1
    [warning] = result.warnings
    assert int(warning.split("saturation_counts: ")[1].split("}")[0]) == pytest.approx(16 * 2750, abs=60)
    assert load_rig(tmp_path / "twin.yaml").spec.metering.saturation_counts == pytest.approx(2750, abs=4)


DIMMED = [
    {"name": "blue", "slot": 1, "centre_nm": 460, "fwhm_nm": 20, "peak": 0.15},
    {"name": "red", "slot": 2, "centre_nm": 630, "fwhm_nm": 20, "peak": 0.8},
]
LEDS = [
    {"name": name, "channel": name, "centre_nm": nm, "peak": peak}
    for name, nm, peak in [("a", 450, 0.002), ("b", 600, 0.01)]
]


@pytest.mark.parametrize(
    "settings",
    [
        {"bands": DIMMED},
        {"bands": DIMMED, "flaws": ROUGH, "references": {"white": 0.8}},
        {"bands": DIMMED, "light": None},
        {"bands": LEDS},
    ],
)
def test_the_twin_has_the_signal_and_noise_of_the_original(tmp_path, settings):
    file = true_rig(**settings)
    result = measured(file, tmp_path / "twin.yaml")
    rigs = [file.changed(light={"driver": "simulated"}), load_rig(tmp_path / "twin.yaml")]
    rigs = [each.changed(camera={"width": 32, "height": 24}) for each in rigs]
    for share in (1, 0.03):
        exposures_ms = [share * band.exposure_ms for band in result.bands]
        original, twin = (white_snr(each, exposures_ms) for each in rigs)
        np.testing.assert_allclose(twin, original, rtol=0.08 if "flaws" in settings else 0.02)


def test_the_twin_of_a_real_rig_file_is_all_simulated_and_finds_its_curves(tmp_path):
    (tmp_path / "qe.csv").write_text("nm,qe\n400,0.3\n550,0.6\n700,0.4\n")
    camera = {"driver": "genicam", "cti": "none.cti", "width": 64, "height": 64, "sensitivity": "qe.csv"}
    settings = {"camera": camera, "wheel": {"driver": "manual"}, "light": {"driver": "manual"}, "bands": DIMMED}
    save_rig(settings, tmp_path / "bench.yaml")
    with open_rig(tmp_path / "bench.yaml", rehearse=True) as rig:
        characterise(rig, tmp_path / "twins" / "twin.yaml")
        actions = [step.action for step in rig.operator.steps if step.action != "wheel"]
    assert actions == ["white", "light_on", "light_off", "cap", "uncap"]
    with open_rig(tmp_path / "twins" / "twin.yaml") as twin:
        assert set(twin.simulated) == {"camera", "wheel", "light"}
        assert twin.file.optics.sensor.max() == 0.6


def test_every_exit_leaves_the_light_off_and_the_object_unlit(tmp_path, monkeypatch):
    tasks = []
    monkeypatch.setattr(sweep, "VALUES_PER_STACK", 1 << 15)
    with open_rig(true_rig()) as rig:
        characterise(rig, progress=lambda task, done, total: tasks.append((task, rig.bench.lit, rig.bench.view.shown)))
        assert not (rig.bench.lit or rig.bench.view.capped)
    assert {shown for _, _, shown in tasks} == {"white"}
    assert sum(lit for _, lit, _ in set(tasks)) >= 5
    for stop_at, error in zip(sorted({each[0] for each in tasks}), cycle([KeyboardInterrupt, Cancelled, DeviceError])):

        def stop(task, done, total, stop_at=stop_at, error=error):
            if task == stop_at:
                raise error("planted")

        with open_rig(true_rig()) as rig:
            with pytest.raises(error, match="planted"):
                characterise(rig, tmp_path / "twin.yaml", progress=stop)
            assert not (rig.bench.lit or rig.bench.view.capped)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"simulation": {"noise": "paper"}}, "shot noise"),
        ({"simulation": {"noise": "none"}}, "shot noise"),
        ({"simulation": {"brightness_e_per_ms": 1}}, "No band takes the camera from dark to bright"),
        ({"camera": {"min_exposure_ms": 5}}, "No band takes the camera from dark to bright"),
        ({"bands": [DIMMED[0], DIMMED[1] | {"peak": 1e-7}]}, "Band red gives no signal"),
    ],
)
def test_a_rig_that_cannot_be_measured_gives_the_cause_and_no_twin(tmp_path, settings, message):
    with pytest.raises(DeviceError, match=message):
        measured(true_rig(**settings), tmp_path / "twin.yaml")
    assert not any(tmp_path.iterdir())


def test_refusals_come_before_any_light(tmp_path):
    (tmp_path / "twin.yaml").write_text("mine")
    with open_rig(true_rig()) as rig:
        with pytest.raises(InputError, match="already exists"):
            characterise(rig, tmp_path / "twin.yaml")
        fixed = replace(rig.camera.state(), exposure_range_ms=None)
        rig.camera.state = lambda: fixed
        with pytest.raises(SettingError, match="exposure cannot be set"):
            characterise(rig)
        assert not rig.operator.steps
        assert rig.lighting.lit_s == 0


def test_the_command_writes_a_twin_and_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_rig(true_rig(name="<b>bench</b>\nframes: x", flaws=ROUGH).settings, "bench.yaml")
    data = run("characterise", "bench.yaml", "--json").json
    assert [data[key] for key in NOISE_KEYS] == pytest.approx([2.7, 11, 80, 150], rel=0.03)
    assert load_rig(data["twin"]).spec.simulation.flaws.hot_pixels == 30
    html = (tmp_path / "bench-twin.html").read_text(encoding="utf-8")
    assert (html.count("<img"), html.count("<b>"), html.count("simulated camera, wheel, light")) == (4, 0, 1)
    assert "already exists" in run("characterise", "bench.yaml", status=2).err
    assert "rig file itself" in run("characterise", "bench.yaml", "-o", "bench.yaml", "--force", status=2).err
    assert "must end in .yaml" in run("characterise", "bench.yaml", "-o", "out.html", status=2).err
    assert "Hot pixels      30" in run("characterise", "bench-twin.yaml").out
