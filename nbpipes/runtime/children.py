"""Ends a task's process and everything that it started."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def end_processes(leader: int, mark: str) -> None:
    """Its process group, and on Linux those that left it but still have `mark` in their environment."""
    for pid in _marked(mark):
        if pid != os.getpid():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _marked(mark: str) -> list[int]:
    found = []
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        with suppress(OSError):
            if name.isdigit() and mark.encode() in Path("/proc", name, "environ").read_bytes():
                found.append(int(name))
    return found
