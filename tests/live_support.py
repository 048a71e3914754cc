"""A small simulated rig for live sessions, and waiting for a session without a window."""

import time

import yaml

from bandrig.acquire.rig.file import merged

PATIENCE_S = 60

RIG = {
    "filters_in": "illumination",
    "camera": {"driver": "simulated", "width": 128, "height": 96},
    "wheel": {"driver": "simulated"},
    "light": {"driver": "simulated"},
    "frames": 4,
    "bands": [
        {"name": name, "slot": slot, "centre_nm": centre_nm, "fwhm_nm": 20}
        for slot, (name, centre_nm) in enumerate({"blue": 460, "green": 540, "red": 630}.items(), 1)
    ],
    "setup": {"pixel_size_um": 14, "registration": "scene"},
    "simulation": {"seed": 1},
}


def write_rig(folder, **changes):
    path = folder / "rig.yaml"
    path.write_text(yaml.safe_dump(merged(RIG, changes)))
    return path


def until(session, condition, confirming=None):
    """The first state that meets the condition. With a list as `confirming`, prompts are confirmed and noted in it."""
    deadline_s, confirmed = time.monotonic() + PATIENCE_S, None
    while not condition(state := session.state):
        assert time.monotonic() < deadline_s, (state.job, state.prompt, state.error, state.notice)
        if confirming is not None and state.prompt and state.prompt is not confirmed:
            confirming.append((confirmed := state.prompt).action)
            session.confirm(state.prompt)
        time.sleep(0.002)
    return state


def finish(session):
    """Confirm every prompt until the job has ended, and return their actions."""
    asked = []
    until(session, lambda state: not state.busy, asked)
    return asked


def next_frame(session):
    """A frame of live view that was begun after this call. A prompt has a live picture too, which does not count."""
    seen, fresh = session.state.picture, 0
    while fresh < 2:
        asked = []
        seen = until(session, lambda state, seen=seen: state.picture is not seen and not state.prompt, asked).picture
        fresh = 0 if asked else fresh + 1
    return seen


def set_flaws(session, **flaws):
    bench = session.rig.bench
    bench.flaws = type(bench.flaws)(**flaws)
    return bench
