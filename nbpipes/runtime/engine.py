"""Our own engine: an IPython shell that behaves as a kernel's does, with no kernel to start."""

import base64
import json
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets import Type
from traitlets.config import Config

from . import bridge
from .engine_settings import KERNEL_ENVIRONMENT

_FRONT_END_MAGICS = ("autosave", "clear", "connect_info", "less", "man", "more", "qtconsole")
# Not indented, so not in a coroutine.
_NEEDS_RUNNING_LOOP = re.compile(r"^(?=\S).*\b(create_task|get_running_loop)\(", re.MULTILINE)


def _send(kind: str, content: object) -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    bridge.ask(kind, content)


def _send_rich(kind: str, data: dict[str, Any], metadata: Any, **more: Any) -> None:
    data = {k: base64.b64encode(v).decode() if isinstance(v, bytes) else v for k, v in data.items()}
    _send("output", [kind, {"data": data, "metadata": metadata or {}, **more}])


class _ResultHook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        _send_rich("execute_result", format_dict, md_dict)

    def finish_displayhook(self) -> None:
        self._is_active = False


class _Publisher(DisplayPublisher):
    def publish(self, data: Any, metadata: Any = None, *_: Any, **options: Any) -> None:
        kind = "update_display_data" if options.get("update") else "display_data"
        _send_rich(kind, data, metadata, transient=options.get("transient") or {})

    def clear_output(self, wait: bool = False) -> None:
        _send("output", ["clear_output", {"wait": wait}])


class ZMQInteractiveShell(InteractiveShell):
    """Libraries such as pandas format their output by this name, and by `kernel`."""

    displayhook_class = Type(_ResultHook)
    display_pub_class = Type(_Publisher)
    kernel = SimpleNamespace()

    def init_environment(self) -> None:
        backend = os.environ.get("MPLBACKEND") or KERNEL_ENVIRONMENT["MPLBACKEND"]
        os.environ.update(KERNEL_ENVIRONMENT, MPLBACKEND=backend)

    def init_virtualenv(self) -> None:
        pass

    def enable_gui(self, gui: object = None) -> None:
        pass

    def ask_exit(self) -> None:
        raise SystemExit

    def _showtraceback(self, etype: Any, evalue: Any, stb: list[str]) -> None:
        content = {"ename": etype.__name__, "evalue": str(evalue), "traceback": stb}
        _send("output", ["error", content])


def make_shell() -> Any:
    # A kernel has loaded it first. In conda, it no longer loads once a wheel has brought in the
    # system's C++ library.
    with suppress(ImportError):
        import_module("sqlite3")
    # Libraries tell a notebook by the section for the kernel's application.
    config = Config({"HistoryManager": {"enabled": False}, "IPKernelApp": {}})
    shell: Any = ZMQInteractiveShell.instance(config=config)
    shell.set_hook("show_in_pager", _ignore)  # a kernel's pager leaves no output
    for name in _FRONT_END_MAGICS:
        shell.register_magic_function(_ignore, "line", name)
    shell.magics_manager.register_lazy("store", "IPython.extensions.storemagic")
    return shell


def _ignore(*_: object, **__: object) -> None:
    pass


def _run_cell(shell: Any, source: str) -> Any:
    """A kernel runs every cell inside its event loop. Here only a cell that needs one gets it,
    since Airflow's hooks and `asyncio.run` fail inside a loop."""
    if not _NEEDS_RUNNING_LOOP.search(source):
        return shell.run_cell(source, store_history=True)
    code = shell.transform_cell(source)
    if shell.should_run_async(source, transformed_cell=code):
        return shell.run_cell(source, store_history=True)

    async def inside_loop() -> Any:
        return shell.run_cell(source, store_history=True)

    return shell.loop_runner(inside_loop())


def run_notebook(path: Path) -> None:
    shell = make_shell()
    for cell in json.loads(path.read_bytes())["cells"]:
        _send("cell", cell["id"])
        result = _run_cell(shell, cell["source"])
        if error := result.error_before_exec or result.error_in_exec:
            _send("failed", str(error))  # for when the session could not say more
            break
    _send("cell", None)
