"""Many captures in one process, each with a random flaw: `python benchmarks/soak.py [RUNS]`."""

import gc
import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from trials import CLEAN, FLAWS, trial


def usage():
    gc.collect()
    process = psutil.Process()
    return (
        f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_threads()} threads, {len(process.open_files())} files"
    )


def main(runs):
    logging.disable(logging.WARNING)
    rng, ends, flaws = np.random.default_rng(1), Counter(), (*FLAWS, *CLEAN)
    with tempfile.TemporaryDirectory() as folder:
        for run in range(1, runs + 1):
            flaw = flaws[rng.integers(len(flaws))]
            done = trial(flaw, rng.uniform(0.5, 5), 20_000 + run, Path(folder))
            said = "stopped" if "stopped" in done.raised else "warn or fail" if done.raised else "pass"
            if said == "pass" and not done.right:
                said = "pass, wrong, not checked" if done.unchecked & set(flaw.causes[:1]) else "pass, wrong"
                print(f"{said}: {done.about}", file=sys.stderr)
            ends[said] += 1
            if run % 50 == 0:
                print(f"After {run}: {usage()}", flush=True)
    print(dict(ends))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
