"""`nbpipes.stop` in a notebook: Run All ends there, with no traceback."""

from contextlib import ExitStack
from typing import Any

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from nbpipes.runtime.api import Stop

from .frontend import current_request, has_front_end
from .hooks import add_listener, add_transformer


class Stopping:
    """Where a person runs cells, the kernel replies "error" but shows none. That is the only way
    to make every front end drop the cells that it has queued, and it leaves the kernel usable.

    papermill and nbclient would take that reply for a failure. There the cell succeeds, and all
    later cells are emptied.
    """

    def __init__(self, shell: InteractiveShell, undo: ExitStack) -> None:
        self._shell = shell
        self._stop: Stop | None = None
        self._request_id = ""
        self._run_is_over = False
        self._earlier_handler = shell.CustomTB
        undo.callback(setattr, shell, "CustomTB", shell.CustomTB)
        undo.callback(setattr, shell, "custom_exceptions", shell.custom_exceptions)
        # `set_custom_exc` would drop the handler of another extension.
        shell.custom_exceptions = (*shell.custom_exceptions, Stop)
        shell.CustomTB = self._handle  # type: ignore[assignment]
        add_listener(shell, undo, "post_run_cell", self._set_outcome)
        add_transformer(undo, shell.input_transformers_cleanup, self._empty_after_stop)

    def _handle(self, kind: type, error: BaseException, *details: Any, **more: Any) -> Any:
        if not isinstance(error, Stop):
            return self._earlier_handler(kind, error, *details, **more)
        print(f"Stopped: {error}" if str(error) else "Stopped.")
        request = current_request(self._shell)
        self._stop, self._request_id = error, request.id
        self._run_is_over = not (
            has_front_end(self._shell)
            or request.allows_input
            or hasattr(self._shell, "pt_app")  # a terminal, whose class is slow to import
        )
        return []

    def _set_outcome(self, result: ExecutionResult | None) -> None:
        if result is None or self._stop is None:
            return
        if self._request_id and not self._run_is_over:
            # By request, as `%%capture` runs a cell inside the cell and hides its outcome.
            if current_request(self._shell).id == self._request_id:
                result.error_in_exec = self._stop
        elif result.error_in_exec is self._stop:
            result.error_in_exec = None

    def _empty_after_stop(self, lines: list[str]) -> list[str]:
        return ["\n"] if self._run_is_over else lines
