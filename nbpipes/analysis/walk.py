"""The state of one reading of the notebook from top to bottom.

The notebook is never run. It is walked with Things in place of objects, and each step is told
what it read, changed and set on the way. The other modules give meaning to the syntax.
"""

import ast
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..model import Block, Cell, Problem
from .files import normalise
from .library import is_described
from .namespace import BUILTINS, Namespace
from .steps import EVERYTHING, FileMode, FileUse, Place, Reason, Step
from .text import spellings
from .things import GAP, IMMUTABLE, Arguments, Code, Scope, Slot, Thing, Value, union, watch


class Unknown(NamedTuple):
    """A read of a name that nothing above has bound."""

    name: str
    step: Step
    place: Place
    sure: bool  # the line runs whenever the cell does
    in_loop: bool


class Walk(ABC):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.namespace = Namespace()
        self.notebook = self.scope = Scope("notebook")
        self.step = Step(0, "top", ())
        self.block = Block(Cell("", 0, "code", ""), "", 0)
        self.line = 1
        self.statement: ast.stmt = ast.Pass()
        self.conditions: list[ast.expr] = []  # of the `if`s around that statement
        self.problems: list[Problem] = []
        self.unknown: list[Unknown] = []

        # How deep the walk stands in each kind of construct.
        self.depth: Counter[str] = Counter()
        self.calling: list[Code] = []
        self.calls: Counter[Code] = Counter()  # in this step
        self.surely_changed: set[Thing] = set()  # in this step
        self._taken: dict[tuple[str, bool], Value] = {}  # in this step

        self.libraries: dict[str, Thing] = {}
        self.imported: dict[str, None] = {}  # submodules that some statement has imported
        self.search_path = [""]  # the folders in `sys.path`, from the notebook's folder
        self.star_modules: list[str] = []
        self.magics: dict[str, Value] = {}  # those that the notebook registers
        self.directory = ""  # the working directory, from the notebook's folder
        self.shared_state: dict[str, int] = defaultdict(int)  # the steps that used each in turn

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, statements: Iterable[ast.stmt]) -> None: ...

    @abstractmethod
    def call(self, callee: Value, arguments: Arguments) -> Value: ...

    @abstractmethod
    def resume(self, node: ast.GeneratorExp, source: Arguments) -> None: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value: ...

    @abstractmethod
    def set_attribute(self, owner: Value, name: str | None, value: Value) -> None: ...

    @abstractmethod
    def import_module(self, name: str) -> Value: ...

    @abstractmethod
    def write_source(self, path: str, source: str) -> None:
        """Note what a file will hold, in case it is imported or run later."""

    @abstractmethod
    def run_script(self, path: str, shares_globals: bool) -> None: ...

    @property
    def place(self) -> Place:
        return Place(self.block.cell, self.block.first_line + self.line - 1)

    def begin(self, step: Step) -> None:
        self.step = step
        self.notebook.slots = {}
        self.calls.clear()
        self.surely_changed.clear()
        self._taken.clear()

    def refuse(self, code: str, cause: str, fix: str) -> None:
        self.problems.append(self.step.problem(code, cause, fix, self.place))

    @contextmanager
    def inside(self, *constructs: str) -> Iterator[None]:
        """Constructs are "branch", "loop", "guard" (a NameError would be caught) and "text"."""
        self.depth.update(constructs)
        try:
            yield
        finally:
            self.depth.subtract(constructs)

    @contextmanager
    def within(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def either(self, *paths: Callable[[], object]) -> None:
        """Walk each path from the present bindings, and keep what any of them may leave."""
        scope = self._acting_scope()
        outcomes = [scope.trace(path) for path in paths]
        for name in dict.fromkeys(name for outcome in outcomes for name in outcome):
            before = scope.slots.get(name, _UNBOUND)
            slots = [outcome.get(name, before) for outcome in outcomes]
            value = union(*(slot.value for slot in slots))
            scope.put(name, Slot(value, all(slot.certain for slot in slots)))

    def maybe(self, path: Callable[[], object], construct: str = "branch") -> None:
        with self.inside(construct):
            self.either(path, lambda: None)

    def library(self, dotted: str) -> Thing:
        if dotted not in self.libraries:
            self.libraries[dotted] = Thing("library", dotted)
            if parent := dotted.rpartition(".")[0]:
                watch(self.library(parent), [self.libraries[dotted]])
        return self.libraries[dotted]

    def read(self, name: str) -> Value:
        scope = self._home(name)
        slot = scope.slots.get(name, _UNBOUND)
        if scope is self.notebook:
            value = self._global(name, surely=not self.depth["text"])
        elif scope.kind == "class" and not slot.certain and scope.parent:
            with self.within(scope.parent), self.inside("guard"):
                return union(slot.value, self.read(name))
        else:
            value = slot.value
        self.may_read(late for thing in value for late in thing.late)
        return value or self._predefined(name, scope)

    def may_read(self, names: Iterable[str]) -> None:
        """Take these globals if they exist, and those that the code in them reads in turn."""
        pending = list(names)
        seen = set(pending)
        while pending:
            for thing in self._global(pending.pop(), surely=False):
                pending.extend(thing.late - seen)
                seen |= thing.late

    def is_bound(self, name: str) -> bool:
        return name in self.notebook.slots or bool(self.namespace.value(name))

    def is_undefined(self, name: str) -> bool:
        return self._home(name) is self.notebook and not self.is_bound(name)

    def bind(self, name: str, value: Value, certain: bool = True) -> None:
        scope = self._home(name, binding=True)
        if scope is not self.scope and scope is not self._acting_scope():
            certain = False  # we do not follow the paths of other scopes
            if scope.cell:
                self.change((scope.cell,))
        if not certain:
            earlier = scope.slots.get(name, _UNBOUND)
            value, certain = union(earlier.value, value), earlier.certain
        scope.put(name, Slot(value, certain))
        if scope.cell:
            watch(scope.cell, value)

    def change(self, value: Iterable[Thing], surely: bool = True) -> None:
        """Record a change in place, which shows in everything that holds these things."""
        step = self.step
        pending = [thing for thing in value if thing.kind not in IMMUTABLE]
        for thing in pending:
            step.follow(thing.changed_by, Reason("{up} and {down} change the same object"))
            if thing.sink:
                self.use_file(thing.sink, "append")
        if surely:
            self.surely_changed.update(pending)
        bit = step.bit
        while pending:
            thing = pending.pop()
            if not thing.changed_by >> step.index:
                thing.changed_by |= bit
                pending.extend(thing.watchers)

    def set_state(self, what: str) -> None:
        """Record a change to the process, which every step below will follow."""
        self.step.state[what] = None

    def use_in_turn(self, what: str, start: bool = False) -> None:
        """Use state that orders its users, once some step has started that."""
        if start or what in self.shared_state:
            reason = Reason("{up} and {down} both use {subject}", what)
            self.step.follow(self.shared_state[what], reason)
            self.shared_state[what] |= self.step.bit

    def use_file(self, value: Value, mode: FileMode) -> None:
        paths = spellings(tuple(thing for thing in value if thing.kind != "literal"))
        known = [path for path in paths if GAP not in path]
        for path in paths:
            use = FileUse(normalise(self.directory, path), mode, self.place, known == [path])
            self.step.files.append(use)

    def _acting_scope(self) -> Scope:
        """The scope whose paths we follow. It is where `:=` in a comprehension binds."""
        scope = self.scope
        while scope.kind == "comprehension" and scope.parent:
            scope = scope.parent
        return scope

    def _home(self, name: str, binding: bool = False) -> Scope:
        """The scope that `name` belongs to, seen from here."""
        scope = self.scope
        while scope.parent:
            if name in scope.declared_global:
                return scope.top
            visible = scope.kind != "class" or scope is self.scope
            if visible and (name in scope.local or (binding and scope.kind == "class")):
                break
            scope = scope.parent
        return scope

    def _global(self, name: str, surely: bool) -> Value:
        slot = self.notebook.slots.get(name, _UNBOUND)
        if slot.certain:
            return slot.value
        if (name, True) in self._taken:
            surely = True
        elif (name, surely) not in self._taken:
            self._taken[name, surely] = self.namespace.take(self.step, name, surely)
        above = self._taken[name, surely]
        return union(slot.value, above) if slot.value else above

    def _predefined(self, name: str, scope: Scope) -> Value:
        """A name with no value that we know of: a builtin, a star import's, or a mistake."""
        starred = [f"{module}.{name}" for module in self.star_modules]
        if name in BUILTINS:
            return (self.library(f"builtins.{name}"),)
        if starred:
            return tuple(map(self.library, [*filter(is_described, starred)] or starred[-1:]))
        anything = self.namespace.bind_anything or EVERYTHING in self.step.binds
        if scope is self.notebook and not (anything or self.depth["guard"] or self.depth["text"]):
            sure, in_loop = not self.depth["branch"], bool(self.depth["loop"])
            self.unknown.append(Unknown(name, self.step, self.place, sure, in_loop))
        return (Thing("unknown"),)


_UNBOUND = Slot((), False)
