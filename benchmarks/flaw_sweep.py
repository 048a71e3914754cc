"""Each flaw alone, to see that its true cause is named: `python benchmarks/flaw_sweep.py [--runs N] [FLAW...]`."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from trials import BENCHES, FLAWS, trial

OUTCOMES = ("right, passed", "right, raised", "wrong, named", "wrong, misnamed", "wrong, passed")


def outcome(name, done):
    if done.right:
        return "right, passed" if done.verdict == "pass" else "right, raised"
    if done.verdict == "pass":
        return "wrong, passed"
    return "wrong, named" if done.raised & set(FLAWS[name].causes) else "wrong, misnamed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flaws", nargs="*")
    parser.add_argument("--runs", type=int, default=10, help="for each flaw on each bench")
    parser.add_argument("--first-seed", type=int, default=600_000, help="the limits were set on seeds under 600,000")
    parser.add_argument("--no-trap", action="store_true", help="leave veiling glare unmeasured")
    options = parser.parse_args()
    print(f"| Flaw | Sizes | {' | '.join(OUTCOMES)} |\n|---|---|{'--:|' * len(OUTCOMES)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in FLAWS if name.startswith(tuple(options.flaws) or "")):
            tally = Counter()
            for bench in BENCHES:
                for seed in range(options.first_seed, options.first_seed + options.runs):
                    done = trial(bench, seed, Path(folder), [name], trap=not options.no_trap)
                    tally[ended := outcome(name, done)] += 1
                    if ended not in ("right, passed", "wrong, named"):
                        print(f"{ended}: {done.about}", file=sys.stderr)
            sizes = "{:g} to {:g}".format(*FLAWS[name].sizes)
            print(f"| {name} | {sizes} | {' | '.join(str(tally[each]) for each in OUTCOMES)} |", flush=True)


if __name__ == "__main__":
    main()
