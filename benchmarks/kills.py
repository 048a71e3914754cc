"""Stop captures and retakes with a signal at random moments: `python benchmarks/kills.py [RUNS] [KILL|TERM|INT]...`.

It forks, so it needs Linux or macOS.
"""

import argparse
import multiprocessing
import os
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import h5py
import numpy as np

import bandrig

NAMES = ("460", "500", "540", "580", "630", "680")
FORK = multiprocessing.get_context("fork")


def stoppable_rig(bands, side_px):
    """Small and with few frames, so that much of its time goes to the file, where a stop can do most harm."""
    camera = {"width": side_px, "height": side_px}
    rig = bandrig.load_rig("stereoscope", camera=camera, light={"spectrum": None}, frames=4)
    return rig.changed(bands=rig.settings["bands"][:bands])


def _child(rig, path, options, started, lit):
    """Tells its parent how many bands it has begun, and whether the lamp is lit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        started.value = 0
        with bandrig.open_rig(rig) as opened:
            set_light = opened.bench.set_light

            def watched(emission, name):
                lit.value = lit.value or bool(emission)
                set_light(emission, name)
                lit.value = bool(emission)

            def listener(event):
                if event.phase == "object":
                    started.value = NAMES.index(event.band) + 1

            opened.bench.set_light = watched
            bandrig.capture(opened, path, listener=listener, **options)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        os._exit(130)


def stop_once(rig, folder, options, number, delay_s):
    """Run a capture, send it the signal, check what is left and resume it. Returns the state that it was stopped in."""
    path, beside = folder / "cube.h5", folder / "cube.unfinished.h5"
    before = path.read_bytes() if path.exists() else None
    started, lit = FORK.RawValue("i", -1), FORK.RawValue("b", False)
    child = FORK.Process(target=_child, args=(rig, path, options, started, lit))
    child.start()
    while started.value < 0 and child.is_alive():
        time.sleep(0.001)
    child.join(delay_s)
    if child.exitcode is None:
        os.kill(child.pid, number)
    child.join(60)
    assert child.exitcode in (0, 130, -number), child.exitcode
    assert number == signal.SIGKILL or not lit.value, "the light was left on"

    state, kept = "before the file", {}
    if before is not None and path.read_bytes() == before and not beside.exists():
        state = "before the file, old cube intact"
    elif beside.exists() or path.exists():
        assert not beside.exists() or path.read_bytes() == before, "the old cube was harmed"
        with h5py.File(beside if beside.exists() else path) as file:
            state, done = file.attrs["status"], file["done"][()]
            kept = {band: file["raw/mean"][band] for band, take in enumerate(file["raw/take"]) if take}
            assert state != "complete" or (done.all() and np.isfinite(file["cube"][()]).all()), "a false claim"
            assert all(np.isfinite(file["cube"][band]).all() for band in np.flatnonzero(done))
        # A band is written while the next is exposed, so only a kill can cost the one before the current one.
        assert len(kept) >= started.value - (2 if number == signal.SIGKILL else 1), "a finished band was lost"
    with bandrig.open_rig(rig) as opened:
        result = bandrig.capture(opened, path, resume=True, references=options.get("references"))
        assert result.verdict == "pass" and np.sqrt(np.mean((result.cube.data - opened.truth()) ** 2)) < 0.006
    with h5py.File(path) as file:
        assert all(np.array_equal(file["raw/mean"][band], mean) for band, mean in kept.items())
    assert not beside.exists()
    return state if child.exitcode else "not stopped"


def stop_many(rig, runs, signals, seed=0):
    """Captures with their own references, with stored ones, and retakes, in turn. Yields each signal's states."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kinds = [
            {},
            {"references": bandrig.capture_references(rig, folder / "refs.h5").path},
            {"retake": NAMES[1 : len(rig.spec.bands) : 3]},
        ]
        lasts_s = []
        for options in kinds:
            start = time.perf_counter()
            bandrig.capture(rig, folder / "cube.h5", force=True, **options)
            lasts_s.append(time.perf_counter() - start)
        for each in signals:
            states = Counter()
            while states.total() < runs:
                kind = states.total() % len(kinds)
                if "retake" not in kinds[kind]:
                    (folder / "cube.h5").unlink()
                delay_s = rng.uniform(0, 1.2 * lasts_s[kind])
                state = stop_once(rig, folder, kinds[kind], signal.Signals[f"SIG{each}"], delay_s)
                states.update([] if state == "not stopped" else [state])
            yield each, states


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("runs", type=int, nargs="?", default=200)
    parser.add_argument("signals", nargs="*", default=["KILL"])
    parser.add_argument("--bands", type=int, default=len(NAMES))
    parser.add_argument("--side-px", type=int, default=128)
    given = parser.parse_args()
    for name, states in stop_many(stoppable_rig(given.bands, given.side_px), given.runs, given.signals):
        print(f"All {given.runs} resumed to a whole cube after SIG{name}. They stopped: {dict(states)}")
