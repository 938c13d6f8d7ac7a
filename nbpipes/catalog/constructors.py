"""The arguments that a class takes, following `**kwargs` from one `__init__` to the next."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..model import OperatorParameter
from .docstrings import Docs, read_docs
from .early_uses import early_uses
from .library import Class, Library
from .modules import holds_on_newest_airflow, last_name


def signature_parameters(
    signature: ast.arguments, docs: Docs, skip: int = 0
) -> list[OperatorParameter]:
    """The parameters of a function that can be given by name."""
    positional = [*signature.posonlyargs, *signature.args]
    defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults
    pairs = [
        *list(zip(positional, defaults, strict=True))[max(skip, len(signature.posonlyargs)) :],
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return [
        OperatorParameter(
            parameter.arg,
            default is None,
            _annotation(parameter.annotation) or docs.types.get(parameter.arg),
            _source(default) if default else None,
            docs.arguments.get(parameter.arg, ""),
        )
        for parameter, default in pairs
    ]


def _annotation(node: ast.expr | None) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return _source(node) if node else None


def _source(node: ast.expr) -> str:
    """`ast.unparse`, with a short cut past its set-up for what most signatures hold."""
    match node:
        case ast.Name(name):
            return name
        case ast.Constant(value) if value is not Ellipsis:
            return repr(value)
        case ast.BinOp(left, ast.BitOr(), ast.Name() | ast.Constant() | ast.Subscript() as right):
            return f"{_source(left)} | {_source(right)}"
        case ast.Subscript(ast.Name(name), ast.Tuple([_, _, *_] as elements)):
            return f"{name}[{', '.join(map(_source, elements))}]"
        case ast.Subscript(ast.Name(name), ast.Name() | ast.Subscript() as element):
            return f"{name}[{_source(element)}]"
    return ast.unparse(node)


@dataclass
class _Handover:
    """What an `__init__` does with its `**kwargs` on the way to its parents."""

    calls: list[ast.Call] = field(default_factory=list)
    fixed: set[str] = field(default_factory=set)  # set, whatever the caller gave
    supplied: set[str] = field(default_factory=set)  # set if the caller gave none
    taken: set[str] = field(default_factory=set)  # removed, so that no parent refuses them


class Constructor:
    def __init__(self, cls: Class) -> None:
        functions = (f for f in cls.members.get("__init__", ()) if isinstance(f, ast.FunctionDef))
        self.function = next(functions, None)
        own = read_docs(ast.get_docstring(cls.node, clean=False) if cls.node else None)
        inner = read_docs(ast.get_docstring(self.function, clean=False) if self.function else None)
        self.docs = Docs(own.description, inner.arguments | own.arguments, inner.types | own.types)

    @cached_property
    def parameters(self) -> list[OperatorParameter]:
        return signature_parameters(self.function.args, self.docs, 1) if self.function else []

    @cached_property
    def early_uses(self) -> set[str]:
        return early_uses(self.function) if self.function else set()

    @cached_property
    def handover(self) -> _Handover:
        handover = _Handover()
        if self.function and self.function.args.kwarg:
            for statement, certain in _statements(self.function.body, True):
                _note(statement, certain, self.function.args.kwarg.arg, handover)
        return handover


def _statements(body: list[ast.stmt], certain: bool) -> Iterator[tuple[ast.AST, bool]]:
    """Simple statements and conditions, with whether they run on every call."""
    for statement in body:
        if isinstance(statement, ast.If):
            newest = holds_on_newest_airflow(statement.test)
            yield statement.test, certain
            if newest is not False:
                yield from _statements(statement.body, certain and newest is True)
            if newest is not True:
                yield from _statements(statement.orelse, certain and newest is False)
        elif isinstance(statement, ast.With | ast.Try):
            yield from _statements(statement.body, certain)
        else:
            yield statement, certain


def _note(statement: ast.AST, certain: bool, kwargs: str, handover: _Handover) -> None:
    match statement:
        case ast.Assign(value=ast.Name(), targets=[ast.Attribute()]):
            return  # `self.x = x` is most of every constructor
        case ast.Expr(ast.Call(ast.Attribute(attr="__init__"), [], keywords) as call):
            if all(isinstance(keyword.value, ast.Name) for keyword in keywords):
                handover.calls.append(call)
                return
        case ast.Assign([ast.Subscript(ast.Name(name), ast.Constant(str(key)))], value):
            if name == kwargs:
                reads = any(isinstance(n, ast.Name) and n.id == kwargs for n in ast.walk(value))
                (handover.fixed if certain and not reads else handover.supplied).add(key)
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(attr="__init__")):
                handover.calls.append(node)
            case ast.Call(ast.Attribute(ast.Name(name), method), arguments) if name == kwargs:
                keys = _keys(arguments[0]) if arguments else []
                if method == "pop":
                    handover.taken.update(keys)
                elif method == "setdefault":
                    handover.supplied.update(keys)
                elif method == "update":
                    keys += [keyword.arg for keyword in node.keywords if keyword.arg]
                    (handover.fixed if certain else handover.supplied).update(keys)


def _keys(node: ast.expr) -> list[str]:
    keys = node.keys if isinstance(node, ast.Dict) else [node]
    return [k.value for k in keys if isinstance(k, ast.Constant) and isinstance(k.value, str)]


class Constructors:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._read: dict[Class, Constructor] = {}

    def of(self, cls: Class) -> Constructor:
        if cls not in self._read:
            self._read[cls] = Constructor(cls)
        return self._read[cls]

    def parameters(self, cls: Class) -> tuple[OperatorParameter, ...]:
        order = self._library.order(cls)
        found = self._accepted(order, order, frozenset())
        documented = [self.of(base).docs.arguments for base in order]
        return tuple(self._described(parameter, documented) for parameter in found.values())

    def early_uses(self, cls: Class) -> set[str]:
        order = self._library.order(cls)
        return {
            n for c in order for n in (c.spec.early_fields if c.spec else self.of(c).early_uses)
        }

    def _described(
        self, parameter: OperatorParameter, documented: list[dict[str, str]]
    ) -> OperatorParameter:
        texts = (arguments.get(parameter.name) for arguments in documented)
        text = next(filter(None, texts), parameter.description)
        return parameter if text == parameter.description else replace(parameter, description=text)

    def _accepted(
        self, search: list[Class], order: list[Class], seen: frozenset[Class]
    ) -> dict[str, OperatorParameter]:
        """What the first `__init__` in `search` takes, for an instance with this `order`."""
        cls = next((c for c in search if c.root or c.spec or self.of(c).function), None)
        if cls is None or cls.root or cls in seen:
            return {}
        following = order[order.index(cls) + 1 :] if cls in order else []
        if cls.spec:
            own = {parameter.name: parameter for parameter in cls.spec.parameters}
            return own | self._accepted(following, order, seen | {cls}) | own
        constructor = self.of(cls)
        accepted = {parameter.name: parameter for parameter in constructor.parameters}
        handover = constructor.handover
        for call in handover.calls:
            for name, parameter in self._passed_on(cls, call, following, order, seen).items():
                if name not in handover.fixed:
                    optional = parameter.required and name in handover.supplied
                    accepted.setdefault(
                        name, replace(parameter, required=False) if optional else parameter
                    )
        return accepted

    def _passed_on(
        self,
        cls: Class,
        call: ast.Call,
        following: list[Class],
        order: list[Class],
        seen: frozenset[Class],
    ) -> dict[str, OperatorParameter]:
        """The parameters of the `__init__` that `call` reaches, less those that it fills."""
        assert isinstance(call.func, ast.Attribute) and cls.module
        if all(keyword.arg for keyword in call.keywords):
            return {}
        positional = sum(not isinstance(argument, ast.Starred) for argument in call.args)
        if last_name(call.func.value) != "super":
            parent = self._library.resolve(call.func.value, cls.module)
            following = self._library.order(parent) if isinstance(parent, Class) else []
            positional = max(positional - 1, 0)
        offered = list(self._accepted(following, order, seen | {cls}).values())[positional:]
        filled = {keyword.arg for keyword in call.keywords}
        return {parameter.name: parameter for parameter in offered if parameter.name not in filled}
