"""The engine. For each shot it asks, moves in the dark, lights, exposes, darkens and reads every setting back."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from bandrig.acquire.engine.averaged import Taken, average_frames
from bandrig.acquire.engine.lighting import Dose, Lighting
from bandrig.acquire.engine.motion import Motion
from bandrig.acquire.engine.shots import Event, Listener, Shot, Shown, Subject, ignore
from bandrig.acquire.engine.sites import average_sites, require_grey, site_frames
from bandrig.acquire.engine.staggering import staggered_frames
from bandrig.acquire.rig.devices import Rig, guarded
from bandrig.acquire.rig.poses import Pose
from bandrig.analysis.frames.sampling import sample
from bandrig.drivers.depth import piled_up_bits
from bandrig.drivers.errors import Cancelled, DeviceError, SettingError
from bandrig.drivers.interfaces import CameraState, Frame
from bandrig.drivers.operator import Step

Result = TypeVar("Result")

LATE_FRAMES = 5
"""Some sensors apply a new exposure this many frames late."""
PULSING_SPREAD = 0.015
GLANCE_FRAMES = 10_000
GAIN_ERROR_DB = 0.1
PATIENCE_S = 10.0
"""How long a camera's call may take beyond the deadline that its driver sets itself."""

_PLACE: dict[Shown, str] = {
    "white": "Place the white tile so that it fills the field, at the height of the object's surface. "
    "Turn it a little each time.",
    "object": "Place the object.",
    "target": "Place the registration target, in focus. `bandrig target` writes one to print. Without one, just go on.",
    "clear": "Clear the stage, so that the light from below fills the field.",
    "trap": "Lay a light trap on the white tile: a deep black hole, a quarter as wide as the field.",
}
_CAP, _UNCAP = Step("cap", "Cap the lens."), Step("uncap", "Take the cap off the lens.")


@dataclass
class Engine(Rig):
    """An open rig, and all that is known of its state.

    Attributes:
        shown: What the operator last placed. It starts as the object, the one thing that light can harm.
        shown_unsure: Whether something else may be there, as after a cancelled prompt. The next shot then asks.
        watch: Called often while a shot waits for the camera. Raising `Cancelled` from it ends the wait.
    """

    shown: Shown = "object"
    shown_unsure: bool = False
    watch: Callable[[], object] = ignore

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lighting, self.motion = Lighting(self.lights, self.clock), Motion(self)
        self.epoch_s = self.clock.epoch_s()
        """The start of its clock in seconds since 1970, which also tells this opening of the rig from others."""
        self._patience_s = PATIENCE_S + getattr(self.file.devices["camera"].settings, "timeout_s", 2 * PATIENCE_S)
        self._held: tuple[Subject, Pose] | None = None
        self._capped = self._exposure_lags = False
        self._unsettled_frames = 0
        self._by_hand: str | None = None if len(self.file.spec.prompts) > 1 else ""
        self._band_gain_db: float | None = None
        self._own_gain_db: float | None = None
        self._state: CameraState | None = None
        self._listener: Listener = ignore
        self._dose: Dose | None = None
        self._settings: dict[str, dict[str, str]] = {}

    @property
    def object_lit_s(self) -> float:
        """For how long objects have been lit since the rig was opened."""
        return sum(self.lighting.object_s.values())

    def now_s(self) -> float:
        """Seconds since 1970 by the rig's clock."""
        return self.epoch_s + self.clock.now_s()

    @property
    def held(self) -> tuple[Subject, Pose] | None:
        """The subject and the pose of the shot that is under way."""
        return self._held

    def sensor_state(self) -> CameraState:
        """The camera's settings as it states them."""
        # Reading takes a real camera many round trips. So a run reads again only after what might have changed them.
        self._state = (self._dose and self._state) or self._of_camera(self.camera.state)
        return self._state

    def camera_state(self, as_stated: bool = False) -> CameraState:
        """The same for a band's picture, with the rig file's `saturation_counts` as full scale unless `as_stated`."""
        state = self.sensor_state()
        if bayer := state.bayer or self.file.spec.camera.bayer:
            state = replace(state, rows=state.rows // 2, columns=state.columns // 2, bayer=bayer)
        limit = None if as_stated else self.file.spec.metering.saturation_counts
        return replace(state, full_scale=min(state.full_scale, limit)) if limit else state

    def describe(self, name: str) -> dict[str, str]:
        """A device's identity, settings and readings."""
        return self._of_camera(self.camera.describe) if name == "camera" else self.devices[name].describe()

    def settings(self, name: str) -> dict[str, str]:
        """All that a device says of itself and that must stay the same."""
        return {key: value for key, value in self.describe(name).items() if key not in self.devices[name].readings}

    @contextmanager
    def running(self, listener: Listener = ignore, had_s: Mapping[str, float] | None = None) -> Iterator[Dose]:
        """A run of shots, in which no setting may change and the object, which has had `had_s`, keeps to its budgets.

        Every exit takes the light off and stops the drives, and a normal one returns them.
        """
        self._listener, self._dose, self._state = listener, Dose(self.lighting, self.file.spec, had_s or {}), None
        try:
            with self.lighting.dark_afterwards():
                self._settings = {name: self._watched(name) for name in ("camera", *self.lights)}
                yield self._dose
            self.motion.hand_back()
        finally:
            self._listener, self._dose, self._settings = ignore, None, {}
            self.motion.stop()
            guarded(partial(self._set_gain, None))
            if self._capped:
                self._capped = False
                self.operator.tell(_UNCAP)

    def tell(self, shot: Shot, done: int, total: int, frame: Frame | None = None) -> None:
        """Tell the run's listener how far a shot has come."""
        if shot.phase:
            self._listener(Event(shot.phase, shot.band, done, total, frame))

    def place(self, subject: Subject, position: int = 1) -> None:
        """Have the operator put something before the camera, unless it is there. `position` counts a tile's places."""
        if self._capped != (subject == "cap"):
            self.operator.request(_UNCAP if self._capped else _CAP)
            self._capped = not self._capped
        if subject == "cap" or not (position > 1 or subject != self.shown or self.shown_unsure):
            return
        self.motion.hand_back()
        self.shown_unsure = True
        shift = Step(subject, f"Shift or turn the white tile a little (position {position}).", position)
        self.operator.request(shift if position > 1 else Step(subject, _PLACE[subject]))
        self.lighting.count_for_object(subject == "object")
        self.shown, self.shown_unsure = subject, False

    @contextmanager
    def holding(self, shot: Shot) -> Iterator[None]:
        """Keep a shot's subject and pose, and so its light, for the block. Shots of the same may be taken within."""
        pose = shot.pose
        if self._held == (shot.subject, pose):
            yield
            return
        assert self._held is None, "a turning wheel may pass any filter, so nothing moves in the light"
        if pose.beam is None:
            self.lighting.switch(None)
        # With no light to switch, only a cap gives a dark.
        self.place(shot.subject if pose.beam or self.lights else "cap")
        self._change_by_hand(pose.by_hand)
        self.motion.move(pose.axes)
        self._set_gain(shot.gain_db)
        self.set_exposure(shot.exposure_ms)
        try:
            self._held = shot.subject, pose
            with self.lighting.dark_afterwards():
                self._keep_watch()
                self.lighting.switch(pose.beam)
                self._state = None
                yield
        finally:
            self._held = None
        self._read_back(shot)

    def _change_by_hand(self, prompt: str | None) -> None:
        """Nothing can sense what the operator changes, so its state is unknown until the first prompt."""
        if prompt is None or prompt == self._by_hand:
            return
        prompts, before, self._by_hand = self.file.spec.prompts, self._by_hand, None
        undo = [each for each in (prompts[1:] if before is None else [before]) if each not in ("", prompt)]
        words = [f"{'Undo this' if before else 'See that this is undone'}: “{each}”" for each in undo]
        self.operator.request(Step("change", " ".join([*words, prompt]).strip(), prompts.index(prompt)))
        self._by_hand = prompt

    def _set_gain(self, gain_db: float | None) -> None:
        """Set a band's gain or, for None, put the camera's own back."""
        if gain_db == self._band_gain_db:
            return
        if self._band_gain_db is None:
            self._own_gain_db = self.camera_state().gain_db
        wanted_db = (self._own_gain_db or 0.0) if gain_db is None else gain_db
        self._band_gain_db, self._state, self._unsettled_frames = math.nan, None, LATE_FRAMES
        self._of_camera(partial(self.camera.set_gain_db, wanted_db))
        if (found_db := self.camera_state().gain_db) is None or abs(found_db - wanted_db) > GAIN_ERROR_DB:
            raise SettingError(
                f"The camera took a gain of {found_db} dB for {wanted_db:g}. Give the band one that it has."
            )
        self._band_gain_db = gain_db
        if "camera" in self._settings:
            self._settings["camera"] |= {
                key: text for key, text in self._watched("camera").items() if "gain" in key.lower()
            }

    def pause(self, duration_s: float) -> None:
        """Let time pass. Within `holding`, the object's budget is kept meanwhile."""
        self.clock.sleep(duration_s)
        self._keep_watch()

    def set_exposure(self, exposure_ms: float | None) -> float | None:
        """Set the nearest exposure, and return it as read back. None, or a camera without the control, changes none."""
        state = self.camera_state()
        if exposure_ms is None or state.exposure_range_ms is None or exposure_ms == state.exposure_ms:
            return state.exposure_ms
        self._state, read_back_ms = None, self._of_camera(partial(self.camera.set_exposure_ms, float(exposure_ms)))
        if read_back_ms != state.exposure_ms:
            self._unsettled_frames = LATE_FRAMES
        return read_back_ms

    @contextmanager
    def streaming(self, shot: Shot, trusted: int = 0) -> Iterator[Iterator[Frame]]:
        """As `streaming_sites`, with one picture for each frame."""
        with self.streaming_sites(replace(shot, sites=shot.sites[:1]), trusted) as frames:
            yield (sites[0] for sites in frames)

    @contextmanager
    def streaming_sites(self, shot: Shot, trusted: int = 0) -> Iterator[Iterator[list[Frame]]]:
        """A shot's frames one by one and site by site, after dropping those that may have an old exposure.

        A caller that would itself notice a jump in level among its first `trusted` frames saves the wait for those.
        """
        with ExitStack() as camera_stop, self.holding(shot):
            # Again, since moving and lighting may have applied a preset that holds an exposure.
            self.set_exposure(shot.exposure_ms)
            state, dropped = self.camera_state(), max(self._unsettled_frames - trusted, 0)
            if shot.stagger_ms:
                frames = staggered_frames(self.camera, self.clock, dropped, shot.frames, shot.stagger_ms)
            else:
                frames = self._of_camera(partial(self.camera.frames, dropped + shot.frames))
            # Stopping may take as long as an exposure, so the light goes off first.
            camera_stop.callback(self._stop_camera, frames, (state.exposure_ms or 0) / 1000)
            with self.lighting.dark_on_error():
                yield self._fetched(frames, shot, state, dropped)
            self._state = None

    @contextmanager
    def glancing(self, pose: Pose, exposure_ms: float, on_object: bool) -> Iterator[Iterator[Frame]]:
        """Frames of whatever is there, for use within a prompt. It asks nothing, and puts the exposure back.

        Without a beam, the lights stay as they are. `on_object` says whether the light counts as an object's.
        """
        with ExitStack() as afterwards:
            self.motion.move(pose.axes)
            afterwards.callback(self.set_exposure, self.camera_state().exposure_ms)
            exposure_s = (self.set_exposure(exposure_ms) or 0) / 1000
            frames = self._of_camera(partial(self.camera.frames, GLANCE_FRAMES))
            afterwards.callback(self._stop_camera, frames, exposure_s)
            if pose.beam:
                afterwards.callback(self.lighting.count_for_object, self.shown == "object")
                afterwards.enter_context(self.lighting.dark_afterwards())
                self.lighting.count_for_object(on_object)
                self.lighting.switch(pose.beam)
            fetched = (self._of_camera(partial(next, frames, None), 2 * exposure_s) for _ in range(GLANCE_FRAMES))
            yield (frame for frame in fetched if frame is not None)

    def take(self, shot: Shot, keep_s: Mapping[str, float] | None = None, hurried: bool = False) -> Taken:
        """Average a shot. If its frames disagree, take them once more, since the subject is still there.

        Args:
            keep_s: The light that later shots need. A second attempt does not eat into it.
            hurried: Do not wait for a late exposure to apply, but count on seeing the jump, until one has been seen.
        """
        hurried &= not shot.stagger_ms
        taken = self._attempt(shot, trusted_frames(shot) if hurried and not self._exposure_lags else 0)
        if taken.upset is None or (keep_s and self._dose and self._dose.overrun(keep_s)):
            return taken
        upset = taken.upset
        del taken
        self._exposure_lags |= hurried and upset == "level"
        taken = self._attempt(shot, 0)
        spread = taken.flicker_counts * math.sqrt(shot.frames) / max(float(sample(taken.last_frame).mean()), 1)
        # Small jumps that come again are a pulsed lamp's, and are graded as flicker.
        pulsing = taken.upset == upset == "level" and spread < PULSING_SPREAD
        return replace(taken, upset=None) if pulsing else replace(taken, first_upset=upset)

    def _attempt(self, shot: Shot, trusted: int) -> Taken:
        with self.streaming_sites(shot, trusted) as frames:
            before, stated = self.camera_state(), self.camera_state(as_stated=True)
            average = partial(
                average_frames,
                count=shot.frames,
                state=before,
                stated_full_scale=stated.full_scale,
                now_s=self.now_s,
                rippling=bool(shot.stagger_ms),
                suspect_frames=min(trusted, self._unsettled_frames),
            )
            several = before.bayer and len(shot.sites) > 1
            taken = average_sites(frames, shot.sites, average) if several else average(sites[0] for sites in frames)
        if not same_exposure(after_ms := self.camera_state().exposure_ms, before.exposure_ms):
            raise _changed("camera's exposure", f"{before.exposure_ms} ms", f"{after_ms} ms")
        return taken

    def _fetched(self, frames: Iterator[Frame], shot: Shot, state: CameraState, dropped: int) -> Iterator[list[Frame]]:
        sensor = self.sensor_state()
        for number in range(1 - dropped, shot.frames + 1):
            self._keep_watch()
            # A driver may wait for two exposures: the one that was running, and a fresh one.
            frame = self._of_camera(partial(next, frames, None), 2 * (state.exposure_ms or 0) / 1000)
            self._unsettled_frames = max(self._unsettled_frames - 1, 0)
            if self.lighting.cut:
                raise Cancelled("The run was suspended in mid-shot, and its light was taken off.")
            if frame is None:
                sent = f"{number - 1 + dropped} frames of the {shot.frames + dropped} asked for"
                raise DeviceError(f"The camera sent {sent}. Check its cable and its driver.")
            if frame.shape != (sensor.rows, sensor.columns):
                raise _changed("camera's frame", f"{sensor.rows, sensor.columns} pixels", str(frame.shape))
            if number == 1:
                _require_stated_depth(frame, state)
            if number == 1 and shot.pose.beam and not state.bayer:
                require_grey(frame)
            if number > 0:
                sites = site_frames(frame, state.bayer, shot)
                self.tell(shot, number, shot.frames, sites[0])
                yield sites

    def _stop_camera(self, frames: Generator[Frame, None, None], exposure_s: float) -> None:
        # A failure here would hide why the stream ended. A camera that is really gone fails the next call.
        with suppress(DeviceError):
            self.camera_thread.call(frames.close, exposure_s + self._patience_s, self._keep_watch_if_lit)

    def _of_camera(self, call: Callable[[], Result], takes_s: float = 0.0) -> Result:
        return self.camera_thread.call(call, takes_s + self._patience_s, self._keep_watch)

    def _keep_watch_if_lit(self) -> None:
        if self.lighting.is_lit and self.lighting.automatic:
            self._keep_watch()

    def _keep_watch(self) -> None:
        if self._held is None:
            return
        self.watch()
        beam = self._held[0] == "object" and self._held[1].beam
        if beam and self._dose and (overrun := self._dose.overrun({beam.light: 0.0})):
            raise DeviceError(f"The object has had its {overrun[1]:g} s of light. To go on, raise `{overrun[0]}`.")

    def _watched(self, name: str) -> dict[str, str]:
        settings = self.settings(name)
        if name == "camera":
            state = self.camera_state()
            settings |= {"gain": f"{state.gain_db} dB", "binning": str(state.binning), "corner": str(state.origin)}
        return settings

    def _read_back(self, shot: Shot) -> None:
        self.motion.read_back(shot.pose.axes, shot.band)
        for name in self._settings.keys() & {"camera", shot.pose.beam and shot.pose.beam.light}:
            before, now = self._settings[name], self._watched(name)
            for key in before | now:
                if before.get(key) != now.get(key):
                    raise _changed(f"{name}'s {key}", before.get(key), now.get(key))


def trusted_frames(shot: Shot) -> int:
    """How many of a hurried shot's first frames may have an old exposure, since the rest would show the jump."""
    return 0 if shot.stagger_ms else max(shot.frames - 3, 0)


def same_exposure(one_ms: float | None, other_ms: float | None) -> bool:
    """Whether two exposures agree to a thousandth. None is a camera without exposure control."""
    return one_ms == other_ms if one_ms is None or other_ms is None else math.isclose(one_ms, other_ms, rel_tol=0.001)


def _changed(what: str, before: str | None, now: str | None) -> DeviceError:
    return DeviceError(f"The {what} changed from {before} to {now} during a shot. Close what else controls the device.")


def _require_stated_depth(frame: Frame, state: CameraState) -> None:
    """Fewer bits at the bottom of a 16-bit pixel look like a dim picture, until they clip and nothing flags it."""
    if state.full_scale == 0xFFFF and (bits := piled_up_bits(sample(frame))) and bits < 16:
        raise SettingError(
            f"The camera says that it has 16 bits, but its counts stop at {(1 << bits) - 1}. "
            f"Set `camera.bit_depth: {bits}` in the rig file."
        )
