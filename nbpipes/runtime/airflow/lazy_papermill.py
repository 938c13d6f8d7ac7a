"""Import PapermillOperator without importing papermill, which takes about a second.

Every parse and every task would pay for that, and our tasks never use it in Airflow's process.
Stand-ins are in `sys.modules` only while the provider's module loads. On their first use they
put the real things in their place, so stock PapermillOperators work as ever.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

OPERATOR_MODULE = "airflow.providers.papermill.operators.papermill"
KERNEL_MODULE = "airflow.providers.papermill.hooks.kernel"  # imports papermill too


class _LazyName:
    def __init__(self, name: str) -> None:
        self._name = name

    def real(self) -> Any:
        return getattr(_load(KERNEL_MODULE), self._name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.real()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real(), name)


class _LazyModule(ModuleType):
    def real(self) -> Any:
        return _load(self.__name__)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # the import system looks for these
            raise AttributeError(name)
        return _LazyName(name) if self.__name__ == KERNEL_MODULE else getattr(self.real(), name)


def _withdraw() -> None:
    for name in ("papermill", KERNEL_MODULE):
        if type(sys.modules.get(name)) is _LazyModule:
            del sys.modules[name]


def _load(module: str) -> ModuleType:
    _withdraw()
    import_module(KERNEL_MODULE)
    names = vars(sys.modules[OPERATOR_MODULE])
    for name, value in list(names.items()):
        if type(value) is _LazyModule:
            names[name] = import_module(value.__name__)
        elif type(value) is _LazyName:
            names[name] = getattr(sys.modules[KERNEL_MODULE], value._name)
    return import_module(module)


def papermill_operator() -> Any:
    if "papermill" not in sys.modules:
        sys.modules.update({name: _LazyModule(name) for name in ("papermill", KERNEL_MODULE)})
    try:
        return import_module(OPERATOR_MODULE).PapermillOperator
    finally:
        _withdraw()
