"""Many captures in one process, each with random flaws: `python benchmarks/soak.py [RUNS]`."""

import gc
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil
from trials import trial


def usage():
    gc.collect()
    process = psutil.Process()
    return (
        f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_threads()} threads, {len(process.open_files())} files"
    )


def main(runs):
    ends = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for run in range(1, runs + 1):
            ends[trial("simulator", 20_000 + run, Path(folder)).verdict] += 1
            if run % 50 == 0:
                print(f"After {run}: {usage()}", flush=True)
    print(dict(ends))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
