"""Print the table of docs/verdict.md: `python benchmarks/flaw_sweep.py [--runs N] [FLAW...]`. Misses go to stderr."""

import argparse
import logging
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from trials import CLEAN, FLAWS, trial

STRENGTHS = (0.5, 1, 2, 5)
OUTCOMES = ("right", "named", "no evidence", "missed")


def run(name, times, seed):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        return trial(next(flaw for flaw in (*FLAWS, *CLEAN) if flaw.name == name), times, seed, Path(folder))


def outcome(flaw, done):
    """A run whose cube is wrong counts as missed unless the right check raised it, or said that it could not look."""
    if done.right:
        return "right"
    if done.raised & {"stopped", *flaw.causes}:
        return "named"
    return "no evidence" if done.unchecked & set(flaw.causes[:1]) else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flaws", nargs="*")
    parser.add_argument("--runs", type=int, default=20, help="for each flaw and strength")
    parser.add_argument("--clean", type=int, default=300, help="runs without a flaw")
    parser.add_argument("--first-seed", type=int, default=1000, help="the limits were set on seeds under 1000")
    options = parser.parse_args()
    strong = Counter()
    print(f"| Flaw | Strength 1 is | {' | '.join(f'{times:g} ×' for times in STRENGTHS)} |\n|---|---|{'--:|' * 4}")
    with ProcessPoolExecutor() as pool:

        def trials(name, times, count):
            return pool.map(run, repeat(name), repeat(times), range(options.first_seed, options.first_seed + count))

        for flaw in (flaw for flaw in FLAWS if flaw.name.startswith(tuple(options.flaws) or "")):
            row = []
            for times in STRENGTHS:
                tally = Counter()
                for done in trials(flaw.name, times, options.runs):
                    tally[outcome(flaw, done)] += 1
                    if times >= 2 and outcome(flaw, done) == "missed":
                        print(f"missed: {done.about}", file=sys.stderr)
                strong += tally if times >= 2 else Counter()
                row.append(" / ".join(str(tally[each]) for each in OUTCOMES))
            print(f"| {flaw.name} | {flaw.unit} | {' | '.join(row)} |", flush=True)
        clean = [done for times, each in enumerate(CLEAN) for done in trials(each.name, times, options.clean // 2)]
    alarms = [done.about for done in clean if done.raised or not done.right]
    print(*(f"false alarm: {about}" for about in alarms), sep="\n", file=sys.stderr)
    print(f"\nAt 2 × and 5 ×: {', '.join(f'{strong[each]} {each}' for each in OUTCOMES)}.")
    print(f"Of {len(clean)} clean runs, {len(alarms)} got warn or fail, or were wrong.")


if __name__ == "__main__":
    main()
