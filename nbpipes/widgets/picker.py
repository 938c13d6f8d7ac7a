"""`%pipeline_picker`: find an operator, and write its cell with a form."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as w
import traitlets

from ..catalog import open_catalogs
from ..catalog.homes import provider_name
from ..drawing.image import ICONS
from ..errors import Refused, did_you_mean
from ..model import Notebook, OperatorSpec, Problem, Task
from ..reading import read_notebook
from .base import Widget, reporting, script, styles
from .catalog_panel import CatalogPanel
from .draft import Draft, Surroundings
from .page import Page
from .parts import Message, Parts, discard, set_options, tag

if TYPE_CHECKING:
    from .form import Form

LISTED = 60  # operators in the palette; the dropdown holds every match
WELCOME = "Choose an operator to see its arguments. The form writes an ordinary cell."


class Palette(Widget):
    """The best matches with their descriptions, below the notebook's own operator cells."""

    _esm = script("palette.js")
    _css = styles("picker.css")

    listing = traitlets.Dict().tag(sync=True)
    chosen = traitlets.Unicode().tag(sync=True)

    def __init__(self, picker: "Picker") -> None:
        super().__init__()
        self.do_pick, self.do_open, self._picker = picker.pick, picker.open, picker
        self.do_add = picker.add_provider

    def complain(self, text: str) -> None:
        self._picker.message.complain(text)


class Picker:
    def __init__(self, path: Path, task: str | None = None) -> None:
        self._folder = path.parent
        self._parts = parts = Parts()
        self._installed = self.catalogs = open_catalogs(self._folder, download=False)
        self._around = Surroundings(Notebook(path, ()))
        self._wanted = task
        self._functions: list[str] = []
        self._is_listing = False
        self.form: Form | None = None
        self.panel: CatalogPanel | None = None
        self.message = Message(parts)
        self.page = Page(path, self._on_cells, self.message.complain)
        self.palette = Palette(self)
        self.search = parts.input(w.Text, "Search", self._list, placeholder="Search operators")
        self.catalog = parts.input(w.Dropdown, "Catalog", self._list)
        self.category = parts.input(w.Dropdown, "Category", self._list)
        self.operator = parts.input(w.Dropdown, "Operator", self._on_operator)
        self._work = parts.box("work", self._welcome())
        self._fold = parts.fold("Catalogs", self._open_catalog_panel).add_class("nbp-catalogs")
        self.box = parts.box(
            "frame picker",
            self.page,
            parts.box("bar", self.search, self.catalog, self.category, self.operator),
            parts.box("body", self.palette, self._work),
            self.message.widget,
            self._fold,
        ).add_class("nbp")
        self._list()
        self._read_saved(path)
        if errors := [problem for problem in self.catalogs.problems if problem.severity == "error"]:
            self.message.complain("\n".join(map(str, errors)))

    def _welcome(self) -> Any:
        return self._parts.html(tag("div", "hint", WELCOME), "welcome")

    def _read_saved(self, path: Path) -> None:
        """What stands in for the page's cells, until they come or if they never do."""
        with suppress(Refused):
            self._take(read_notebook(path))
        if self._wanted:
            with reporting(self.message.complain):
                self.open(self._wanted)

    def _on_cells(self, notebook: Notebook) -> None:
        self._take(notebook)
        if wanted := self._wanted:
            self._wanted = None
            self.open(wanted)

    def _take(self, notebook: Notebook) -> None:
        before, self._around = self._around, Surroundings(notebook)
        self._load_functions()
        self._list()
        if not (form := self.form):
            return
        old, new = (around.task_in(form.draft.cell_id) for around in (before, self._around))
        if old and new not in self._around.operator_tasks:
            self._show(None)
        elif old and new and old.cell.source != new.cell.source and not form.outlasts(new):
            try:
                self.open(new.id)
            except Refused:  # the operator's name is half typed
                self._show(None)
        else:
            form.writable = self.page.notebook is not None
            form.refresh(self._around)

    def _load_functions(self, *, again: bool = False) -> None:
        functions = [source for source in self._around.sources if "operator" in source]
        if again or functions != self._functions:
            self._functions, self.catalogs = functions, self._installed.with_notebook(functions)

    def _open_catalog_panel(self) -> list[Any]:
        self.panel = CatalogPanel(self._parts, self._folder, self.catalogs, self._reload)
        return self.panel.widgets

    def add_provider(self, wheel: str) -> None:
        self._fold.selected_index = 0
        assert self.panel
        self.panel.source.value = wheel
        self.panel.add()

    def _reload(self) -> None:
        self._installed = open_catalogs(self._folder, download=False)
        self._load_functions(again=True)
        self._list()
        if self.panel:
            self.panel.show(self.catalogs)

    def _list(self) -> None:
        """Narrow each dropdown by those before it, and the palette by all of them."""
        if self._is_listing:
            return
        self._is_listing = True
        try:
            names = [status.name for status in self.catalogs.statuses]
            set_options(self.catalog, _choices("All catalogs", names))
            catalog = self.catalog.value
            held = (spec for spec in self.catalogs.operators if catalog in ("", spec.catalog))
            categories = sorted({category for spec in held for category in spec.categories})
            set_options(self.category, _choices("All categories", categories))
            category = self.category.value
            matches = self.catalogs.search(self.search.value)
            self._offer(
                [
                    s
                    for s in matches
                    if catalog in ("", s.catalog) and category in ("", *s.categories)
                ]
            )
        finally:
            self._is_listing = False

    def _offer(self, matches: list[OperatorSpec]) -> None:
        labelled = ((self.catalogs.short_name(spec), spec.path) for spec in matches)
        set_options(self.operator, [(f"Operator ({len(matches):,})", ""), *labelled])
        text = self.search.value.strip().lower()
        cells = [(t.id, t.operator.name) for t in self._around.operator_tasks if t.operator]
        self.palette.listing = {
            "cells": [cell for cell in cells if text in " ".join(cell).lower()],
            "operators": [_entry(spec) for spec in matches[:LISTED]],
            "total": len(matches),
            "providers": [
                (wheel, f"Add {provider_name(wheel)}", ", ".join(names[:LISTED]))
                for wheel, names in self.catalogs.elsewhere(text).items()
            ],
            "icons": ICONS,
        }

    def _on_operator(self) -> None:
        if self.operator.value and not self._is_listing:
            with reporting(self.message.complain):
                self.pick(self.operator.value)

    def pick(self, path: str) -> None:
        """Start a new cell for the operator with this import path."""
        spec = next(spec for spec in self.catalogs.operators if spec.path == path)
        spelled = self.catalogs.short_name(spec)
        self._show(Draft(self._around, spec, spelled, self._around.free_name(spec)))

    def open(self, task: str) -> None:
        """Show an existing operator cell in the form."""
        tasks = self._around.operator_tasks
        found = [each for each in tasks if each.id == task] or [t for t in tasks if t.name == task]
        if not found:
            fix = did_you_mean(task, (each.id for each in tasks)) or "Pick an operator to add one."
            raise Refused(Problem("unknown-task", f"No operator cell is named {task}.", fix))
        self._show(self._draft_of(found[0]))

    def _draft_of(self, task: Task) -> Draft:
        spelled = task.operator.name if task.operator else ""
        return Draft(self._around, self.catalogs.find(spelled), spelled, task.name, task.cell.id)

    def _show(self, draft: Draft | None) -> None:
        from .form import Form

        parts, (old,) = self._parts, self._work.children
        writable = self.page.notebook is not None
        self.form = Form(parts, draft, writable, self._submit) if draft else None
        self._work.children = [self.form.box if self.form else self._welcome()]
        discard(old)
        self.message.say("")
        self.palette.chosen = (draft.task.id if draft.task else draft.spec.path) if draft else ""
        self._is_listing = True
        is_offered = any(path == self.palette.chosen for _, path in self.operator.options)
        self.operator.value = self.palette.chosen if is_offered else ""
        self._is_listing = False

    def _submit(self) -> None:
        if not self.form or self.form.button.disabled:
            return
        draft = self.form.draft
        number, verb = draft.number, "Updated" if draft.task else "Added"

        def done() -> None:
            self.open(next(t.id for t in self._around.operator_tasks if t.cell.number == number))
            self.message.say(f"{verb} {draft.name}, cell {number}.", "success")

        with reporting(self.message.complain):
            # A second click must not add a second cell.
            self.form.button.disabled = True
            if draft.task:
                self.page.edit(draft.rewrites(), done)
            else:
                self.page.insert(draft.source(), draft.around.anchor(draft.below), done)


def _choices(everything: str, names: list[str]) -> list[tuple[str, str]]:
    return [(everything, ""), *((name, name) for name in names)]


def _entry(spec: OperatorSpec) -> dict[str, object]:
    return {
        "path": spec.path,
        "name": spec.name,
        "sensor": spec.sensor,
        "about": spec.description.partition("\n\n")[0],
    }
