"""Keeping every frame of a run, with a rig file that replays them."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import h5py

from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.rig.colour import entries_by_band
from bandrig.acquire.rig.writer import relocated, save_rig, with_driver
from bandrig.analysis.formats.native import create_hdf5
from bandrig.analysis.formats.output import check_output, new_file
from bandrig.drivers.interfaces import Camera, CameraState, Frame
from bandrig.drivers.replay import FORMAT_VERSION, REPLAY


def recording_paths(cube: Path) -> tuple[Path, Path]:
    """Where a cube's frames go, and the rig file that replays them."""
    return cube.with_suffix(".frames.h5"), cube.with_suffix(".replay.yaml")


@contextmanager
def recording(engine: Engine, cube: Path, references: str, force: bool) -> Iterator[None]:
    """Record the block's shots beside the cube. A run that fails is kept too, as it may be the one worth sending."""
    frames_path, rig_path = recording_paths(cube)
    check_output(rig_path, force)
    devices = {
        name: {"described": engine.describe(name), "readings": sorted(device.readings), "manual": device.manual}
        | {"simulated": name in engine.simulated}
        for name, device in engine.devices.items()
    }
    rig: dict[str, Any] = {"devices": devices, "camera": asdict(engine.sensor_state()), "lights": list(engine.lights)}
    rig |= {"attended": engine.attended, "shown": engine.shown, "references": references}
    rig |= {"started_s": engine.epoch_s, "clock_s": engine.clock.now_s()}
    failure, spec, kept_path = None, engine.file.spec, engine.file.kept_path
    rig["kept"] = kept_path.read_text(encoding="utf-8") if kept_path and kept_path.is_file() else ""
    with new_file(frames_path, force) as staged, create_hdf5(staged, "recording", FORMAT_VERSION) as file:
        camera, engine.camera = engine.camera, (recorder := _Recorder(engine, file.create_group("bursts")))
        try:
            yield
        except BaseException as error:
            failure = error
        finally:
            engine.camera = camera
        file["rig"] = json.dumps(rig | {"exposures_ms": list(recorder.exposures_ms.items())})
        settings = with_driver(engine.file, relocated(engine.file, cube.parent), REPLAY)
        settings["camera"]["file"] = frames_path.name
        settings["bands"] = [
            band.model_dump(include={"slot"}, exclude_none=True) | keys
            for band, keys in zip(spec.bands, entries_by_band(settings["bands"], spec), strict=True)
        ]
        settings.pop("simulation", None)
        (settings.get("setup") or {}).pop("kept", None)
        comment = f"Replays the frames that were recorded with {cube.name}."
        save_rig(settings, staged.with_name(rig_path.name), comment)
    if failure:
        raise failure


class _Recorder(Camera):
    """Passes every call to the engine's camera, and stores each frame with the state of the rig."""

    def __init__(self, engine: Engine, bursts: h5py.Group) -> None:
        self._engine, self._camera, self._bursts = engine, engine.camera, bursts
        self._state = engine.sensor_state()
        self.exposures_ms: dict[float, float] = {}

    def describe(self) -> dict[str, str]:
        return self._camera.describe()

    def state(self) -> CameraState:
        self._state = self._camera.state()
        return self._state

    def set_exposure_ms(self, exposure_ms: float) -> float:
        self.exposures_ms[exposure_ms] = self._camera.set_exposure_ms(exposure_ms)
        return self.exposures_ms[exposure_ms]

    def set_gain_db(self, gain_db: float) -> None:
        self._camera.set_gain_db(gain_db)

    def frames(self, count: int) -> Generator[Frame, None, None]:
        engine, state, (subject, pose) = self._engine, self._state, self._engine.held or ("", None)
        assert pose
        times_s = [engine.clock.now_s()]
        record: dict[str, Any] = {"subject": subject if pose.beam or engine.lights else "cap", "axes": dict(pose.axes)}
        record |= {"beam": pose.beam and astuple(pose.beam), "times_s": times_s}
        record |= {"exposure_ms": state.exposure_ms, "temperature_c": state.temperature_c}
        burst, shape = self._bursts.create_group(str(len(self._bursts) + 1)), (state.rows, state.columns)
        kind = "u1" if state.full_scale < 256 else "u2"
        stored = burst.create_dataset(
            "frames", (0, *shape), kind, maxshape=(None, *shape), chunks=(1, *shape), fletcher32=True
        )
        try:
            with closing(self._camera.frames(count)) as frames:
                for frame in frames:
                    times_s.append(engine.clock.now_s())
                    if frame.shape == shape:
                        stored.resize(len(stored) + 1, axis=0)
                        stored[-1] = frame
                    yield frame
        finally:
            burst["record"] = json.dumps(record)
