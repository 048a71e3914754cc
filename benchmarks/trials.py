"""Simulated captures with one flaw each, judged against the truth. The sweep and the soak both use them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import bandrig
from bandrig.analysis.registration import Alignment
from bandrig.analysis.sampling import cells

SIDE_PX = 256
MARGIN_PX = 8
ERROR, ERROR_PX = 0.01, 0.3
RIGS = ("stereoscope", "wideband")
DETAILED = ("chinaware", "colour chart", "grey chart")
SCENES = (*DETAILED, "plain grey", "plain colour")
ON_SCENE = {"setup": {"registration": "scene"}}
PATCH = {"x": 4, "y": SIDE_PX - 28, "width": 24, "height": 24}


def scene(kind, folder, rng):
    """The `scene` of a rig file. Its spectra are drawn afresh, and written to `folder`."""
    if kind == "chinaware":
        return "chinaware"
    grid_nm = np.arange(300, 1101, 10.0)
    count = 1 if kind.startswith("plain") else 24
    values = rng.uniform(0.05, 0.9, (count, 1)) * np.ones(grid_nm.size)
    if "colour" in kind:
        waves = np.sin(grid_nm / rng.uniform(30, 120, (count, 1)) + rng.uniform(0, 7, (count, 1)))
        values *= 0.55 + 0.45 * waves
    if count > 1:
        bandrig.save_spectra(bandrig.Spectra(grid_nm, values), folder / "chart.csv", force=True)
        return {"chart": folder / "chart.csv", "unit": "fraction"}
    np.save(folder / "plain.npy", np.broadcast_to(values[0, :, None, None], (grid_nm.size, 4, 4)))
    return {"cube": folder / "plain.npy", "wavelength_nm": "300-1100:10", "band_axis": "first", "scale": 1}


@dataclass(frozen=True)
class Flaw:
    """A row of the sweep.

    Attributes:
        unit: What strength 1 is.
        make: Gives the `flaws` of a rig file, from the strength, the names of the bands and a random generator.
        causes: The checks that may name it.
        settings: Other keys of the rig file.
        local: Whether it is judged by its worst 16 × 16 block, and not by the RMS over the band.
    """

    name: str
    unit: str
    make: Callable
    causes: tuple = ()
    scenes: tuple = SCENES
    settings: dict = field(default_factory=dict)
    stored: bool = False
    local: bool = False


def _level(key, unit, signed=False):
    return lambda times, names, rng: {key: type(unit)(times * unit * (rng.choice([-1, 1]) if signed else 1))}


def _direction(length_px, rng):
    angle = rng.uniform(0, 2 * np.pi)
    return [length_px * math.sin(angle), length_px * math.cos(angle)]


def _shift(times, names, rng):
    return {"shift_px": {rng.choice(names[1:]): _direction(times * ERROR_PX, rng)}}


def _scale(times, names, rng):
    return {"scale": {rng.choice(names[1:]): 1 + rng.choice([-1, 1]) * times * ERROR_PX / (SIDE_PX / math.sqrt(2))}}


def _defocus(times, names, rng):
    return {"defocus_px": {rng.choice(names): times * ERROR_PX}}


def _bump(times, names, rng):
    where = {"band": rng.choice(names[1:]), "frame": rng.integers(1, 17)}
    return {"bump": where | {"shift_px": _direction(times * ERROR_PX, rng)}}


def _slot(when):
    def make(times, names, rng):
        band = rng.integers(len(names))
        other = rng.choice([slot for slot in range(len(names) + 1) if slot != band])  # the last is empty
        return {"wrong_slot": {"band": names[band], "slot": other + 1, "when": when}}

    return make


def _corrupt(times, names, rng):
    return {"corrupt_frames": {"band": rng.choice(names), "every": 7, "size_px": 32, "level": times * 0.073}}


def _at_a_frame(key):
    return lambda times, names, rng: {key: {"band": rng.choice(names), "frame": rng.integers(1, 17)}}


FLAWS = (
    Flaw("vignetting", "1% in the corners", _level("vignetting", 0.01), local=True),
    Flaw("gain pattern", "1% RMS", _level("gain_pattern", 0.01)),
    Flaw(
        "offset pattern",
        "1% of the white, RMS",
        _level("offset_pattern_counts", 37.0),
        ("black level",),
        settings={"simulation": {"noise": "sensor"}},
    ),
    Flaw("hot pixels", "22, which is 1% RMS", _level("hot_pixels", 22), ("hot pixels",)),
    Flaw("warm-up", "1%, fading in 60 s", _level("warm_up", 0.01), ("warm-up", "drift")),
    Flaw("drift, closing white", "1% from white to object", _level("drift", 0.01, True), ("drift",)),
    Flaw(
        "drift, white patch",
        "the same",
        _level("drift", 0.01, True),
        ("drift",),
        settings={"drift": {"white_patch": PATCH}},
        stored=True,
    ),
    Flaw("flicker", "2.8% a frame, 1% in the result", _level("flicker", 0.028), ("flicker",)),
    Flaw("room light", "1% of the lamp", _level("room_light", 0.01), ("room light",), stored=True),
    Flaw("shift, target", "0.3 px", _shift, ("alignment",)),
    Flaw("shift, scene", "0.3 px", _shift, ("alignment",), DETAILED, ON_SCENE),
    Flaw("scale, target", "0.3 px in the corners", _scale, ("alignment",)),
    Flaw("scale, scene", "0.3 px in the corners", _scale, ("alignment",), DETAILED, ON_SCENE),
    Flaw("defocus", "a sigma of 0.3 px", _defocus, ("focus",), DETAILED),
    Flaw("glare", "0.01% of the field, about 1% RMS", _level("glare", 1e-4), ("glare",)),
    Flaw("bump", "0.3 px", _bump, ("movement", "alignment"), DETAILED),
    Flaw("wrong slot, object only", "has no strength", _slot("object"), ("slot",)),
    Flaw("wrong slot, always", "has no strength", _slot("always"), ("slot",)),
    Flaw("late exposure", "2 frames", _level("late_exposure_frames", 2), ("frames",), stored=True),
    Flaw("corrupted frames", "1% in a block of the mean", _corrupt, ("frames",), local=True),
    Flaw("lost frame", "has no strength", _at_a_frame("lost_frame")),
    Flaw("lamp failure", "has no strength", _at_a_frame("lamp_failure"), ("light", "frames")),
    Flaw("non-linear response", "1% at mid grey", _level("nonlinearity", 0.044, True), ("linearity",)),
)
CLEAN = (
    Flaw("none", "", lambda *anything: {}),
    Flaw("none, scene", "", lambda *anything: {}, settings=ON_SCENE, stored=True),
)


@dataclass(frozen=True)
class Trial:
    """How a capture ended.

    Attributes:
        right: Whether the cube is within 1% and 0.3 px of the truth.
        raised: The checks that warned or failed, with "stopped" for a capture that ended in a message.
        unchecked: The checks that lacked their evidence in some band.
    """

    about: str
    right: bool
    raised: frozenset
    unchecked: frozenset = frozenset()


def trial(flaw, times, seed, folder):
    """One capture. The seed picks the rig, the scene and where the flaw strikes."""
    rng = np.random.default_rng([seed, round(10 * times)])
    rig = bandrig.load_rig(RIGS[seed % len(RIGS)], camera={"width": SIDE_PX, "height": SIDE_PX})
    kind, names = flaw.scenes[seed // len(RIGS) % len(flaw.scenes)], [band.name for band in rig.spec.bands]
    flaws = flaw.make(times, names, rng)
    flaws = {
        key: {str(k): v for k, v in value.items()} if isinstance(value, dict) else value for key, value in flaws.items()
    }
    rig = rig.changed(**flaw.settings).changed(
        simulation={"scene": scene(kind, folder, rng), "seed": seed, "flaws": flaws}
    )
    about = f"{rig.name}, {kind}, seed {seed}, {rig.spec.simulation.flaws.model_dump(exclude_defaults=True)}"
    with bandrig.open_rig(rig) as opened:
        try:
            references = (
                bandrig.capture_references(opened, folder / "refs.h5", force=True).path if flaw.stored else None
            )
            result = bandrig.capture(opened, references=references)
        except bandrig.DeviceError as error:
            return Trial(f"{about}: {error}", False, frozenset(["stopped"]))
        error, error_px = _errors(result, opened, flaw.local)
    checks = [check for band in result.bands for check in band.checks]
    return Trial(
        f"{about}: {error:.2%}, {error_px:.2f} px, {result.findings}",
        error_px <= ERROR_PX and (error <= ERROR or flaw.make in (_shift, _scale, _bump)),
        frozenset(check.name for check in checks if check.result in ("warn", "fail")),
        frozenset(check.name for check in checks if check.result == "not checked"),
    )


def _errors(result, rig, local):
    """The worst band's error in reflectance, flagged pixels included, and its error of position."""
    inside = np.s_[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
    wrong = np.nan_to_num(result.cube.data - rig.truth(), nan=1.0)[inside]
    error = max(np.abs(cells(band, 16).mean(axis=2)).max() if local else np.sqrt(np.mean(band**2)) for band in wrong)
    flaws, error_px, bumped_px = rig.bench.flaws, 0.0, (0.0, 0.0)
    for band in result.bands:
        weight = 1.0
        if flaws.bump and flaws.bump.band == band.name:
            bumped_px = flaws.bump.shift_px
            repeated = any("taken again" in check.detail for check in band.checks)
            weight = 1.0 if repeated else 1 - (flaws.bump.frame - 1) / band.frames
        shift_px = np.add(flaws.shift_px.get(band.name, (0, 0)), np.multiply(weight, bumped_px))
        planted, applied = (
            Alignment(shift_px, flaws.scale.get(band.name, 1)),
            Alignment(band.placement[:2], band.placement[2]),
        )
        error_px = max(error_px, planted.then(applied.inverse()).worst_px(wrong.shape[1:]))
    return float(error), error_px
