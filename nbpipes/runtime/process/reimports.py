"""A task imports the user's modules anew, where Run All imports them once."""

import os
import sys
import traceback
from typing import Any

from ..errors import HandOverError
from .imports import imports
from .modules import is_users
from .outside import WRITING


class Reimports:
    """Until `stop`, refuses an import that would write a file for the second time."""

    def __init__(self) -> None:
        self._is_watching = True
        sys.addaudithook(self._on_event)

    def stop(self) -> None:
        self._is_watching = False

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not (self._is_watching and event == "open" and imports.under_way):
            return
        path, _, flags = arguments
        if isinstance(path, int) or not flags & WRITING or not os.path.isfile(path):
            return
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        module = next((frame for frame in frames if frame.f_code.co_name == "<module>"), None)
        is_log = flags & os.O_APPEND and frames[0].f_globals.get("__name__") == "logging"
        if module and is_users(module) and not is_log:
            name = module.f_globals["__name__"]
            if name != "__main__":
                raise HandOverError(
                    f"Importing {name} writes {os.path.basename(os.fsdecode(path))} (line "
                    f"{module.f_lineno}), and each task would do that again.\n"
                    "  Fix: move that work into a function, and call it in one task."
                )
