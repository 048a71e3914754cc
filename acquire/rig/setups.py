"""Named set-ups: choosing one, and writing its pixel size into the user's rig file."""

from itertools import count
from pathlib import Path
from typing import Any

import yaml

from bandrig.acquire.rig.file import RigFile, as_yaml, load_rig, merged, parse_rig, shipped_rigs
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import new_file


def setups_of(rig: RigFile) -> tuple[tuple[str, float | None], ...]:
    """The name and pixel size of each set-up."""
    setup, named = rig.spec.setup, {name: each.pixel_size_um for name, each in rig.spec.setups.items()}
    return tuple((named if setup.name in named else {setup.name: setup.pixel_size_um} | named).items())


def with_setup(rig: RigFile, name: str | None) -> RigFile:
    """The rig at another of its set-ups. None leaves it at the one that `setup` names."""
    if name is None or name == rig.spec.setup.name:
        return rig
    if name not in rig.spec.setups:
        raise InputError(f"{rig.source} has no set-up {name!r}. {suggest(name, dict(setups_of(rig)))}")
    return rig.changed(setup={"name": name, "pixel_size_um": None})


def store_setup(rig: RigFile, name: str, pixel_size_um: float, folder: Path) -> RigFile:
    """Give a set-up its pixel size in the rig's file, and return the rig as the file now has it.

    The rest of the text is kept. A shipped rig, or one that was changed in memory, is saved in `folder` instead.
    """
    if not name and rig.spec.setup.name:
        raise InputError("A set-up needs a name, such as its zoom.")
    size_um, path = float(f"{pixel_size_um:.5g}"), rig.folder / Path(rig.source).name
    own = path.is_file() and path.resolve() not in [each.resolve() for each in shipped_rigs().values()]
    own = own and load_rig(path).text == rig.text
    if not own and rig.folder != folder and any(each != path for each in rig.inputs):
        raise InputError(f"{rig.source} is not a file of yours. Write `pixel_size_um: {size_um}` into its set-up.")
    names = (f"{Path(rig.source).stem}{f'-{number}' * (number > 1)}.yaml" for number in count(1))
    path = path if own else next(folder / each for each in names if not (folder / each).exists())
    in_setup = name == rig.spec.setup.name and name not in rig.spec.setups
    keys = ("setup", "pixel_size_um") if in_setup else ("setups", name, "pixel_size_um")
    change: dict[str, object] = {keys[-1]: size_um}
    for key in reversed(keys[:-1]):
        change = {key: change}
    settings = merged(rig.settings, change)
    text = _edited(rig.text, keys, size_um, as_yaml({keys[0]: settings[keys[0]]}))
    if parse_rig(yaml.safe_load(text), rig.source, rig.folder, text).spec != rig.changed(**change).spec:
        raise InputError(f"{path} could not be changed safely. Write `pixel_size_um: {size_um}` into its set-up.")
    with new_file(path, force=own) as staged:
        staged.write_text(text, encoding="utf-8")
    return load_rig(path)


def _edited(text: str, keys: tuple[str, ...], value: float, section: str) -> str:
    """The text with one value replaced or, where its key is missing, with the whole top-level section."""
    node: Any = yaml.compose(text, yaml.SafeLoader)
    entries = []
    for key in keys:
        if not (
            isinstance(node, yaml.MappingNode) and (found := [each for each in node.value if each[0].value == key])
        ):
            break
        entries.append(found[0])
        node = found[0][1]
    else:
        assert node
        return text[: node.start_mark.index] + str(value) + text[node.end_mark.index :]
    if not entries:
        return f"{text.rstrip()}\n\n{section}"
    first, node = entries[0]
    # A block's own end lies after the comments that follow it, which belong to the next section.
    while isinstance(node, yaml.MappingNode) and node.value and not node.flow_style:
        node = node.value[-1][1]
    rest = text[node.end_mark.index :].partition("\n")[2]
    return text[: first.start_mark.index] + section + rest
