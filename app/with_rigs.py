"""The public forms of the functions that lie below the rig file's reader, and so cannot load a rig themselves."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from bandrig.acquire.rig.file import load_rig
from bandrig.analysis import reflectance
from bandrig.simulation import design

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _loading_rig(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The same function, whose `rig` may also be a path or the name of a shipped rig."""

    @wraps(function)
    def loading(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        given = inspect.signature(function).bind(*args, **kwargs)
        if isinstance(rig := given.arguments.get("rig"), str | os.PathLike):
            given.arguments["rig"] = load_rig(rig)
        return function(*given.args, **given.kwargs)

    # Pickle finds a function by this name, so a pool of processes needs it to lead here.
    loading.__module__ = __name__
    return loading


calibrate = _loading_rig(reflectance.calibrate)
design_filters = _loading_rig(design.design_filters)
design_target = _loading_rig(design.design_target)
evaluate_design = _loading_rig(design.evaluate_design)
