"""What devices raise."""


class DeviceError(RuntimeError):
    """A device failed. The message names the device, the command and the remedy."""


class SettingError(DeviceError):
    """A working device cannot do what the rig file asks, such as slot 7 of a wheel with six."""


class Unanswered(DeviceError):
    """A driver's call was given up, and may be running still."""


class Cancelled(Exception):
    """The operator stopped the run."""
