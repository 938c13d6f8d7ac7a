"""What the names in an operator's arguments stand for, at that place in the notebook."""

import ast
import builtins
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..reading.literals import is_literal
from ..reading.unseen import unseen_bindings
from .library import is_familiar
from .syntax import bound_names, names_of

_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# Importing these into a DAG file would give other values than the run's, at every parse.
_UNSTEADY_MODULES = {
    *("getpass", "glob", "nbpipes", "numpy", "os", "pandas", "platform", "random", "requests"),
    *("secrets", "socket", "subprocess", "sys", "tempfile", "time", "urllib", "uuid"),
}
_BESIDE_AIRFLOW = {"botocore", "dateutil", "docker", "google", "kubernetes", "pendulum"}
_UNSTEADY_NAMES = {
    *("absolute", "cwd", "eval", "exists", "expanduser", "get", "get_connection", "glob"),
    *("globals", "home", "input", "iterdir", "load", "locals", "now", "open", "read"),
    *("read_bytes", "read_text", "resolve", "rglob", "today", "tomorrow", "utcnow", "yesterday"),
    *("__import__", "display", "get_ipython"),
}


@dataclass(frozen=True)
class Imported:
    """A name for the DAG file to import. Without `name`, the module itself."""

    module: str
    name: str = ""

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module


def marked(value: object) -> ast.Constant:
    """A node that stands for one of our own values inside an argument's syntax tree."""
    return ast.Constant(value)  # type: ignore[arg-type]


def free_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id}
    if isinstance(node, (*_SCOPES, ast.FunctionDef)):
        inner = {name for child in ast.iter_child_nodes(node) for name in free_names(child)}
        own = set(names_of(node).local)
        defaults = getattr(getattr(node, "args", None), "defaults", ())
        outer = [*defaults, *(loop.iter for loop in getattr(node, "generators", ())[:1])]
        return (inner - own).union(*map(free_names, outer))
    return {name for child in ast.iter_child_nodes(node) for name in free_names(child)}


@dataclass
class Scope:
    folder: Path
    bound: set[str] = field(default_factory=set)
    imports: dict[str, Imported] = field(default_factory=dict)
    functions: dict[str, ast.FunctionDef | None] = field(default_factory=dict)
    constants: dict[str, ast.expr] = field(default_factory=dict)  # as `fixed` gave them
    submodules: set[str] = field(default_factory=set)  # from `import a.b`
    open_ended: bool = False  # a star import may have bound anything
    timezone: str = "UTC"
    _imports_from_elsewhere: bool = False  # the notebook has changed where Python looks
    _any_call_may_bind: bool = False
    _mentioned: set[str] = field(default_factory=set)
    _global: set[str] = field(default_factory=set)

    @classmethod
    def of_kernel(cls, namespace: Mapping[str, object], folder: Path) -> "Scope":
        """A kernel does not know how a name was bound, so this errs on the side of allowing."""
        scope = cls(folder, set(namespace))
        for name, value in namespace.items():
            if inspect.ismodule(value):
                scope.imports[name] = Imported(value.__name__)
            elif inspect.isfunction(value) and value.__module__ == "__main__":
                scope.functions[name] = None
            elif inspect.isclass(value) or inspect.isroutine(value):
                module = getattr(value, "__module__", None) or "builtins"
                scope.imports[name] = Imported(module, getattr(value, "__name__", name))
            else:
                scope.constants[name] = marked(Imported("__main__", name))
        return scope

    def read(self, module: ast.Module, *, varies: bool) -> None:
        """Take in a cell. What a parameters cell or a conditional task binds `varies`."""
        for statement in module.body:
            if found := set(unseen_bindings(statement)):
                self._any_call_may_bind |= "when called" in found
                self.constants.clear()
            is_sure = not (varies or self._any_call_may_bind)
            value = self._assigned_constant(statement) if is_sure else None
            self._note_uses(statement)
            self.rebind(bound_names([statement]))
            if value:
                self.constants[value[0]] = value[1]
            elif isinstance(statement, ast.FunctionDef):
                self.functions[statement.name] = statement
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                self._note_import(statement)

    def rebind(self, names: set[str]) -> None:
        self.bound |= names
        for name in names:
            for table in (self.imports, self.functions, self.constants):
                table.pop(name, None)

    def _assigned_constant(self, statement: ast.stmt) -> tuple[str, ast.expr] | None:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                fixed = None if name in self._global else self.fixed(value, constants=True)
                shared = any(self._may_change(used) for used in free_names(value))
                if fixed and not shared and (name not in self._mentioned or _is_frozen(fixed)):
                    return name, fixed
        return None

    def _may_change(self, name: str) -> bool:
        return name in self.constants and not _is_frozen(self.constants[name])

    def _note_uses(self, statement: ast.stmt) -> None:
        """A constant stops being one when any other code could change it."""
        for node in ast.walk(statement):
            if isinstance(node, ast.Global):
                self._global.update(node.names)
                self.rebind(set(node.names))
            elif _moves_imports(node):
                self._imports_from_elsewhere = True
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._mentioned.add(node.id)
                if self._may_change(node.id):
                    del self.constants[node.id]

    def _note_import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
            if alias.name == "*":
                self.open_ended = True
            elif isinstance(statement, ast.ImportFrom):
                imported = Imported(statement.module or "", alias.name)
                self.imports[alias.asname or alias.name] = imported
            elif alias.asname:
                parent, _, last = alias.name.rpartition(".")
                self.imports[alias.asname] = Imported(parent, last) if parent else Imported(last)
            else:
                top = alias.name.partition(".")[0]
                self.imports[top] = Imported(top)
                self.submodules.add(alias.name)

    def is_builtin(self, name: str) -> bool:
        return name not in self.bound and hasattr(builtins, name)

    def undefined(self, node: ast.expr) -> list[str]:
        known = self.bound | {"get_ipython", "display"}
        names = () if self.open_ended else free_names(node) - known
        return sorted(name for name in names if not self.is_builtin(name))

    def fixed(self, node: ast.expr, *, constants: bool) -> ast.expr | None:
        """The expression for a DAG file, or None if only a run can tell its value."""
        if is_literal(node):
            return node
        try:
            return self._fixed(node, constants)
        except _Varies:
            return None

    def _fixed(self, node: ast.expr, constants: bool) -> ast.expr:
        def fix(child: ast.expr) -> ast.expr:
            return self._fixed(child, constants)

        match node:
            case ast.Name(name) if constants and name in self.constants:
                return self.constants[name]
            case ast.Name(name) if name in self.imports:
                return marked(self._importable(self.imports[name]))
            case ast.Attribute(owner, attribute) if attribute not in _UNSTEADY_NAMES:
                return self._attribute(fix(owner), attribute)
            case ast.Call(function, arguments, keywords) if all(k.arg for k in keywords):
                keywords = [ast.keyword(k.arg, fix(k.value)) for k in keywords]
                return ast.Call(fix(function), list(map(fix, arguments)), keywords)
            case ast.List(elements) | ast.Tuple(elements):
                return type(node)(list(map(fix, elements)), ast.Load())
            case ast.Dict(keys, values) if all(keys):
                return ast.Dict([key and fix(key) for key in keys], list(map(fix, values)))
            case ast.BinOp(left, operator, right):
                return ast.BinOp(fix(left), operator, fix(right))
        closed = all(self.is_builtin(n) and n not in _UNSTEADY_NAMES for n in free_names(node))
        if not closed or isinstance(node, ast.Starred | ast.Attribute | ast.GeneratorExp):
            raise _Varies
        return node

    def _importable(self, imported: Imported) -> Imported:
        top = imported.module.partition(".")[0]
        patterns = (f"{top}.py", f"{top}/*.py", f"{top}/*/*.py")
        is_local = any(any(self.folder.glob(pattern)) for pattern in patterns if top) or (
            self._imports_from_elsewhere and not _is_library(top)
        )
        unsteady = top in _UNSTEADY_MODULES or imported.name in _UNSTEADY_NAMES
        if not top or unsteady or (is_local and top != "airflow"):
            raise _Varies
        return imported

    def _attribute(self, owner: ast.expr, attribute: str) -> ast.expr:
        if (imported := imported_by(owner)) and any(
            f"{module}.".startswith(f"{imported.path}.") for module in self.submodules
        ):
            return marked(Imported(imported.path, attribute))
        return ast.Attribute(owner, attribute, ast.Load())


class _Varies(Exception):
    pass


def _moves_imports(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(path, "append" | "extend" | "insert") | ast.Subscript(
            path, _, ast.Store()
        ):
            return isinstance(path, ast.Attribute) and ast.unparse(path) == "sys.path"
        case ast.Attribute(ast.Name("sys"), "path", ast.Store()) | ast.Attribute(
            _, "chdir" | "addsitedir"
        ):
            return True
        case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant("cd"), _]):
            return True
    return False


@cache
def _is_library(top: str) -> bool:
    from importlib.metadata import packages_distributions

    return is_familiar(top) or top in _BESIDE_AIRFLOW or top in packages_distributions()


def imported_by(node: ast.expr) -> Imported | None:
    value: object = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, Imported) else None


def origin(node: ast.expr) -> str:
    """The dotted name that a fixed expression imports or calls, or ""."""
    match node:
        case ast.Attribute(owner, attribute):
            return (start := origin(owner)) and f"{start}.{attribute}"
        case ast.Call(function):
            return origin(function)
    return imported.path if (imported := imported_by(node)) else ""


def _is_frozen(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(_is_frozen, node.elts))
    return origin(node).startswith("datetime.") or all(map(_is_plain, _parts(node)))


def _parts(node: ast.expr) -> Iterator[ast.expr]:
    return (part for part in ast.walk(node) if isinstance(part, ast.expr))


def _is_plain(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant | ast.UnaryOp | ast.BinOp)
