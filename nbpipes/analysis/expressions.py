"""What each kind of expression reads, and what it may give."""

import ast
from functools import partial

from . import access, calls
from .functions import call_hook, make_function
from .history import read_history
from .syntax import Comprehension, names_of
from .text import LONGEST_TEXT, concatenate, fill, join_paths
from .things import (
    CONTAINERS,
    DATA,
    IMMUTABLE,
    MOST_THINGS,
    SCALAR,
    Arguments,
    Scope,
    Thing,
    Value,
    container,
    contents,
    hold,
    literal,
    only_text,
    record,
    union,
    watch,
)
from .uses import iterate
from .walk import Walk

_OPERATOR_HOOKS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitOr: "or", ast.BitAnd: "and",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
}  # fmt: skip


class Expressions(Walk):
    def evaluate(self, node: ast.expr) -> Value:
        value: Value = getattr(self, f"_{type(node).__name__}", self._other)(node)
        self.spend(len(value))
        return value[: MOST_THINGS if self.is_spent and self.calling else None] or SCALAR

    def call(self, callee: Value, arguments: Arguments) -> Value:
        self.spend(len(callee))
        return union(*(calls.call(self, thing, arguments) for thing in callee))

    def attribute(self, owner: Value, name: str) -> Value:
        return union(*(access.get_attribute(self, thing, name) for thing in owner))

    def set_attribute(self, owner: Value, name: str | None, value: Value) -> None:
        for thing in owner:
            access.set_attribute(self, thing, name, value)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.evaluate(target.value), target.attr, value)
        elif isinstance(target, ast.Subscript):
            if name := self._global_by_key(target):
                with self.within(self.scope.top):
                    self.bind(name, value, certain=not self.calling)
                return
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            for thing in owner:
                access.set_item(self, thing, key, value)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, container("list", value))
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack(target.elts, value)

    def _unpack(self, targets: list[ast.expr], value: Value) -> None:
        starred = any(isinstance(target, ast.Starred) for target in targets)
        for position, target in enumerate(targets):
            parts = []
            for thing in value:
                if thing.kind in ("tuple", "list") and not starred and thing.fields:
                    parts.append(thing.fields.get(str(position)) or contents((thing,)))
                elif thing.kind in DATA and not thing.changed_by and thing.text == "new":
                    parts.append((Thing(thing.kind),))  # as from `train_test_split`
                else:
                    parts.append(iterate(self, (thing,)))
            self.assign(target, union(*parts) if value else ())

    def operate(self, operator: ast.operator, left: Value, right: Value) -> Value:
        kinds = {thing.kind for thing in left + right}
        hook = _OPERATOR_HOOKS[type(operator)]
        hooked = union(
            *(call_hook(self, thing, f"__{hook}__", Arguments([right])) for thing in left),
            *(call_hook(self, thing, f"__r{hook}__", Arguments([left])) for thing in right),
        )
        if hooked:
            return hooked
        if "path" in kinds and hook == "truediv":
            return join_paths([left, right], "path")
        if hook == "mod" and all(thing.kind == "text" for thing in left):
            fields = right[0].fields if right[0].kind in CONTAINERS else {"0": right}
            return fill(left, fields, percent=True)
        if "text" in kinds and hook == "add" and not kinds & CONTAINERS:
            return concatenate([left, right])
        if kinds <= IMMUTABLE:
            return SCALAR
        computed = _computed(kinds, is_mask=hook in ("and", "or", "xor"))
        is_data = any(all(thing.kind in DATA for thing in side) for side in (left, right))
        if is_data or not kinds & CONTAINERS:
            return computed
        parts = tuple(thing for thing in left + right if thing.kind not in IMMUTABLE | DATA)
        joined = container("dict" if "dict" in kinds else "list", contents(parts))
        return union(joined, computed if kinds & DATA else ())

    def resume(self, node: ast.GeneratorExp, source: Arguments) -> None:
        self._comprehend(node, source.pick("0"))

    def _other(self, node: ast.AST) -> Value:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.evaluate(child)
        return SCALAR

    def _Constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, str) and len(node.value) < LONGEST_TEXT:
            self.texts[node.value] = None
        return literal(node.value)

    def _Name(self, node: ast.Name) -> Value:
        if not (self.calling or self.depth["elsewhere"]):
            self.line = node.lineno
        return read_history(self, node.id, None) or self.read(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.evaluate(node.value)
        self.bind(node.target.id, value)
        return value

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(self.evaluate(node.value), node.attr)

    def _Subscript(self, node: ast.Subscript) -> Value:
        if name := self._global_by_key(node):
            with self.within(self.scope.top), self.inside("guard"):
                return self.read(name)
        key = self.evaluate(node.slice)
        if isinstance(node.value, ast.Name) and (output := read_history(self, node.value.id, key)):
            return output
        is_slice = isinstance(node.slice, ast.Slice)
        owner = self.evaluate(node.value)
        return union(*(access.get_item(self, thing, key, is_slice) for thing in owner))

    def _global_by_key(self, node: ast.Subscript) -> str | None:
        """The name in `globals()["name"]`."""
        if self._is_globals(node.value) and isinstance(node.slice, ast.Constant | ast.Name):
            return only_text(self.evaluate(node.slice))
        return None

    def _is_globals(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(ast.Name(name), []) if not self.is_bound(name):
                at_top = self.scope is self.notebook
                return name == "globals" or (at_top and name in ("locals", "vars", "dir"))
        return False

    def _Call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Attribute):
            owner = self.evaluate(node.func.value)
            arguments = self._arguments(node)
            name = node.func.attr
            self.spend(len(owner))
            return union(*(calls.call_method(self, thing, name, arguments) for thing in owner))
        callee = self.evaluate(node.func)
        return self.call(callee, self._arguments(node))

    def _arguments(self, node: ast.Call) -> Arguments:
        is_statement = isinstance(self.statement, ast.Expr) and self.statement.value is node
        arguments = Arguments(is_discarded=is_statement)
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                self._spread(arguments, self.evaluate(argument.value))
            elif arguments.rest:
                arguments.rest = union(arguments.rest, self.evaluate(argument))
            else:
                arguments.positional.append(self.evaluate(argument))
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg:
                arguments.keywords[keyword.arg] = value
            elif len(value) == 1 and value[0].kind == "dict" and _is_known_whole(value[0]):
                arguments.keywords.update(value[0].fields)
            else:
                arguments.rest = union(arguments.rest, *(each.items or SCALAR for each in value))
        return arguments

    def _spread(self, arguments: Arguments, value: Value) -> None:
        thing, *others = value
        if others or arguments.rest or thing.kind != "tuple" or not _is_known_whole(thing):
            arguments.rest = union(arguments.rest, iterate(self, value))
        else:
            arguments.positional.extend(thing.fields.values())

    def _BinOp(self, node: ast.BinOp) -> Value:
        return self.operate(node.op, self.evaluate(node.left), self.evaluate(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        kinds = {thing.kind for thing in self.evaluate(node.operand)}
        if isinstance(node.op, ast.Not) or kinds <= IMMUTABLE:
            return SCALAR
        return _computed(kinds, is_mask=isinstance(node.op, ast.Invert))

    def _Compare(self, node: ast.Compare) -> Value:
        values = [self.evaluate(node.left)]
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            is_membership = isinstance(operator, ast.In | ast.NotIn)
            if is_membership and self._is_globals(operand) and (name := only_text(values[-1])):
                self.may_read([name])
                continue
            values.append(self.evaluate(operand))
            if is_membership:
                iterate(self, values[-1])
            for thing in values[-2]:
                for hook in ("__eq__", "__lt__"):
                    call_hook(self, thing, hook, Arguments([values[-1]]))
        kinds = {thing.kind for thing in union(*values)}
        return _computed(kinds, is_mask=True) if kinds & {*DATA, "unknown"} else SCALAR

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        values = [self.evaluate(node.values[0])]
        self.maybe(lambda: values.extend(map(self.evaluate, node.values[1:])))
        return union(*values)

    def _IfExp(self, node: ast.IfExp) -> Value:
        self.evaluate(node.test)
        values = []

        def choose(option: ast.expr) -> None:
            values.append(self.evaluate(option))

        with self.inside("branch"):
            self.either(partial(choose, node.body), partial(choose, node.orelse))
        return union(*values)

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        return concatenate([self.evaluate(part) for part in node.values])

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        value = self.evaluate(node.value)
        if node.format_spec:
            self.evaluate(node.format_spec)
        for thing in value:
            for hook in ("__repr__", "__str__"):
                call_hook(self, thing, hook, Arguments())
        return SCALAR if node.format_spec or node.conversion != -1 else value

    def _List(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        kind = "tuple" if isinstance(node, ast.Tuple) else "list"
        values = [self.evaluate(element) for element in node.elts]
        if isinstance(node, ast.Set) or any(isinstance(each, ast.Starred) for each in node.elts):
            return container(kind, *values)
        return record(kind, enumerate(values))

    _Tuple = _Set = _List

    def _Starred(self, node: ast.Starred) -> Value:
        return iterate(self, self.evaluate(node.value))

    def _Dict(self, node: ast.Dict) -> Value:
        made = Thing("dict")
        for key, item in zip(node.keys, node.values, strict=True):
            keys = self.evaluate(key) if key else ()
            value = self.evaluate(item)
            hold(made, tuple(thing for thing in keys if thing.kind == "instance"))
            if (text := only_text(keys)) is None:
                made.fields.clear()
            hold(made, value if key else contents(value), text)
        return (made,)

    def _Lambda(self, node: ast.Lambda) -> Value:
        return (make_function(self, node),)

    def _Await(self, node: ast.Await) -> Value:
        return self.evaluate(node.value)

    def _Yield(self, node: ast.Yield | ast.YieldFrom) -> Value:
        value = self.evaluate(node.value) if node.value else SCALAR
        self.scope.yielded.append(value if isinstance(node, ast.Yield) else iterate(self, value))
        return (Thing("unknown"),)

    _YieldFrom = _Yield

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Value:
        items = self._comprehend(node, self.evaluate(node.generators[0].iter))
        return container("dict" if isinstance(node, ast.DictComp) else "list", items)

    _SetComp = _DictComp = _ListComp

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Value:
        source = self.evaluate(node.generators[0].iter)
        function = make_function(self, node)
        made = Thing("iterator", code=function.code, given=Arguments([source]))
        self.advanced.add(made)  # it is walked now, so using it in this step adds nothing
        hold(made, self._comprehend(node, source))
        watch(made, [function, *source])
        return (made,)

    def _comprehend(self, node: Comprehension, source: Value) -> Value:
        items: list[Value] = []

        def loop() -> None:
            for number, clause in enumerate(node.generators):
                looped = self.evaluate(clause.iter) if number else source
                self.assign(clause.target, iterate(self, looped))
                for condition in clause.ifs:
                    self.evaluate(condition)
            if isinstance(node, ast.DictComp):
                self.evaluate(node.key)
            items.append(self.evaluate(node.value if isinstance(node, ast.DictComp) else node.elt))

        scope = Scope("comprehension", self.scope, names_of(node).local)
        with self.within(scope), self.inside("loop", *["branch"] * _may_be_cut_short(node)):
            self.either(loop, lambda: None)
        return items[0]


def _may_be_cut_short(node: Comprehension) -> bool:
    return isinstance(node, ast.GeneratorExp) or any(clause.ifs for clause in node.generators[:-1])


def _computed(kinds: set[str], is_mask: bool) -> Value:
    return (Thing("frame" if "frame" in kinds else "array", "mask" if is_mask else None),)


def _is_known_whole(thing: Thing) -> bool:
    return set(union(*thing.fields.values())) == set(thing.items)
