"""Putting a GenICam camera into a known, linear state, whatever another program left it in."""

import contextlib
import logging
from collections.abc import Collection
from functools import partial

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.features import Features
from bandrig.drivers.genicam.producers import ERRORS
from bandrig.drivers.processing import Value, is_processing, is_switched_off, neutral, spoils, warn_of_unknown_gamma
from bandrig.drivers.waiting import wait_until

FACTORY = "Default"
LINK = ("GevSCPSPacketSize", "GevSCPD", "DeviceLinkThroughputLimitMode", "DeviceLinkThroughputLimit")
"""These suit the computer's network or USB port, and change no picture."""

PASSES = 3
"""One switch may unlock or reveal another."""

log = logging.getLogger(__name__)


def load_user_set(features: Features, name: str | None, timeout_s: float) -> None:
    """Load stored settings, but keep those of the link. A camera that has no factory set is left as it is."""
    # A program that crashed leaves the camera running, and most of its features locked.
    with contextlib.suppress(DeviceError, *ERRORS):
        if features.writable("AcquisitionStop"):
            features.node("AcquisitionStop").execute()
    features.offer("TLParamsLocked", 0)
    by_default = name == FACTORY
    if by_default:
        name = next((each for each in features.choices("UserSetSelector") if each in (FACTORY, "Factory")), None)
    if name is None or name.lower() == "none":
        return
    if not features.writable("UserSetLoad"):
        # A running sequencer locks it.
        neutralise(features)
    link = {each: value for each in LINK if (value := features.peek(each)) is not None}
    features.require("UserSetSelector", name, "user_set")
    if features.writable("UserSetLoad"):
        command = features.node("UserSetLoad")
        command.execute()
        loaded = wait_until(command.is_done, timeout_s)
    else:
        loaded = False
    if not loaded:
        problem = f"{features.device} did not confirm that it has loaded its user set {name}."
        if not by_default:
            raise DeviceError(f"{problem} Save that set in the maker's viewer, or correct `user_set`.")
        log.warning("%s Its settings are made linear and recorded all the same.", problem)
    for each, value in link.items():
        features.offer(each, value)


def neutralise(features: Features) -> None:
    """Switch off all the processing and mirroring that can be switched off, for every colour and table."""
    for name in ("ReverseX", "ReverseY", "CenterX", "CenterY"):
        features.offer(name, False)
    # Those that spoil come first, since switching a whole processor off may lock its parts as they stand.
    names = sorted(filter(is_processing, features.groups), key=spoils, reverse=True)
    for _ in range(PASSES):
        mended = [
            any(features.for_each_entry(features.selector(name), partial(_mend, features, name)).values())
            for name in names
        ]
        if not any(mended):
            return


def require_linear(features: Features, asked: Collection[str]) -> None:
    """Refuse a camera whose counts are still not proportional to the light, through `asked` features or by itself."""
    values = {name: value for name in filter(spoils, features.groups) if (value := features.peek(name)) is not None}
    left = [
        name
        for name in values
        if not is_switched_off(name, values)
        and any(
            each is not None
            for each in features.for_each_entry(features.selector(name), partial(_remedy, features, name)).values()
        )
    ]
    if spoilt := [name for name in left if name in asked]:
        raise SettingError(f"{features.device}: {spoilt[0]} would spoil the counts. Remove `features.{spoilt[0]}`.")
    if left:
        found = ", ".join(f"{name} stays at {values[name]}" for name in left)
        raise DeviceError(
            f"{features.device}: {found}, so its counts would not be proportional to the light. Switch that off in the "
            "maker's viewer, or load the camera's default settings."
        )
    warn_of_unknown_gamma(features.device, values)


def _remedy(features: Features, name: str) -> Value | None:
    with contextlib.suppress(*ERRORS):
        if (value := features.get(name)) is not None:
            return neutral(name, value, features.choices(name), features.limits(name))
    return None


def _mend(features: Features, name: str) -> bool:
    if not features.writable(name) or (value := _remedy(features, name)) is None:
        return False
    # What a camera refuses here is recorded like any setting, and `require_linear` judges it.
    with contextlib.suppress(DeviceError, *ERRORS):
        features.offer(name, value)
    return True
