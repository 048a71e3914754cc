"""Outputs that appear whole or not at all, and never cost the user a file."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.claims import Claim, claimed

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, force: bool, folder: bool = False) -> Path:
    """Refuse, before any work is done, an output that exists (unless `force`) or cannot be written."""
    path = Path(path)
    if path.exists() and path.is_dir() != folder:
        kinds = ("file", "folder") if folder else ("folder", "file")
        raise InputError(f"{path} is a {kinds[0]}, but the output is a {kinds[1]}. Choose another name.")
    if path.exists() and not force and not (folder and not any(path.iterdir())):
        raise InputError(f"{path} already exists. Choose another name, or give --force to replace it.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with probe_file(path if path.is_dir() else path.parent):
            pass
    except OSError as error:
        reason = "part of that path is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{path} cannot be written ({reason}). Choose a folder that you can write to.") from error
    return path


def refuse_replacing(output: Path, inputs: Iterable[object]) -> None:
    """Refuse an output that is one of the files among `inputs`, even with `force`: a capture may be past retaking."""
    for each in inputs:
        if isinstance(each, str | os.PathLike) and output.is_file() and Path(each).is_file() and output.samefile(each):
            raise InputError(f"{output} is an input of this command, so it cannot be the output. Choose another name.")


def _hidden(parent: Path) -> Path:
    """A new name. `tempfile` will not do: on Windows its files keep their owner-only rights when they are moved out,
    and it tries for ever in a folder that cannot be written."""
    return parent / f".bandrig-{uuid.uuid4().hex[:12]}"


@contextmanager
def probe_file(folder: Path) -> Iterator[BinaryIO]:
    """An empty file for the length of the block, to learn what a folder allows."""
    file = (path := _hidden(folder)).open("xb")
    try:
        with file:
            yield file
    finally:
        path.unlink()


@contextmanager
def _staged(destination: Path, claim: Claim) -> Iterator[Path]:
    """A hidden folder whose files move into `destination` once the block has ended without an error."""
    staging = _hidden(destination)
    try:
        staging.mkdir()
        yield staging
        moves = {destination / path.relative_to(staging): path for path in sorted(staging.rglob("*")) if path.is_file()}
        if claim.path in moves:
            claim.deliver(moves.pop(claim.path))
        for target, written in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            written.replace(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def new_file(path: PathLike, force: bool = False) -> Iterator[Path]:
    """A temporary path of the same name, which becomes `path` on success. Files written beside it move with it."""
    with claimed(Path(path)) as claim, _staged(check_output(path, force).parent, claim) as staging:
        yield staging / claim.path.name


@contextmanager
def new_folder(path: PathLike, force: bool = False) -> Iterator[Path]:
    """A temporary folder whose files move into `path` on success. Other files already in `path` are left alone."""
    with claimed(Path(path)) as claim:
        path = check_output(path, force, folder=True)
        made = not path.exists()
        path.mkdir(exist_ok=True)
        try:
            with _staged(path, claim) as staging:
                yield staging
        finally:
            if made and not any(path.iterdir()):
                path.rmdir()
