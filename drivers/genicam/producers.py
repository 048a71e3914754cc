"""Finding GenTL producers and the cameras behind them."""

import contextlib
import logging
import os
import signal
import struct
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genicam import genapi, gentl
from harvesters.core import Harvester, ParameterKey, ParameterSet

from bandrig.drivers.errors import DeviceError, SettingError

ERRORS = (gentl.GenericException, genapi.GenericException)
"""What GenTL and GenApi raise. The two have no base in common."""

PATH_VARIABLE = f"GENICAM_GENTL{8 * struct.calcsize('P')}_PATH"
NO_PRODUCER = (
    "Install the camera maker's GenTL producer (it comes with their SDK), and give its .cti file as `cti`, "
    f"or its folder in {PATH_VARIABLE}."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CameraInfo:
    """A camera as its producer lists it."""

    vendor: str
    model: str
    serial: str
    cti: Path

    def is_same(self, other: "CameraInfo") -> bool:
        """Whether both are one camera, whose maker and model two producers may spell differently."""
        return self.serial == other.serial and bool(self.serial or self.model == other.model)

    def __str__(self) -> str:
        return f"{self.vendor} {self.model}, serial {self.serial}"


def installed_producers() -> list[Path]:
    """The .cti files in the folders that the standard environment variable names."""
    folders = [Path(folder) for folder in os.environ.get(PATH_VARIABLE, "").split(os.pathsep) if folder]
    return list(dict.fromkeys(path.resolve() for folder in folders for path in sorted(folder.glob("*.cti"))))


def reason(error: BaseException) -> str:
    """A GenICam error without the source file and line that it ends with."""
    return str(error).split(" : ")[0].strip() or type(error).__name__


class _Complaints(logging.Handler):
    """The errors that harvesters swallows and logs. Left to itself, it prints them with their tracebacks."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[BaseException] = []
        self.logger = logging.Logger("harvesters", logging.WARNING)
        self.logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        log.debug("harvesters: %s", record.msg)
        if isinstance(record.msg, BaseException) and not self.errors:
            self.errors.append(record.msg)


@contextlib.contextmanager
def _loaded(cti: Path) -> Iterator[tuple[Any, list[CameraInfo]]]:
    """A harvester for one producer alone, because in a shared one the first error ends the scan for all."""
    if not cti.is_file():
        raise DeviceError(f"genicam: the producer {cti} does not exist. Correct `cti`.")
    complaints = _Complaints()
    harvester = Harvester(config=ParameterSet({ParameterKey.LOGGER: complaints.logger}))
    try:
        try:
            # Its own check of validity loads the file through ctypes, which on Windows misses libraries on the PATH.
            harvester.add_file(str(cti))
            harvester.update()
            if complaints.errors and not harvester._producers:
                raise complaints.errors[0]
        except (OSError, UnicodeError, *ERRORS) as error:
            raise DeviceError(
                f"genicam: {cti} cannot be loaded as a GenTL producer ({reason(error)}). Reinstall the maker's SDK, in "
                "the build for this system and this Python's word size."
            ) from error
        listed = [info.property_dict for info in harvester.device_info_list]
        yield harvester, [CameraInfo(each["vendor"], each["model"], each["serial_number"], cti) for each in listed]
    finally:
        with contextlib.suppress(*ERRORS):
            harvester.reset()


def list_cameras(cti: Path) -> list[CameraInfo]:
    """The cameras that one producer sees. None is opened."""
    with _loaded(cti) as (_, cameras):
        return cameras


@contextlib.contextmanager
def connect(producers: Sequence[Path], serial: str | None, xml: Path | None) -> Iterator[tuple[Any, CameraInfo]]:
    """The harvesters image acquirer of the camera with this serial number, or of the only camera."""
    if not producers:
        raise DeviceError(f"genicam: no GenTL producer was found. {NO_PRODUCER}")
    with contextlib.ExitStack() as stack:
        found: list[tuple[CameraInfo, Any, int]] = []
        failures = []
        for cti in producers:
            try:
                harvester, cameras = stack.enter_context(_loaded(cti))
            except DeviceError as error:
                failures.append(str(error))
            else:
                found += [(camera, harvester, index) for index, camera in enumerate(cameras)]
        if len(failures) == len(producers):
            raise DeviceError("\n".join(failures))
        for failure in failures:
            log.warning("%s", failure)
        chosen = _choose([each[0] for each in found], serial, producers)
        yield _create_through_any([each for each in found if each[0].is_same(chosen)], xml)


def _create_through_any(listings: list[tuple[CameraInfo, Any, int]], xml: Path | None) -> tuple[Any, CameraInfo]:
    """Some producers list other makers' cameras, and then cannot open them."""
    failures = []
    for camera, harvester, index in listings:
        try:
            return _create(harvester, index, camera, xml), camera
        except DeviceError as error:
            failures.append(str(error))
    raise DeviceError("\n".join(dict.fromkeys(failures)))


def _choose(cameras: list[CameraInfo], serial: str | None, producers: Sequence[Path]) -> CameraInfo:
    if not cameras:
        raise DeviceError(
            f"genicam: no camera was found through {', '.join(cti.name for cti in producers)}. Check its power and "
            "cable, close other programs that use it, and see whether the maker's viewer finds it."
        )
    names = dict.fromkeys(str(camera) for camera in cameras)
    if serial is None and not all(camera.is_same(cameras[0]) for camera in cameras):
        raise SettingError(f"genicam: there are several cameras ({'; '.join(names)}). Choose one with `serial`.")
    for camera in cameras:
        if serial in (None, camera.serial):
            return camera
    raise DeviceError(
        f"genicam: no camera has the serial number {serial}. Found: {'; '.join(names)}. Connect it, or correct "
        "`serial` (in quotes, if it starts with 0)."
    )


def _create(harvester: Any, index: int, camera: CameraInfo, xml: Path | None) -> Any:
    # Chunks are of no use here, and parsing them throws on several cameras.
    parameters = {
        ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False,
        ParameterKey.REMOTE_DEVICE_SOURCE_XML_FILE_PATH: xml and str(xml),
    }
    handler = signal.getsignal(signal.SIGINT)
    try:
        return harvester.create(index, config=ParameterSet(parameters))
    except UnicodeError as error:
        raise DeviceError(
            f"genicam: {camera.cti.name} describes {camera} in a way that cannot be decoded, as Hikrobot's producer "
            "does. Use another maker's producer as `cti`."
        ) from error
    except (OSError, ValueError, NotImplementedError, *ERRORS) as error:
        raise DeviceError(
            f"genicam: {camera} cannot be opened ({reason(error)}). Close other programs that use it, or switch it off "
            "and on again."
        ) from error
    finally:
        # harvesters installs a handler that swallows Ctrl-C and destroys the camera under a running fetch.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
