"""Captures with flaws, on the simulator or on the desk of tests/desk, judged against the truth."""

import logging
import math
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import bandrig
from bandrig.simulation.viewing import Viewpoint, part_of, seen_from

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from desk import things
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import ERROR, ERROR_PX, LOCAL_ERROR, errors, misplaced_px, where_it_swayed

SIDE_PX, BANDS = 128, 3
NAMES = ("460", "540", "630")
CORNER_PX = (SIDE_PX - 1) / math.sqrt(2)
PICTURES = Path(__file__).parents[2] / "shared" / "data" / "cubes"


@dataclass(frozen=True)
class Flaw:
    """A kind of flaw.

    Attributes:
        sizes: The least and the most, between which its size is drawn evenly on a logarithmic scale.
        causes: The checks that may name it.
        share: Of the random benches that have it.
    """

    sizes: tuple
    causes: tuple = ()
    share: float = 0.12


FLAWS = {
    "vignetting": Flaw((0.05, 0.5), share=0.8),
    "gain pattern": Flaw((0.003, 0.03), share=0.8),
    "hot pixels": Flaw((3, 40), ("hot pixels",), 0.3),
    "warm-up": Flaw((0.005, 0.1), ("warm-up", "drift")),
    "drift a minute": Flaw((0.002, 0.06), ("drift", "warm-up")),
    "flicker": Flaw((0.002, 0.05), ("flicker", "drift")),
    "mains ripple": Flaw((0.01, 0.3), ("flicker",)),
    "PWM depth": Flaw((0.2, 1), ("flicker",), 0.06),
    "room light": Flaw((0.002, 0.08), ("room light",)),
    "wedge, px": Flaw((0.1, 8), ("alignment",), 0.4),
    "lateral colour, px": Flaw((0.1, 1.5), ("alignment",), 0.2),
    "third order, px": Flaw((0.1, 2), ("alignment",)),
    "relief, px": Flaw((0.2, 1.5), ("alignment", "focus"), 0.06),
    "defocus, px": Flaw((0.15, 1.5), ("focus",), 0.3),
    "slope, px": Flaw((0.3, 3), ("focus",), 0.08),
    "shake, px": Flaw((0.02, 0.6), ("movement", "focus"), 0.3),
    "veiling glare": Flaw((0.005, 0.05), ("veiling glare",)),
    "highlights": Flaw((0.5, 3), ("glare",), 0.04),
    "smudge": Flaw((0.02, 0.3), ("white",)),
    "tile texture": Flaw((0.002, 0.04), ("white",)),
    "counts short of full scale": Flaw((3, 600), ("glare", "overexposure")),
    "black level, counts": Flaw((1, 30), ("black level",)),
    "non-linearity": Flaw((0.005, 0.15), ("linearity",)),
    "late frames": Flaw((1, 5.9), ("frames",), 0.06),
    "bump, px": Flaw((0.3, 5), ("movement", "alignment"), 0.04),
    "corrupt frames": Flaw((1, 1), ("frames",), 0.02),
    "wrong slot": Flaw((1, 1), ("slot",), 0.02),
    "swapped filters": Flaw((1, 1), ("usual white",), 0.02),
}


def drawn(rng, names=None):
    """The sizes of these flaws, or of a random bench's."""
    names = [name for name, flaw in FLAWS.items() if rng.random() < flaw.share] if names is None else names
    return {name: float(np.exp(rng.uniform(*np.log(FLAWS[name].sizes)))) for name in names}


class _Plan:
    """What both benches make of the sizes: which band has how much of each, and in which direction."""

    def __init__(self, sizes, rng):
        self.size = lambda name: sizes.get(name, 0.0)
        self.signed = lambda name: self.size(name) * float(rng.choice([-1, 1]))
        turns = np.exp(2j * np.pi * rng.random(BANDS)) * self.size("wedge, px") * [0, 1, rng.random()]
        self.shifts_px = [(each.imag, each.real) for each in turns.tolist()]
        self.growth_px, self.cubic_px = (
            (self.signed(name) * np.linspace(0, 1, BANDS)).tolist()
            for name in ("lateral colour, px", "third order, px")
        )
        self.defocus_px = (self.size("defocus, px") * rng.permutation([0, rng.random(), 1])).tolist()
        if "slope, px" in sizes and "defocus, px" not in sizes:
            self.defocus_px = (self.size("slope, px") * np.linspace(-0.25, 0.25, BANDS)).tolist()
        self.lens_px, self.white_ms = rng.uniform(0.5, 1.0), float(np.exp(rng.uniform(np.log(2), np.log(40))))
        self.lit_from_deg = [0.0, 120.0, 240.0] if "relief, px" in sizes else []
        pulsed = "PWM depth" in sizes
        self.hz = float(rng.choice([490, 730, 1000, 2000] if pulsed else [100, 120]))
        self.depth, self.duty = (
            self.size("PWM depth") or self.size("mains ripple"),
            rng.uniform(0.3, 0.8) if pulsed else None,
        )
        self.frame_rate_hz, self.readout_ms = float(rng.choice([25, 30, 23.7])), float(rng.choice([0, 12, 24]))
        self.in_a_jig = rng.random() < 0.25
        # A bump before a band's first frame leaves no trace in its frames.
        self.bump_frame = int(rng.choice([1, 5])) if "bump, px" in sizes else 0

    def planted(self, band, points_px):
        outward = self.growth_px[band] + self.cubic_px[band] * np.square(points_px).sum(axis=0) / CORNER_PX**2
        return np.array(self.shifts_px[band])[:, None] + points_px * outward / CORNER_PX


def _photographs(rng):
    """Three bands of a measured cube, where those are at hand. Their own blur and fringes are lost in the lens's."""
    from PIL import Image

    files = sorted(PICTURES.glob(str(rng.choice(["cave*/*_1[2-9].png", "manuscript*/F[2-5].png"]))))
    if not files:
        return "painting"
    first = rng.integers(len(files) - BANDS + 1)
    pictures = np.array([Image.open(file) for file in files[first : first + BANDS]])
    top, left = rng.integers(150, size=2)
    return np.rot90(pictures[:, top : top + 352, left : left + 352], rng.integers(4), (1, 2))


@contextmanager
def on_desk(plan, seed, rng, folder, setup):
    """The open rig, its truth, and what swaps its filters."""
    size, kind = plan.size, (*things.OBJECTS, "photograph")[seed % 6]
    desk = Desk(
        _photographs(rng) if kind == "photograph" else kind,
        seed,
        SIDE_PX,
        BANDS,
        **{key: getattr(plan, key) for key in ("lens_px", "white_ms", "duty", "frame_rate_hz", "readout_ms")},
        **{key: getattr(plan, key) for key in ("shifts_px", "growth_px", "cubic_px", "defocus_px", "lit_from_deg")},
        field_angle_deg=math.degrees(math.acos((1 - size("vignetting")) ** 0.25)),
        gain_pattern=size("gain pattern"),
        dust=float(rng.choice([0, 0, 0.03, 0.1])),
        hot_pixels=int(size("hot pixels")),
        warm_up=size("warm-up"),
        drift_per_min=plan.signed("drift a minute") / (1 + 10 * size("drift a minute")),
        flicker=size("flicker"),
        ripple=plan.depth,
        ripple_hz=plan.hz,
        room_light=size("room light"),
        relief_px=size("relief, px"),
        slope_px=size("slope, px"),
        shake_px=size("shake, px"),
        veiling=size("veiling glare"),
        highlights=size("highlights"),
        smudge=size("smudge"),
        smudge_area=rng.uniform(0.01, 0.12),
        texture=size("tile texture"),
        tile_play_px=0 if plan.in_a_jig else 30,
        top_counts=4095 - int(size("counts short of full scale")),
        step_counts=int(rng.choice([1, 1, 4])),
        black_jitter_counts=size("black level, counts"),
        bow=plan.signed("non-linearity"),
        late_frames=int(size("late frames")),
        bump_px=size("bump, px"),
        bump_frame=plan.bump_frame,
        torn_frames=bool(size("corrupt frames")),
        stuck_in_band=2 if size("wrong slot") else None,
    )

    def planted(band, points_px):
        return plan.planted(band, points_px) + desk.bumped_px[:, None] * (band > 0)

    with opened(desk, setup=setup) as rig:
        yield rig, kind, desk.truth, planted, lambda: setattr(desk.quirks, "swapped", (0, 1))


def _scene(kind, folder, rng):
    if kind in ("chinaware", "saucer"):
        return "chinaware" if kind == "chinaware" else {"saucer": True}
    grid_nm, count = np.arange(300, 1101, 10.0), 1 if kind == "plain" else 12
    values = rng.uniform(0.05, 0.9, (count, 1)) * np.ones(grid_nm.size)
    if kind != "grey chart":
        values *= 0.55 + 0.45 * np.sin(grid_nm / rng.uniform(30, 120, (count, 1)) + rng.uniform(0, 7, (count, 1)))
    if count > 1:
        bandrig.save_spectra(bandrig.Spectra(grid_nm, values), folder / "chart.csv", force=True)
        return {"chart": folder / "chart.csv", "unit": "fraction"}
    np.save(folder / "plain.npy", np.broadcast_to(values[0, :, None, None], (grid_nm.size, 4, 4)))
    return {"cube": folder / "plain.npy", "wavelength_nm": "300-1100:10", "band_axis": "first", "scale": 1}


@contextmanager
def on_simulator(plan, seed, rng, folder, setup):
    """As `on_desk`. The object with a slope is the saucer."""
    size = plan.size
    kind = (
        "saucer" if size("slope, px") else ("chinaware", "colour chart", "chinaware", "grey chart", "plain")[seed % 5]
    )
    heights_px = plan.defocus_px if kind == "saucer" else [0.0] * BANDS

    def by_band(values):
        return dict(zip(NAMES, values, strict=False))

    flaws = {
        "vignetting": size("vignetting"),
        "gain_pattern": size("gain pattern"),
        "hot_pixels": int(size("hot pixels")),
        "warm_up": size("warm-up"),
        "drift": plan.signed("drift a minute") / 3,
        "flicker": size("flicker"),
        "ripple": {"hz": plan.hz, "depth": plan.depth, "duty": plan.duty} if plan.depth else None,
        "rolling_shutter_ms": plan.readout_ms,
        "frame_rate_hz": plan.frame_rate_hz,
        "room_light": size("room light"),
        "shift_px": by_band(plan.shifts_px),
        "scale": by_band(1 + each / CORNER_PX for each in plan.growth_px),
        "radial_px": by_band(plan.cubic_px),
        "lit_from_deg": by_band(plan.lit_from_deg),
        "relief_px": size("relief, px"),
        "lens_px": 0,
        "defocus_px": by_band(math.hypot(plan.lens_px + 0.2, each * (kind != "saucer")) for each in plan.defocus_px),
        "focus_offset_um": by_band(126 * each for each in heights_px),
        "shake_px": size("shake, px"),
        "veiling_glare": size("veiling glare"),
        "glare": size("highlights") / 1000,
        "smudge": {"darkness": size("smudge"), "area": rng.uniform(0.01, 0.12), "moves": not plan.in_a_jig},
        "tile_texture": size("tile texture"),
        "top_counts": 4095 - int(size("counts short of full scale")),
        "black_wander_counts": size("black level, counts"),
        "nonlinearity": plan.signed("non-linearity"),
        "late_exposure_frames": int(size("late frames")),
    }
    if size("bump, px"):
        shift_px = [0.6 * size("bump, px"), -0.8 * size("bump, px")]
        flaws["bump"] = {"band": NAMES[1], "frame": plan.bump_frame, "shift_px": shift_px}
    if size("corrupt frames"):
        flaws["corrupt_frames"] = {"band": str(rng.choice(NAMES)), "every": 5}
    if size("wrong slot"):
        flaws["wrong_slot"] = {"band": NAMES[2], "slot": int(rng.choice([1, 2, 6]))}
    bands = [
        {"name": name, "slot": slot, "centre_nm": int(name), "fwhm_nm": 10, "peak": peak}
        | ({"channel": f"lamp {slot}"} if plan.lit_from_deg else {})
        for slot, (name, peak) in enumerate(zip(NAMES, (0.8, 0.45, 0.6), strict=True), 1)
    ]
    file = bandrig.load_rig(
        "stereoscope",
        camera={"width": SIDE_PX, "height": SIDE_PX},
        frames=8,
        bands=bands,
        setup=setup,
        simulation={"scene": _scene(kind, folder, rng), "seed": seed, "flaws": flaws},
    )
    # The simulator's own lamp would give every bench the same exposures.
    brighter = 3800 * file.optics.noise.electrons_per_count / file.optics.response.sum(axis=1).max() / plan.white_ms
    file = file.changed(simulation={"brightness_e_per_ms": file.spec.simulation.brightness_e_per_ms * brighter})
    with bandrig.open_rig(file) as rig:
        bench = rig.bench

        def truth():
            least_px = min(flaws["defocus_px"].values())
            shadings = (np.atleast_2d(bench.stage.shading(bench.flaws, name)) for name in NAMES)
            lit = rig.truth() * [part_of(each, bench.stage.shape, (0, 0)) for each in shadings]
            lit += bench.stage.glare(bench.flaws.glare) if bench.flaws.glare else 0
            if kind == "saucer":
                apart_um = np.min([np.abs(bench.true_height_um() + 126 * each) for each in heights_px], axis=0)
                lit = [seen_from(Viewpoint(blur_px_per_um=1 / 126), each, apart_um, each.shape) for each in lit]
            return gaussian_filter(lit, (0, least_px, least_px))

        def planted(band, points_px):
            return plan.planted(band, points_px) + np.array(bench.view.bumped_px)[:, None] * (band > 0)

        def swap():
            bench.flaws = bench.flaws.model_copy(update={"swapped_slots": (1, 2)})

        yield rig, kind, truth, planted, swap


BENCHES = {"simulator": on_simulator, "desk": on_desk}


@dataclass(frozen=True)
class Trial:
    """How a capture ended.

    Attributes:
        right: Within 1% RMS in every band, 2.5% in every sixteenth of one, and 0.3 px. None if it stopped.
        verdict: Its own, or "stopped" for a capture that ended in a message.
        raised: The checks that warned or failed.
    """

    about: str
    right: bool | None
    verdict: str
    raised: frozenset = field(default_factory=frozenset)


def trial(bench, seed, folder, names=None, trap=True):
    """One capture with these flaws, or with random ones. With `trap`, a lens with a veil has it measured."""
    logging.disable(logging.WARNING)
    rng = np.random.default_rng([seed, list(BENCHES).index(bench)])
    sizes = drawn(rng, names)
    (kept := folder / "kept.yaml").unlink(missing_ok=True)
    setup = {"kept": str(kept)} | ({"veiling_glare": "measure"} if trap and "veiling glare" in sizes else {})
    with BENCHES[bench](_Plan(sizes, rng), seed, rng, folder, setup) as (rig, kind, truth, planted, swap):
        about = f"{bench} {seed}, {kind}, {', '.join(f'{name} {size:.2g}' for name, size in sizes.items())}"
        try:
            stored = seed % 8 == 7 and "swapped filters" not in sizes
            if stored or "swapped filters" in sizes:
                references = bandrig.capture_references(rig, folder / "references.h5", force=True).path
            if "swapped filters" in sizes:
                swap()
            result = bandrig.capture(rig, references=references if stored else None)
        except (bandrig.DeviceError, bandrig.InputError) as error:
            return Trial(
                f"{about}: {error}",
                None,
                "stopped",
                frozenset(c for f in FLAWS.values() for c in f.causes if c in str(error)),
            )
        true = truth()
        if "shake, px" in sizes:
            true, error_px = where_it_swayed(result.cube, true)
        else:
            error_px = misplaced_px(result, true, planted)
        error, local = errors(result.cube, true)
    checks = [check for band in result.bands for check in band.checks]
    stated = {
        check.name: f"{check.error:.2%}"
        for check in sorted(checks, key=lambda c: c.error or 0)
        if (check.error or 0) > 0.002
    }
    return Trial(
        f"{about}: {error:.2%}, locally {local:.2%}, {error_px:.2f} px; "
        f"stated {stated}; {[each[:150] for each in result.findings]}",
        error <= ERROR and local <= LOCAL_ERROR and error_px <= ERROR_PX,
        result.verdict,
        frozenset(check.name for check in checks if check.result in ("warn", "fail")),
    )
