"""The desk's drivers and operator, as another package would supply them."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import bandrig
from bandrig.drivers.interfaces import Camera, CameraState, FilterWheel, LightSource
from bandrig.drivers.operator import Operator
from desk.physics import FULL_SCALE

ENTRY_POINTS = "".join(
    f"[bandrig.{kind}]\ndesk = {__name__}:Desk{kind.title()}\n" for kind in ("camera", "wheel", "light")
)


class Hands(Operator):
    """The drivers find their desk through it. `asked` lists the actions."""

    def __init__(self, desk):
        self.desk, self.asked = desk, []

    def request(self, step):
        self.asked.append(step.action)
        self.desk.lay(step.action)

    tell = request


class _OnDesk:
    simulated = True

    @classmethod
    def open(cls, settings, context):
        device = cls()
        device.desk = context.operator.desk
        return device

    def describe(self):
        return {"identity": type(self).__name__}


class DeskCamera(_OnDesk, Camera):
    exposure_ms = applied_ms = 5.0
    late_frames = 0

    def state(self):
        return CameraState(self.desk.side_px, self.desk.side_px, 12, FULL_SCALE, self.exposure_ms, (0.02, 2000.0))

    def set_exposure_ms(self, exposure_ms):
        self.exposure_ms = min(max(round(exposure_ms * 100) / 100, 0.02), 2000.0)
        self.late_frames = self.desk.quirks.late_frames
        return self.exposure_ms

    def frames(self, count):
        desk = self.desk
        desk.clock.sleep(0.04 + desk.rng.uniform(0, 4e-5))
        for _ in range(count):
            self.applied_ms = self.applied_ms if self.late_frames > 0 else self.exposure_ms
            self.late_frames -= 1
            frame = desk.frame(self.applied_ms)
            desk.clock.sleep(max(self.applied_ms / 1000, 1 / desk.quirks.frame_rate_hz))
            yield frame


class DeskWheel(_OnDesk, FilterWheel):
    @property
    def limits(self):
        return 1, self.desk.bands

    def move(self, position):
        self.desk.slot = int(position)
        self.desk.clock.sleep(self.desk.rng.uniform(0.3, 0.6))

    def position(self):
        return self.desk.slot


class DeskLight(_OnDesk, LightSource):
    def check(self, channel, level_percent):
        pass

    def on(self, channel=None, level_percent=None):
        self.desk.lit = True
        self.desk.first_lit_s = self.desk.first_lit_s or self.desk.clock.now_s()

    def off(self):
        self.desk.lit = False

    def is_on(self):
        return self.desk.lit


@contextmanager
def opened(desk, centres_nm=None, exposure_ms=None, **keys):
    """The open rig of a desk. Its file gives no curves, and has a real rig's defaults but for 8 frames."""
    centres_nm = centres_nm or [450 + 60 * band for band in range(desk.bands)]
    bands = [
        {"name": str(nm), "slot": slot, "centre_nm": nm, "fwhm_nm": 20, "exposure_ms": exposure_ms}
        | ({"channel": f"lamp {slot}"} if desk.quirks.lit_from_deg else {})
        for slot, nm in enumerate(centres_nm, 1)
    ]
    with tempfile.TemporaryDirectory() as folder:
        (info := Path(folder, "desk-1.dist-info")).mkdir()
        (info / "METADATA").write_text("Name: desk\nVersion: 1\n")
        (info / "entry_points.txt").write_text(ENTRY_POINTS)
        (path := Path(folder, "desk.yaml")).write_text(
            "{camera: {driver: desk}, wheel: {driver: desk}, light: {driver: desk}, frames: 8, bands: [{name: a}]}"
        )
        sys.path.append(folder)
        try:
            with bandrig.open_rig(
                bandrig.load_rig(path, bands=bands, **keys), operator=Hands(desk), clock=desk.clock
            ) as rig:
                yield rig
        finally:
            sys.path.remove(folder)
