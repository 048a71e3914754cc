"""A note beside an unfinished capture of where its drives began, since a killed program cannot return them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from bandrig.acquire.engine.motion import Motion, Standing
from bandrig.analysis.errors import InputError


@contextmanager
def noting_drives(motion: Motion, output: Path, resuming: bool) -> Iterator[None]:
    """Keep the note for as long as any drive is away. A resume counts from where the note says that they began."""
    path = output.with_name(f"{output.name}.drives")

    def write(standing: Mapping[str, Standing]) -> None:
        if not (standing and path.parent.is_dir()):
            path.unlink(missing_ok=True)
            return
        staged = path.with_name(f".{path.name}")
        staged.write_text(json.dumps(standing), encoding="utf-8")
        staged.replace(path)

    noted = {}
    if resuming:
        try:
            with suppress(FileNotFoundError):
                noted = {name: Standing(*map(float, each)) for name, each in json.loads(path.read_bytes()).items()}
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is damaged. Put the drives back where the capture began, and delete it."
            ) from error
    motion.count_from(noted)
    motion.on_move = write
    motion.tell()
    yield
    motion.hand_back()
    # After a failure the note is kept up instead, since the drives may yet be moved or returned.
    motion.on_move = lambda standing: None
