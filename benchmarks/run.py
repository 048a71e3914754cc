"""Run the benchmarks and print their table: `python benchmarks/run.py [NAME...]`, where bench_NAME.py exists."""

import sys
from importlib import import_module
from pathlib import Path

from harness import HEADER

if __name__ == "__main__":
    names = sys.argv[1:] or sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    print(HEADER)
    for name in names:
        for row in import_module(f"bench_{name}").rows():
            print(row, flush=True)
