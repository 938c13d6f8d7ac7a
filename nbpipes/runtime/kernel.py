"""Runs a task notebook in a real Jupyter kernel, through papermill."""

import subprocess
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from . import bridge

_OUTPUTS = (
    "stream", "display_data", "update_display_data", "execute_result", "error", "clear_output",
)  # fmt: skip


class _Client(PapermillNotebookClient):  # type: ignore[misc]
    def execute_cell(self, cell: Any, *arguments: Any, **options: Any) -> Any:
        bridge.ask("cell", cell.id)
        return super().execute_cell(cell, *arguments, **options)

    def process_message(self, message: Any, *arguments: Any) -> Any:
        if message["msg_type"] in _OUTPUTS:
            bridge.ask("output", [message["msg_type"], message["content"]])
        return super().process_message(message, *arguments)


class _ForwardingEngine(Engine):  # type: ignore[misc]
    @classmethod
    def execute_managed_notebook(cls, manager: Any, kernel_name: str, **_: Any) -> None:
        client = _Client(
            manager, kernel_name=kernel_name, timeout=None, shutdown_kernel="immediate"
        )
        # The kernel echoes what it captures to its own streams.
        client.execute(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def run_notebook(path: Path, export: str, kernel: str) -> None:
    papermill_engines.register("nbpipes", _ForwardingEngine)
    try:
        papermill.execute_notebook(
            str(path).replace("{", "{{").replace("}", "}}"),  # papermill formats paths
            None,
            parameters={"nbpipes_export": export},
            engine_name="nbpipes",
            kernel_name=kernel,
            progress_bar=False,
        )
    except papermill.PapermillExecutionError as error:
        bridge.ask("failed", error.evalue)
    except DeadKernelError:
        bridge.ask("died", "The kernel died")
    except NoSuchKernel:
        known = ", ".join(KernelSpecManager().find_kernel_specs()) or "none"
        bridge.ask(
            "failed",
            f"This machine has no kernel named {kernel}.\n"
            f"  Fix: install it, or give --kernel one that it has ({known}).",
        )
    bridge.ask("cell", None)
