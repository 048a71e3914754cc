"""Kill stacks and mosaics at random moments, and resume each: `python benchmarks/relief_kills.py [RUNS]`.

The drives stay where the kill left them, as real ones do. It forks, so it needs Linux or macOS.
"""

import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import bandrig

FORK = multiprocessing.get_context("fork")
KINDS = [{"stack": "auto"}, {"area_mm": (20, 5)}, {"stack": (0, 600, 150), "area_mm": (14, 5)}]


def small_saucer():
    """Few pixels and frames, so that much of its time goes to the file, where a kill can do most harm."""
    rig = bandrig.load_rig("saucer")
    return rig.changed(
        camera={"width": 128, "height": 96},
        light={"spectrum": None},
        frames=4,
        bands=rig.settings["bands"][::5],
        setup={"pixel_size_um": 80},
        simulation={"flaws": {"focus_offset_um": dict.fromkeys(["500", "540", "580", "630"])}},
    )


def capture(rig, path, places, **options):
    """With drives that start at `places`, and keep them up to date."""
    with bandrig.open_rig(rig) as opened:
        for index, drive in enumerate(opened.drives.values()):
            drive.move(places[index])
            drive.move = lambda um, move=drive.move, index=index: (places.__setitem__(index, um), move(um))
        return bandrig.capture(opened, path, **options)


def kill_many(runs, seed=0):
    """Counts the kills by whether they left a drive away from where it began."""
    rig, rng, states = small_saucer(), np.random.default_rng(seed), Counter()
    with tempfile.TemporaryDirectory() as name:
        path, whole, lasts_s = Path(name, "cube.h5"), [], []
        for options in KINDS:
            start = time.perf_counter()
            whole.append(capture(rig, None, [0.0] * 3, **options).cube.data)
            lasts_s.append(time.perf_counter() - start)
        while states.total() < runs:
            kind, places = states.total() % len(KINDS), FORK.RawArray("d", 3)
            path.unlink(missing_ok=True)
            child = FORK.Process(target=capture, args=(rig, path, places), kwargs=KINDS[kind])
            child.start()
            child.join(rng.uniform(0, lasts_s[kind]))
            child.kill()
            child.join()
            assert child.exitcode in (0, -9)
            states.update(["away" if any(places) else "at their start"] if child.exitcode else [])
            result = capture(rig, path, places, resume=True, **KINDS[kind])
            error = np.sqrt(np.nanmean((result.cube.data - whole[kind]) ** 2))
            assert not result.findings and error < 0.008 and not any(places), (result.findings, error, list(places))
            assert [each.name for each in Path(name).iterdir() if each.name[0] != "."] == ["cube.h5"]
            print(f"{states.total()} of {runs}", file=sys.stderr)
    return states


if __name__ == "__main__":
    states = kill_many(int(sys.argv[1]) if sys.argv[1:] else 50)
    print(f"All {states.total()} resumed to the cube of an unbroken capture. The drives were: {dict(states)}")
