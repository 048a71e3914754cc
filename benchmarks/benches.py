"""Print the table of docs/verdict.md: `python benchmarks/benches.py [--runs N]`. Misjudged benches go to stderr."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from trials import BENCHES, trial

VERDICTS = ("pass", "warn", "fail")


def table(tallies):
    heads = [f"{kind}: {verdict}" for kind in ("Right", "Wrong") for verdict in VERDICTS]
    lines = [f"| Bench | Captures | {' | '.join(heads)} | Stopped |", "|---|" + "--:|" * 8]
    for bench, tally in tallies.items():
        counts = [tally[right, verdict] for right in (True, False) for verdict in VERDICTS]
        lines.append(f"| {bench} | {tally.total()} | {' | '.join(map(str, counts))} | {tally[None, 'stopped']} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benches", nargs="*", default=list(BENCHES), help=" or ".join(BENCHES))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=600_000, help="the limits were set on seeds under 600,000")
    options = parser.parse_args()
    tallies = {bench: Counter() for bench in options.benches}
    with tempfile.TemporaryDirectory() as folder:
        for run in range(options.runs):
            for bench, tally in tallies.items():
                done = trial(bench, options.first_seed + run, Path(folder))
                tally[done.right, done.verdict] += 1
                if done.right != (done.verdict == "pass") or done.verdict == "stopped":
                    print(f"{'right' if done.right else 'wrong'}, {done.verdict}: {done.about}", file=sys.stderr)
            if run % 10 == 9:
                print(table(tallies), file=sys.stderr, flush=True)
    print(table(tallies))


if __name__ == "__main__":
    main()
