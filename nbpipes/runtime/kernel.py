"""Runs a task notebook in a real Jupyter kernel.

It speaks to the kernel itself, since importing papermill takes longer than starting one.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from jupyter_client.manager import KernelManager

from . import bridge

_OUTPUTS = (
    "stream", "display_data", "update_display_data", "execute_result", "error", "clear_output",
)  # fmt: skip


class _KernelDied(Exception):
    pass


class _Kernel:
    def __init__(self, name: str) -> None:
        # Sockets in the task's own folder: another process could take a port that was picked.
        sockets = os.path.join(os.environ[bridge.SCRATCH_VARIABLE], "k")
        self.manager = KernelManager(kernel_name=name, transport="ipc", ip=sockets)
        # Or its debugger's warning about frozen modules would join the first cell's output.
        environment = os.environ | {"PYDEVD_DISABLE_FILE_VALIDATION": "1"}
        # Tasks side by side would lock the user's history file, and say so in a cell's output.
        is_ipython = "ipykernel" in " ".join(getattr(self.manager.kernel_spec, "argv", ()))
        extra = ["--HistoryManager.hist_file=:memory:"] if is_ipython else []
        # The kernel echoes what it captures to its own streams.
        self.manager.start_kernel(
            extra_arguments=extra, env=environment, stdout=DEVNULL, stderr=DEVNULL
        )
        self._client = self.manager.client()
        self._client.start_channels(stdin=False, hb=False, control=False)

    def wait_until_heard(self) -> None:
        """Outputs are broadcast, so those sent before we hear the first message would be lost."""
        while True:
            self._next(self._client.get_shell_msg, self._client.kernel_info())
            with suppress(Empty):
                self._client.get_iopub_msg(timeout=0.05)
                return

    def execute(self, source: str, silent: bool = False) -> str | None:
        """Passes its outputs on, and gives its error."""
        request = self._client.execute(source, silent, allow_stdin=False)
        while True:
            message = self._next(self._client.get_iopub_msg)
            if message["msg_type"] in _OUTPUTS and message["parent_header"]:
                bridge.ask("output", [message["msg_type"], message["content"]])
            is_idle = message["content"].get("execution_state") == "idle"
            if is_idle and message["parent_header"].get("msg_id") == request:
                reply = self._next(self._client.get_shell_msg, request)["content"]
                return None if reply["status"] == "ok" else str(reply.get("evalue", "aborted"))

    def _next(self, receive: Any, request: str | None = None) -> Any:
        while True:
            try:
                message = receive(timeout=0.5)
            except Empty:
                if not self.manager.is_alive():
                    raise _KernelDied from None
            else:
                if request in (None, message["parent_header"].get("msg_id")):
                    return message


def run_notebook(path: Path, export: str, name: str) -> None:
    try:
        kernel = _Kernel(name)
    except NoSuchKernel:
        known = ", ".join(KernelSpecManager().find_kernel_specs()) or "none"
        fix = f"install it, or give --kernel one that it has ({known})"
        bridge.ask("failed", f"This machine has no kernel named {name}.\n  Fix: {fix}.")
        return
    try:
        _run_cells(kernel, json.loads(path.read_bytes())["cells"], export)
    except _KernelDied:
        bridge.ask("died", "The kernel died")
    finally:
        kernel.manager.shutdown_kernel(now=True)
    bridge.ask("cell", None)


def _run_cells(kernel: _Kernel, cells: list[dict[str, Any]], export: str) -> None:
    kernel.wait_until_heard()
    for cell in cells:
        bridge.ask("cell", cell["id"])
        if (error := kernel.execute(cell["source"])) is not None:
            bridge.ask("failed", error)  # for when the session could not say more
            return
        if "parameters" in cell["metadata"].get("tags", ()):
            kernel.execute(f"nbpipes_export = {export!r}", silent=True)
