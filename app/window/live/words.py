"""What the window says of a session's state."""

import math
from pathlib import Path

from bandrig.acquire.capture.result import CaptureResult
from bandrig.acquire.develop.checks.grading import findings, grouped
from bandrig.acquire.engine.engine import same_exposure
from bandrig.acquire.live.state import LiveState
from bandrig.acquire.store.records import Check
from bandrig.analysis.wording import unticked
from bandrig.window.colours import ACCENT, BAD, GOOD, MUTED, WARNING

VERDICTS = {"pass": ("✔ pass", GOOD), "warn": ("⚠ warn", WARNING), "fail": ("✖ fail", BAD)}
"""A shape and a word go with each colour."""
_AFTER = {
    "pass": "No check found a fault. Press Next object.",
    "warn": "Read the warnings. Retake if the object has not moved, or go on to the next object.",
    "fail": "Leave the object where it is. Mend the cause, and retake what failed.",
}


def duration(seconds: float) -> str:
    """A time in the units that suit it."""
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"


def age(seconds: float) -> str:
    """How long ago, to the minute."""
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours} h {minutes:02} min old" if hours else f"{minutes} min old" if minutes else "taken just now"


def lamp(state: LiveState) -> tuple[str, str]:
    """The lamp's state, and its colour."""
    if state.lamp == "on":
        left = "" if state.off_in_s is None else f", off in {math.ceil(max(state.off_in_s, 0))} s"
        return f"● Light ON{left}", WARNING
    return {
        "off": ("○ Light off", MUTED),
        "unsure": ("⚠ Light may be on", BAD),
        "uncontrolled": ("◐ Light not controlled", WARNING),
    }[state.lamp]


def lit_time(state: LiveState) -> str:
    """The object's lit time, and each budget that there is."""
    budget_s = state.rig.spec.light_budget_s
    lines = [f"Object lit {duration(state.lit_s)}" + (f" of {budget_s:g} s" if budget_s else "")]
    for name, light in state.rig.spec.all_lights.items():
        lines += (
            [f"{name}: {duration(state.lit_by_light_s.get(name, 0))} of {light.budget_s:g} s"] if light.budget_s else []
        )
    return "\n".join(lines)


def exposure_note(state: LiveState) -> tuple[str, bool]:
    """What exposure a capture would use, and whether live view's differs from it."""
    if state.camera and state.camera.exposure_range_ms is None:
        return "The camera has no exposure control.", False
    capture_ms = state.capture_exposure_ms(state.band)
    if capture_ms is None:
        subject = "white" if state.rig.spec.bands[state.band].kind == "reflectance" else "object"
        return f"For live view only. The capture's exposure is metered on the {subject}.", False
    if state.exposure_ms is None or same_exposure(state.exposure_ms, capture_ms):
        return f"The capture uses {capture_ms:.4g} ms in this band.", False
    return f"⚠ For live view only.\nThe capture uses {capture_ms:.4g} ms.", True


def references(state: LiveState) -> tuple[str, str]:
    """Which references the next capture gets, and the colour for that."""
    if state.correction == "own":
        return "Each capture takes its own darks and whites first.", MUTED
    if state.correction == "none":
        return "⚠ The cube will hold counts, not reflectance.", WARNING
    if state.references is None:
        return "None yet. They serve a series of objects.", MUTED
    if state.obstacle:
        return f"✖ {state.obstacle}", BAD
    word, colour = VERDICTS[state.references.verdict]
    return f"{word}, {age(state.references_age_s)}\n{state.references.path.name}", colour


def outcome(state: LiveState) -> tuple[str, str]:
    """The headline on the present object's capture, and its colour."""
    made, count = state.capture, len(state.rig.spec.bands)
    if state.judged:
        passed = sum(band.verdict == "pass" for band in state.judged)
        return f"◐ So far, {passed} of {count} bands pass", GOOD if passed == count else WARNING
    if made is None:
        return "", MUTED
    if made.result is None:
        return f"◐ Unfinished: {len(made.taken)} of {count} bands kept", WARNING
    word, colour = VERDICTS[made.result.verdict]
    passed = sum(band.verdict == "pass" for band in made.result.bands)
    return f"{word[0]} Verdict: {made.result.verdict}. {passed} of {len(made.result.bands)} bands pass", colour


def details(state: LiveState) -> str:
    """Each cause with its remedy: of the capture or, before there is one, of the references."""
    if state.judged:
        return unticked("\n\n".join(findings({band.name: band.checks for band in state.judged})))
    if state.capture and (result := state.capture.result):
        unchecked = dict.fromkeys(check.name for _, check in grouped(_checks(result), "not checked"))
        last = [f"Not checked: {', '.join(unchecked)}."] if unchecked else []
        return unticked("\n\n".join([*result.findings, *last, f"Saved as {result.path and result.path.name}."]))
    if state.references and state.correction == "stored":
        return unticked("\n\n".join(f"References: {line}" for line in findings(state.references.checks)))
    return ""


def _checks(result: CaptureResult) -> dict[str, tuple[Check, ...]]:
    return {band.name: band.checks for band in result.bands}


def next_step(state: LiveState) -> tuple[str, str]:
    """What is going on, or what the operator would do next, and its colour."""
    if state.prompt and state.prompt.action in ("white", "clear") and any(b.verdict != "pass" for b in state.judged):
        return f"Read the warnings first. To retake, press Stop. Otherwise: {state.prompt.text}", WARNING
    if state.prompt:
        return state.prompt.text, WARNING
    if state.job:
        return f"{state.progress[0] if state.progress else state.job}…", ACCENT
    if state.camera is None:
        return "The rig is not connected. Check its cables and power, then press Reconnect.", BAD
    if state.capture is None and state.obstacle:
        return "Set the zoom and iris in live view, then take references.", MUTED
    if state.capture is None:
        return "Place the object, focus in live view, and press Capture.", MUTED
    if state.capture.result is None and any(band.verdict != "pass" for band in state.judged):
        return "Leave the object where it is. Retake, or press Resume to keep the bands as they are.", WARNING
    if state.capture.result is None:
        return "Leave the object where it is, and press Resume.", WARNING
    return _AFTER[state.capture.result.verdict], VERDICTS[state.capture.result.verdict][1]


def reason_to_stay(state: LiveState) -> str:
    """Why the object should not leave the stage yet, or nothing."""
    if state.capture is None:
        return ""
    if state.capture.result is None:
        return "This object's capture is unfinished."
    return "This object's capture failed its checks." if state.capture.result.verdict == "fail" else ""


def rig_line(state: LiveState, folder: Path) -> str:
    """The camera, the set-up and where files go."""
    camera, setup = state.camera, state.rig.spec.setup.name
    size = f"{camera.columns} × {camera.rows} px, {camera.bit_depth} bits" if camera else "Not connected"
    return "   ·   ".join(filter(None, (size, setup and f"Set-up: {setup}", f"Saving in {folder}")))


def for_window(message: str) -> str:
    """A message of the library, with the window's remedy in place of the command line's."""
    return message.replace("Give --resume", "Press Resume")
