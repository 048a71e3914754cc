"""Writing rig files."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bandrig.acquire.rig.file import RigFile, as_yaml, shipped_rigs
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.frames.bayer import SITES

_PATH_KEYS = {
    "sensitivity",
    *SITES,
    "spectrum",
    "transmittance",
    "common_filters",
    "white",
    "file",
    "chart",
    "cube",
    "cti",
    "config",
    "xml",
    "adapters",
}


def relocated(rig: RigFile, folder: Path) -> dict[str, Any]:
    """A copy of the rig's settings, with its paths rewritten for a rig file in `folder`."""

    def moved(value: Any, is_path: bool) -> Any:
        if isinstance(value, dict):
            channels = value.get("channels")
            value = {key: moved(item, key in _PATH_KEYS) for key, item in value.items()}
            if isinstance(channels, dict):
                value["channels"] = {key: moved(item, True) for key, item in channels.items()}
            return value
        if isinstance(value, list):
            return [moved(item, is_path) for item in value]
        # Built-in lamps and charts are named under the same keys, and are no files.
        if is_path and isinstance(value, str) and (rig.folder / value.split("#")[0]).exists():
            return path_from(folder, rig.folder / value)
        return value

    settings: dict[str, Any] = moved(copy.deepcopy(dict(rig.settings)), False)
    return settings


def with_driver(rig: RigFile, settings: dict[str, Any], driver: str) -> dict[str, Any]:
    """A copy of the rig's `settings` in which every device has this driver, and no key of its old one."""
    settings = copy.deepcopy(settings)
    for name, wiring in rig.devices.items():
        group = settings[wiring.keys[0]] if len(wiring.keys) > 1 else settings
        own = {key: value for key, value in (group.get(name) or {}).items() if key in type(wiring.section).model_fields}
        # A knob needs no travel, but whatever stands in for it does.
        group[name] = ({"travel_um": [-100_000, 100_000]} if wiring.kind == "axis" else {}) | own | {"driver": driver}
    return settings


def path_from(folder: Path, path: PathLike) -> str:
    """How a rig file in `folder` names `path`: relatively where it is near, so that both can move together."""
    path, folder = Path(os.path.abspath(path)), Path(os.path.abspath(folder))  # noqa: PTH100 (links must stay)
    near = path.is_relative_to(folder.parent) and folder.parent != folder.parent.parent and folder.resolve() == folder
    return Path(os.path.relpath(path, folder) if near else path).as_posix()


def save_rig(settings: Mapping[str, Any], path: PathLike, comment: str = "", force: bool = False) -> None:
    """Write settings as a rig file, under a comment."""
    with new_file(path, force) as staged:
        heading = "".join(f"# {line}\n" for line in comment.splitlines())
        staged.write_text(heading + as_yaml(settings), encoding="utf-8")


def init_rig(path: PathLike, like: str = "stereoscope", force: bool = False) -> None:
    """Write a copy of a shipped rig file, with its comments."""
    shipped = shipped_rigs()
    if like not in shipped:
        raise InputError(f"There is no shipped rig named {like!r}. {suggest(like, shipped)}")
    with new_file(path, force) as staged:
        staged.write_bytes(shipped[like].read_bytes())
