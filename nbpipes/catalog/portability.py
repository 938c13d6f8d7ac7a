"""Finds the lines of an operator's source that today's Airflow cannot load."""

import ast
from collections.abc import Iterator

from .homes import distribution_of, later_path, moved_modules
from .index import built_in

_SDK = "airflow.providers.common.compat.sdk"
_IN_SDK = ("BaseHook", "BaseOperator", "BaseSensorOperator", "BaseBranchOperator", "literal")
_OLD_PACKAGES = ("airflow.operators", "airflow.sensors", "airflow.hooks")
_DROP_DECORATOR = "Delete this import and each @apply_defaults: Airflow applies defaults itself."
_GONE = {
    "airflow.utils.decorators.apply_defaults": _DROP_DECORATOR,
    "airflow.utils.apply_defaults": _DROP_DECORATOR,
    "airflow.utils.dates.days_ago": "Use pendulum.today('UTC').subtract(days=n).",
    "airflow.utils.template.literal": f"Write `from {_SDK} import literal`.",
    "airflow.datasets.Dataset": f"Write `from {_SDK} import Asset`.",
    "airflow.operators.subdag.SubDagOperator": "Use a task group.",
    "airflow.operators.subdag_operator.SubDagOperator": "Use a task group.",
    "airflow.hooks.dbapi.DbApiHook": (
        "Write `from airflow.providers.common.sql.hooks.sql import DbApiHook`."
    ),
}


def unloadable_lines(module: ast.Module) -> Iterator[tuple[int, str, str]]:
    """The line, what it names, and its replacement."""
    for statement in _unguarded(module.body):
        if isinstance(statement, ast.ImportFrom) and not statement.level:
            for alias in statement.names:
                if fix := _replacement(statement.module or "", alias.name):
                    yield statement.lineno, f"{statement.module}.{alias.name}", fix
        elif isinstance(statement, ast.Import):
            for alias in statement.names:
                if fix := _module_replacement(alias.name):
                    yield statement.lineno, alias.name, fix
        elif isinstance(statement, ast.FunctionDef):
            for decorator in statement.decorator_list:
                if isinstance(decorator, ast.Attribute) and decorator.attr == "apply_defaults":
                    yield decorator.lineno, "apply_defaults", _DROP_DECORATOR


def _unguarded(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Statements outside `try` and `if`, where an author allows for several versions."""
    for statement in body:
        yield statement
        if isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.With):
            yield from _unguarded(statement.body)


def _replacement(module: str, name: str) -> str | None:
    path = f"{module}.{name}"
    if path in _GONE or not module.startswith("airflow"):
        return _GONE.get(path)
    if module in _OLD_PACKAGES and name[0].isupper():
        homes = (names[name] for names in moved_modules().values() if name in names)
        return _import_from(next(homes, None), name)
    if _is_gone(module):
        return _import_from(later_path(path), name)
    return _module_replacement(path)


def _module_replacement(module: str) -> str | None:
    if not _is_gone(module):
        return None
    name, later = next(iter(moved_modules().get(module, {}).items()), ("", None))
    return _import_from(later, name)


def _is_gone(module: str) -> bool:
    if module.startswith("airflow.contrib"):
        return True
    return module.startswith(_OLD_PACKAGES) and module in moved_modules()


def _import_from(later: str | None, name: str) -> str:
    if later is None:
        return "Import it from the provider that has taken it over."
    module, _, new_name = later.rpartition(".")
    if new_name in _IN_SDK:
        module = _SDK
    elif not module.startswith("airflow.providers.") and (spec := built_in().base(later)):
        module = spec.path.rpartition(".")[0]
    alias = f" as {name}" if name != new_name else ""
    wheel = distribution_of(module)
    needs = f", from {wheel}" if module != _SDK and wheel != "apache-airflow" else ""
    return f"Write `from {module} import {new_name}{alias}`{needs}."
