"""Every kind of capture in turn, in one process and with random flaws: `python benchmarks/soak.py [RUNS]`.

It prints the process's memory, threads and open files as it goes, and at the end how each kind was judged.
"""

import gc
import logging
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from relief_kills import small_saucer
from trials import ERROR, LOCAL_ERROR, drawn, errors, trial

import bandrig

FLAWS = {
    "vignetting": "vignetting",
    "gain pattern": "gain_pattern",
    "warm-up": "warm_up",
    "flicker": "flicker",
    "room light": "room_light",
    "tile texture": "tile_texture",
    "black level, counts": "black_wander_counts",
    "non-linearity": "nonlinearity",
}
"""Those of the random benches that mean the same on every rig, with the simulator's keys."""


def flawed(rig, seed):
    sizes = drawn(np.random.default_rng(seed))
    flaws = {key: sizes[name] for name, key in FLAWS.items() if name in sizes}
    return rig.changed(simulation={"seed": seed, "flaws": flaws | {"lens_px": 0.8}})


def judged(rig, seed, folder, replay=False, **options):
    """Whether the cube is right, and its verdict. A glow is judged as a share of its brightest part."""
    with bandrig.open_rig(flawed(rig, seed)) as opened:
        try:
            result = bandrig.capture(opened, folder / "cube.h5", force=True, record=replay, **options)
        except bandrig.InputError:
            return None, "stopped"
        truth = opened.bench.truth(result.cube.shape[1:])
    cube = result.cube
    if replay:
        result = bandrig.capture(folder / "cube.replay.yaml")
        assert np.array_equal(result.cube.data, cube.data, equal_nan=True), f"The replay of seed {seed} differs."
    glows = np.array(cube.kinds) == "luminescence"
    unit = np.where(glows, np.percentile(truth, 99, axis=(1, 2)), 1)[:, None, None]
    error, local = errors(bandrig.Cube(cube.data / unit, flags=cube.flags), truth / unit)
    right = error <= ERROR and local <= LOCAL_ERROR
    if not right and result.verdict == "pass":
        print(f"Passed: {rig.spec.name} {options}, seed {seed}, {error:.2%} and locally {local:.2%}", file=sys.stderr)
    return right, result.verdict


def on_bench(bench, seed, folder):
    done = trial(bench, seed, folder)
    return done.right, done.verdict


def kinds():
    saucer, lab = small_saucer().changed(frames=8), bandrig.load_rig("conservation")
    small = {"width": 128, "height": 128}
    glowing = lab.changed(camera=small, bands=[lab.settings["bands"][at] for at in (2, 7, 9)])
    return {
        "simulator": partial(on_bench, "simulator"),
        "desk": partial(on_bench, "desk"),
        "stack": partial(judged, saucer, stack="auto"),
        "mosaic of stacks": partial(judged, saucer, stack="auto", area_mm=(16, 7)),
        "luminescence": partial(judged, glowing),
        "colour camera": partial(judged, bandrig.load_rig("colour", camera={"width": 256, "height": 256})),
        "replay": partial(judged, bandrig.load_rig("stereoscope", camera=small, frames=8), replay=True),
    }


def usage():
    gc.collect()
    process = psutil.Process()
    return f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_threads()} threads, {process.num_fds()} files"


def main(runs):
    logging.disable(logging.WARNING)
    jobs = kinds()
    ends = {name: Counter() for name in jobs}
    with tempfile.TemporaryDirectory() as folder:
        for run in range(runs):
            name = list(jobs)[run % len(jobs)]
            right, verdict = jobs[name](90_000 + run, Path(folder))
            ends[name][verdict if right is None else f"{'right' if right else 'wrong'}, {verdict}"] += 1
            if (run + 1) % (5 * len(jobs)) == 0:
                print(f"After {run + 1}: {usage()}", flush=True)
    for name, counts in ends.items():
        print(f"{name}: {dict(sorted(counts.items()))}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 210)
