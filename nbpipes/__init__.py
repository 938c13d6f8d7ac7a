"""Turn a Jupyter notebook into an Airflow DAG that computes what Run All computes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from .api import load
    from .errors import Refused, RunFailed
    from .runtime.api import Stop, context, secret, stop
    from .runtime.custom_operator import operator
    from .runtime.decorator import task
    from .runtime.errors import NbpipesError
    from .runtime.scripts import run_file

__all__ = [
    "NbpipesError",
    "Refused",
    "RunFailed",
    "Stop",
    "context",
    "load",
    "operator",
    "run_file",
    "secret",
    "stop",
    "task",
]

# Each name is imported when it is first used, which keeps start-up short.
_HOMES = {
    "NbpipesError": ".runtime.errors",
    "Refused": ".errors",
    "RunFailed": ".errors",
    "Stop": ".runtime.api",
    "context": ".runtime.api",
    "load": ".api",
    "operator": ".runtime.custom_operator",
    "run_file": ".runtime.scripts",
    "secret": ".runtime.api",
    "stop": ".runtime.api",
    "task": ".runtime.decorator",
}

if not TYPE_CHECKING:  # or type checkers would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """What `%load_ext nbpipes` calls."""
    _import_magics().load_ipython_extension(shell)


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    _import_magics().unload_ipython_extension(shell)


def _import_magics() -> Any:
    import sys
    from importlib.util import find_spec, module_from_spec, spec_from_file_location
    from pathlib import Path

    name = f"{__name__}.magics"
    if name not in sys.modules and find_spec(name) is None:
        # Python started in a checkout's root finds this package there, with `magics/` beside it.
        spec = spec_from_file_location(name, Path(__file__).parents[1] / "magics" / "__init__.py")
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return import_module(name)
