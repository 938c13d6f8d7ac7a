"""Adding to a shell in ways that `%unload_ext` can take back."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Literal

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand


def add_magic(
    shell: InteractiveShell,
    undo: ExitStack,
    kind: Literal["line", "cell"],
    name: str,
    function: Callable[..., object],
    help: str,
) -> None:
    @no_var_expand  # or `{{ ds }}` would arrive as `{ ds }`
    def magic(*arguments: Any) -> object:
        __tracebackhide__ = True
        return function(*arguments)

    magic.__name__, magic.__doc__ = name, help
    manager: Any = shell.magics_manager
    manager.register_function(magic, kind, name)
    undo.callback(manager.magics[kind].pop, name, None)


def add_listener(
    shell: InteractiveShell, undo: ExitStack, event: str, listener: Callable[..., None]
) -> None:
    shell.events.register(event, listener)
    undo.callback(shell.events.unregister, event, listener)


def add_transformer(undo: ExitStack, transformers: list[Any], transformer: object) -> None:
    transformers.insert(0, transformer)
    undo.callback(transformers.remove, transformer)
