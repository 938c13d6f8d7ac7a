"""Works out class attributes such as `template_fields` without running anything.

Only text and collections of text are understood. A collection comes back as a tuple.
"""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .library import Class, Definition, Library
from .modules import Module, last_name

Value = str | tuple[str, ...]
_COLLECTIONS = ("tuple", "list", "set", "frozenset", "sorted", "chain", "fromkeys")
_IN_SPEC = {
    "template_fields": "template_fields",
    "template_ext": "template_extensions",
    "ui_color": "color",
}
_MAX_STEPS = 10_000


class Unknown(Exception):
    """The value depends on something that only running the code would tell."""


@dataclass(frozen=True)
class _Scope:
    module: Module
    owner: Class | None = None
    names: Mapping[str, Value] = field(default_factory=dict)


def class_attribute(library: Library, cls: Class, name: str) -> Value | None:
    """The attribute's value, or None if the class has none. Raises `Unknown`."""
    try:
        return _Evaluator(library).attribute(cls, name)
    except RecursionError:
        raise Unknown from None


def items(value: Value | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


class _Evaluator:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._steps = 0

    def attribute(self, cls: Class, name: str) -> Value | None:
        for owner in self._library.order(cls):
            if owner.spec and name in _IN_SPEC and (known := getattr(owner.spec, _IN_SPEC[name])):
                return known if isinstance(known, str) else tuple(known)
            if owner.module and name in owner.members:
                return self._value(owner.members[name][0], _Scope(owner.module, owner))
        return None

    def _value(self, node: object, scope: _Scope) -> Value:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise Unknown
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Tuple(elements) | ast.List(elements) | ast.Set(elements):
                return self._joined(elements, scope)
            case ast.Starred(inner):
                return self._value(inner, scope)
            case ast.IfExp(_, body, otherwise):
                return self._joined([body, otherwise], scope)
            case ast.BinOp(left, ast.Add() | ast.BitOr(), right):
                return self._joined([left, right], scope)
            case ast.BinOp(left, ast.Sub(), right):
                return self._without(left, [right], scope)
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp():
                return self._filtered(node.elt, node.generators, scope)
            case ast.Call():
                return self._called(node, scope)
            case ast.Name() | ast.Attribute():
                return self._named(node, scope)
        raise Unknown

    def _joined(self, nodes: Iterable[ast.expr], scope: _Scope) -> tuple[str, ...]:
        return tuple(dict.fromkeys(i for node in nodes for i in items(self._value(node, scope))))

    def _without(self, whole: ast.expr, parts: list[ast.expr], scope: _Scope) -> Value:
        dropped = self._joined(parts, scope)
        return tuple(item for item in self._joined([whole], scope) if item not in dropped)

    def _filtered(self, element: ast.expr, loops: list[ast.comprehension], scope: _Scope) -> Value:
        match element, loops:
            case ast.Name(name), [ast.comprehension(ast.Name(item), whole, tests)] if name == item:
                dropped = []
                for test in tests:
                    match test:
                        case ast.Compare(ast.Name(), [ast.NotEq() | ast.NotIn()], [part]):
                            dropped.append(part)
                        case _:
                            raise Unknown
                return self._without(whole, dropped, scope)
        raise Unknown

    def _called(self, call: ast.Call, scope: _Scope) -> Value:
        match call.func:
            case ast.Attribute(receiver, "union" | "copy"):
                return self._joined([receiver, *call.args], scope)
            case ast.Attribute(receiver, "difference"):
                return self._without(receiver, call.args, scope)
            case function if last_name(function) in _COLLECTIONS:
                return self._joined(call.args, scope)
            case function if last_name(function) == "cast" and call.args:
                return self._value(call.args[-1], scope)
        match self._library.resolve(call.func, scope.module):
            case Definition(ast.FunctionDef(args=signature, body=[*_, ast.Return(result)]), module):
                names: dict[str, Value] = {
                    parameter.arg: self._value(given, scope)
                    for parameter, given in zip(signature.args, call.args, strict=False)
                }
                if signature.vararg:
                    names[signature.vararg.arg] = self._joined(call.args[len(names) :], scope)
                return self._value(result, _Scope(module, names=names))
        raise Unknown

    def _named(self, node: ast.Name | ast.Attribute, scope: _Scope) -> Value:
        if isinstance(node, ast.Name):
            if node.id in scope.names:
                return scope.names[node.id]
            if scope.owner and node.id in scope.owner.members:
                return self._value(scope.owner.members[node.id][0], replace(scope, owner=None))
        else:
            holder = self._library.resolve(node.value, scope.module)
            if isinstance(holder, Class) and not holder.missing:
                return self.attribute(holder, node.attr) or ()
        found = self._library.resolve(node, scope.module)
        if isinstance(found, Definition):
            return self._value(found.node, _Scope(found.module))
        if isinstance(node, ast.Attribute) and node.attr in _IN_SPEC:
            return ()  # of a base that no catalog holds, which is reported on its own
        raise Unknown
