"""What each kind of statement binds, and on which paths."""

import ast
from collections.abc import Iterable
from functools import partial

from .expressions import Expressions
from .functions import call_hook, make_class, make_function
from .library import function_rule
from .text import concatenate
from .things import (
    CONTAINERS,
    IMMUTABLE,
    SCALAR,
    Arguments,
    Thing,
    Value,
    container,
    contents,
    hold,
    only_text,
    union,
)
from .uses import iterate

# A loop is walked twice, so that a value carried to the next round is seen. That doubles the
# work at each level of nesting.
DEEPEST_REPEATED_LOOP = 2
WHILE_ROUNDS = 5  # such a loop often goes one step further into a structure in each round
# What follows a possible `return`, `break` or `continue` is walked as one more branch.
DEEPEST_EXIT = 20

_DECLARATIVE = (
    *(ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef),
    *(ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass, ast.If, ast.Try),
)
_LEAVING = (ast.Return, ast.Continue, ast.Break)
_COMPOUND = (
    *(ast.If, ast.Try, ast.TryStar, ast.ExceptHandler, ast.With, ast.AsyncWith),
    *(ast.Match, ast.match_case),
)
_CATCHES_NAME_ERROR = {"NameError", "Exception", "BaseException"}


class Statements(Expressions):
    def execute(self, statements: Iterable[ast.stmt]) -> None:
        outer, remaining = self.statement, iter(statements)
        for statement in remaining:
            self.enter(statement)
            follows_exits = self.depth["branch"] < DEEPEST_EXIT
            if follows_exits and isinstance(statement, ast.If) and _leaves(statement.body):
                self._branch(statement, [*statement.orelse, *remaining])
                break
            getattr(self, f"_{type(statement).__name__}", self._other)(statement)
            if follows_exits and _may_leave(statement):
                if not isinstance(statement, _LEAVING):
                    self.maybe(partial(self.execute, remaining))
                break
        self.statement = outer

    def enter(self, statement: ast.stmt) -> None:
        self.statement = statement
        if not (self.calling or self.depth["elsewhere"]):
            self.line = statement.lineno
        self.step.computes |= not isinstance(statement, _DECLARATIVE)

    def _Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value))
        if self.scope.kind != "function":
            self._annotation(node.annotation)

    def _annotation(self, node: ast.expr | None) -> None:
        if node:
            with self.inside("guard"):  # it is never evaluated under `from __future__`
                self.evaluate(node)

    def _TypeAlias(self, node: ast.stmt) -> None:
        name, *parts = ast.iter_child_nodes(node)
        self._annotation(parts[-1] if isinstance(parts[-1], ast.expr) else None)
        if isinstance(name, ast.Name):
            self.bind(name.id, SCALAR)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        old, operand = self.evaluate(node.target), self.evaluate(node.value)
        mutable = tuple(
            thing
            for thing in old
            if thing.kind not in {*IMMUTABLE, "tuple"} and thing.text != "element"
        )
        self.change(thing for thing in mutable if thing.kind != "library")
        for thing in mutable:
            if thing.kind == "library" and thing.text == "sys.path":
                self.call(self.attribute((thing,), "extend"), Arguments([operand]))
            call_hook(self, thing, "__iadd__", Arguments([operand]))
            if thing.kind in CONTAINERS:
                hold(thing, union(iterate(self, operand), contents(operand)))
        fixed = tuple(thing for thing in old if thing not in mutable)
        made = self.operate(node.op, fixed, operand) if fixed else ()
        if self.depth["loop"] and any(thing.kind == "text" for thing in made):
            made = concatenate([made, SCALAR])
        self.assign(node.target, union(mutable, made))

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Tuple | ast.List):
                self._Delete(ast.Delete(target.elts))
            elif isinstance(target, ast.Name):
                self.read(target.id)
                self.bind(target.id, ())
            else:
                self.assign(target, SCALAR)

    def _Return(self, node: ast.Return) -> None:
        if node.value:
            self.scope.returned.append(self.evaluate(node.value))

    def _Assert(self, node: ast.Assert) -> None:
        self.evaluate(node.test)
        if node.msg:
            self.maybe(partial(self.evaluate, node.msg))

    def _If(self, node: ast.If) -> None:
        self._branch(node, node.orelse)

    def _branch(self, node: ast.If, otherwise: list[ast.stmt]) -> None:
        def take(holds: bool, body: list[ast.stmt]) -> None:
            with self.branch(node, holds):
                self.execute(body)

        flag = only_text(test := self.evaluate(node.test))
        is_argument = isinstance(node.test, ast.Name) and node.test.id in self.scope.local
        if (
            is_argument
            and test[0].kind == "literal"
            and flag in ("True", "False")
            and not self.depth["loop"]
        ):
            self.execute(node.body if flag == "True" else otherwise)  # as in `if copy:`
            return
        with self.inside("branch"):
            self.either(partial(take, True, node.body), partial(take, False, otherwise))

    def _For(self, node: ast.For | ast.AsyncFor) -> None:
        item = iterate(self, self.evaluate(node.iter))

        def one_round() -> None:
            self.assign(node.target, item)
            self.execute(node.body)

        for number in range(self._rounds()):
            if number == 0 and _is_never_empty(node.iter):
                with self.inside("loop"):
                    one_round()
            else:
                self.maybe(one_round, "loop")
        self.maybe(partial(self.execute, node.orelse))

    _AsyncFor = _For

    def _While(self, node: ast.While) -> None:
        is_outermost = not (self.depth["loop"] or self.is_spent)
        for _ in range(WHILE_ROUNDS if is_outermost else self._rounds()):
            self.evaluate(node.test)
            self.maybe(partial(self.execute, node.body), "loop")
        self.maybe(partial(self.execute, node.orelse))

    def _rounds(self) -> int:
        return 2 if self.depth["loop"] < DEEPEST_REPEATED_LOOP and not self.is_spent else 1

    def _Try(self, node: ast.Try | ast.TryStar) -> None:
        guards = ["guard"] * any(_catches_name_error(handler.type) for handler in node.handlers)
        with self.inside("try", *guards), self.branch(node, 0):
            bound = self.scope.trace(partial(self.execute, node.body))

        def succeed() -> None:
            for name, slot in bound.items():
                self.scope.put(name, slot)
            self.execute(node.orelse)

        def handle(handler: ast.ExceptHandler) -> None:
            # The body may have stopped anywhere, so each of its bindings is only a possible one.
            for name, slot in bound.items():
                self.bind(name, slot.value, certain=False)
            with self.inside("try", "branch"), self.branch(node, 1):
                self._handle(handler)

        self.either(succeed, *(partial(handle, handler) for handler in node.handlers))
        self.execute(node.finalbody)

    _TryStar = _Try

    def _handle(self, handler: ast.ExceptHandler) -> None:
        if handler.type:
            self.evaluate(handler.type)
        if handler.name:
            if self.scope is self.notebook and self.is_bound(handler.name):
                self.may_read([handler.name])  # the task must have it, to be seen to delete it
            self.bind(handler.name, (Thing("array"),))
        self.execute(handler.body)
        if handler.name:
            self.bind(handler.name, ())

    def _With(self, node: ast.With | ast.AsyncWith) -> None:
        managers: list[Thing] = []
        state = dict(self.step.state)
        for item in node.items:
            value = self.evaluate(item.context_expr)
            managers.extend(value)
            entered = union(*map(self._enter_context, value))
            if item.optional_vars:
                self.assign(item.optional_vars, entered)
        opening = " ".join(ast.unparse(item.context_expr) for item in node.items)
        if "suppress(" in opening or "raises(" in opening:
            self.maybe(partial(self.execute, node.body), "guard")
        else:
            self.execute(node.body)
        if "catch_warnings(" in opening and "the warnings filters" not in state:
            self.step.state.pop("the warnings filters", None)
        for manager in managers:
            for hook in ("__exit__", "__aexit__"):
                call_hook(self, manager, hook, Arguments(rest=SCALAR))

    _AsyncWith = _With

    def _enter_context(self, manager: Thing) -> Value:
        if manager.kind == "iterator":  # a generator under `contextmanager`
            return iterate(self, (manager,))
        if manager.kind in ("file", "unknown"):
            self.change((manager,), surely=False)
        hooks = ("__enter__", "__aenter__")
        return union(*(call_hook(self, manager, hook, Arguments()) for hook in hooks)) or (manager,)

    def _Match(self, node: ast.Match) -> None:
        subject = self.evaluate(node.subject)

        def try_case(case: ast.match_case) -> None:
            self._pattern(case.pattern, subject)
            if case.guard:
                self.evaluate(case.guard)
            self.execute(case.body)

        with self.inside("branch"):
            self.either(lambda: None, *(partial(try_case, case) for case in node.cases))

    def _pattern(self, pattern: ast.pattern, subject: Value) -> None:
        whole = isinstance(pattern, ast.MatchAs | ast.MatchOr)
        parts = subject if whole else union(contents(subject), *(t.items for t in subject))
        for child in ast.iter_child_nodes(pattern):
            if isinstance(child, ast.pattern):
                self._pattern(child, parts)
            elif isinstance(child, ast.expr):
                self.evaluate(child)
        if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
            self.bind(name, subject if whole else container("list", parts, subject))

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        decorators = [self._decorator(decorator) for decorator in node.decorator_list]
        if isinstance(node, ast.ClassDef):
            made = make_class(self, node)
        else:
            made = make_function(self, node)
            for parameter in ast.walk(node.args):
                self._annotation(parameter.annotation if isinstance(parameter, ast.arg) else None)
            self._annotation(node.returns)
        if made.code:
            made.code.decorators = frozenset(map(_last_word, node.decorator_list))
        value: Value = (made,)
        for decorator in reversed(decorators):
            value = union(*(self._decorate(thing, value) for thing in decorator))
        if made.code and "setter" in made.code.decorators:
            value = union(decorators[0], value)
        self.bind(node.name, value)

    _AsyncFunctionDef = _ClassDef = _FunctionDef

    def _decorator(self, node: ast.expr) -> Value:
        """Its value, but for `@library.name(...)` the library's function, which has the rule."""
        value = self.evaluate(node)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            factory = self.evaluate(node.func)
            if all(thing.kind == "library" for thing in factory):
                return factory
        if _last_word(node) in ("register", "setter", "deleter", "getter"):
            for thing in value:
                if thing.kind in ("function", "partial") and not self._is_method(node):
                    return container("registry", (thing,))
        return value

    def _is_method(self, node: ast.expr) -> bool:
        """Whether this is `@registry.register` on an instance, not on a function."""
        target = node.func if isinstance(node, ast.Call) else node
        if not isinstance(target, ast.Attribute) or target.attr == "setter":
            return True
        return any(thing.kind != "function" for thing in self.evaluate(target.value))

    def _decorate(self, decorator: Thing, value: Value) -> Value:
        """A library's decorator is taken to leave the function as it is."""
        if decorator.kind == "library":
            rule = function_rule(decorator.text or "")
            if rule.special or rule.state:
                self.call((decorator,), Arguments([value]))
            self.step.computes |= not (rule.constant or rule.returns == "wrapper")
            for thing in value:
                if thing.code and rule.remembers:
                    thing.code.remembers = True
            return value
        if decorator.code and "property" in decorator.code.decorators:
            return value
        if decorator.kind in ("function", "class", "instance", "partial"):
            return self.call((decorator,), Arguments([value]))
        self.step.computes = True
        for holder in decorator.items if decorator.kind == "registry" else [decorator]:
            self.change((holder,))
            hold(holder, value)
        return value


def _leaves(body: list[ast.stmt]) -> bool:
    return isinstance(body[-1], _LEAVING)


def _may_leave(node: ast.AST, exits: tuple[type[ast.stmt], ...] = _LEAVING) -> bool:
    """Whether the statements below this one may be passed over."""
    if isinstance(node, exits):
        return True
    if isinstance(node, ast.For | ast.AsyncFor | ast.While):
        exits = (ast.Return,)
    elif not isinstance(node, _COMPOUND):
        return False
    return any(_may_leave(child, exits) for child in ast.iter_child_nodes(node))


def _is_never_empty(node: ast.expr) -> bool:
    match node:
        case ast.List([first, *_]) | ast.Tuple([first, *_]):
            return not isinstance(first, ast.Starred)
        case ast.Call(ast.Name("range"), [ast.Constant(int(stop))]):
            return stop > 0
        case ast.Call(ast.Name("range"), [ast.Constant(int(start)), ast.Constant(int(stop))]):
            return stop > start
    return False


def _last_word(node: ast.expr) -> str:
    target = node.func if isinstance(node, ast.Call) else node
    return getattr(target, "attr", None) or getattr(target, "id", "")


def _catches_name_error(caught: ast.expr | None) -> bool:
    names = (node.id for node in ast.walk(caught) if isinstance(node, ast.Name)) if caught else ()
    return caught is None or not _CATCHES_NAME_ERROR.isdisjoint(names)
