"""Race `calibrate` and `reconstruct`, as processes, against another version of bandrig.

Usage: python benchmarks/reflectance_speed.py OTHER..., where OTHER is the command that starts that version, such as
old/.venv/bin/bandrig. It captures the inputs, and each version applies a calibration of its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import yaml
from commands import BANDRIG, ENVIRONMENT

from bandrig import load_rig

LARGE_PX = (3648, 5472)


def run(program, line, folder):
    """The wall seconds, CPU seconds and peak MB of one command, which must succeed."""
    start_s, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([*program, *line.split()], cwd=folder, env=ENVIRONMENT, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"`{' '.join(program)} {line}` ended with the status {process.returncode}.")
    return time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def write_inputs(other, folder):
    """A chart and the chinaware at 512² in six bands and in three, and the last tiled to 20 Mpx."""
    six = load_rig("stereoscope")
    for name, rig in (("six", six), ("three", six.changed(bands=six.settings["bands"][::2]))):
        for scene, shown in (("chart", {"chart": "colorchecker"}), ("object", "chinaware")):
            (folder / "rig.yaml").write_text(yaml.safe_dump(dict(rig.changed(simulation={"scene": shown}).settings)))
            run(other, f"acquire rig.yaml -o {name}-{scene}.h5", folder)
    rows, columns = LARGE_PX
    with h5py.File(folder / "three-object.h5") as small, h5py.File(folder / "large.h5", "w") as large:
        large.attrs.update({key: small.attrs[key] for key in ("format_version", "quantity", "status")})
        large.update({key: small[key][()] for key in ("wavelength_nm", "fwhm_nm")})
        for key in ("cube", "noise"):
            strip, dataset = np.tile(small[key], 11)[..., :columns], large.create_dataset(key, (3, *LARGE_PX), "f4")
            for top in range(0, rows, 512):
                dataset[:, top : top + 512] = strip[:, : rows - top]


def main():
    programs = {"ours": [BANDRIG], "other": sys.argv[1:]}
    jobs = (
        ("`calibrate`, 6 × 512²", "calibrate six-chart.h5 --reference colorchecker -o six-{}.h5", 4),
        ("`calibrate`, 3 × 512²", "calibrate three-chart.h5 --reference colorchecker -o three-{}.h5", 1),
        ("`reconstruct`, 6 × 512²", "reconstruct six-object.h5 --calibration six-{}.h5 -o out.h5", 5),
        ("`reconstruct`, 3 × 20 Mpx", "reconstruct large.h5 --calibration three-{}.h5 -o out.h5", 2),
    )
    print("| Job | Ours, s | Other, s | Ratio | Ratio of CPU time | Peak MB, ours / other |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        write_inputs(programs["other"], folder := Path(name))
        for job, line, repeats in jobs:
            taken = {key: [] for key in programs}
            for key, program in [*programs.items()] * repeats:
                (folder / "out.h5").unlink(missing_ok=True)
                taken[key].append(run(program, f"{line.format(key)} --force", folder))
            ours, other = (np.min(each, axis=0) for each in taken.values())
            ratios = f"{other[0] / ours[0]:.2f} | {other[1] / ours[1]:.2f}"
            print(f"| {job} | {ours[0]:.2f} | {other[0]:.2f} | {ratios} | {ours[2]:.0f} / {other[2]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
