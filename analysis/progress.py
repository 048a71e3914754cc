"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the task's name, the steps done and the steps in all. Raising from it stops the work."""


def silent(task: str, done: int, total: int) -> None:
    """The default `Progress`, which shows nothing."""
