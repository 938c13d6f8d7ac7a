"""The picker's list of catalogs, where they are added, refreshed and removed."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w

from ..catalog import (
    Catalogs,
    CatalogStatus,
    Progress,
    add_catalog,
    refresh_catalogs,
    remove_catalog,
)
from ..config import read_config
from ..errors import Refused
from ..wording import count
from .base import Latest, in_background
from .parts import Message, Parts, discard, tag

SOURCES = "apache-airflow-providers-slack, or a URL, a wheel or a folder"


class CatalogPanel:
    def __init__(self, parts: Parts, folder: Path, catalogs: Catalogs, reload: Callable[[], None]):
        self._parts, self._folder, self._reload = parts, folder, reload
        self.work: threading.Thread | None = None
        self._busy = threading.Lock()
        self.message = Message(parts)
        self.source = parts.input(w.Text, "Catalog to add", lambda: None, placeholder=SOURCES)
        self._bar = parts.make(w.FloatProgress, "progress hidden", max=1)
        self._progress: Latest[Progress | None] = Latest(self._show_progress)
        self._list = parts.box("stack catalog-list")
        adding = parts.box("row", self.source, parts.button("Add catalog", self.add))
        self.widgets = [self._list, adding, self._bar, self.message.widget]
        self.show(catalogs)

    def show(self, catalogs: Catalogs) -> None:
        old = self._list.children
        faults = (tag("div", "wrong", str(problem)) for problem in catalogs.settings_problems)
        rows = map(self._row, catalogs.statuses)
        self._list.children = [*map(self._parts.html, faults), *rows]
        for row in old:
            discard(row)

    def _row(self, status: CatalogStatus) -> Any:
        about = f"{count(status.operators, 'operator')} · {status.description or status.source}"
        lines = [tag("span", "argument", status.name), tag("div", "hint", about)]
        lines += (
            tag("div", "wrong" if problem.severity == "error" else "hint", str(problem))
            for problem in status.problems
        )
        widgets = [self._parts.html("".join(lines), "spacer")]
        if status.name in self._configured():
            for label, act in (("Refresh", self.refresh), ("Remove", self.remove)):
                click = partial(act, status.name)
                widgets.append(self._parts.button(label, click, tooltip=f"{label} {status.name}"))
        return self._parts.box("row catalog", *widgets)

    def _configured(self) -> Sequence[str]:
        try:
            config = read_config(self._folder)
        except Refused:
            return ()
        return [*(entry.name for entry in config.catalogs), *config.broken_catalogs]

    def add(self) -> None:
        def work() -> str:
            added = add_catalog(self._folder, self.source.value, progress=self._progress.put)
            self.source.value = ""
            return f"Added {added.name}: {count(added.operators, 'operator')}."

        self._start(f"Reading {self.source.value.strip()}…", work)

    def refresh(self, name: str) -> None:
        def work() -> str:
            (status,) = refresh_catalogs(self._folder, [name], progress=self._progress.put)
            if errors := [problem for problem in status.problems if problem.severity == "error"]:
                raise Refused(*errors)
            return f"Refreshed {name}: {count(status.operators, 'operator')}."

        self._start(f"Refreshing {name}…", work)

    def remove(self, name: str) -> None:
        def work() -> str:
            remove_catalog(self._folder, name)
            return f"Removed {name}."

        self._start(f"Removing {name}…", work)

    def _start(self, doing: str, work: Callable[[], str]) -> None:
        """One piece of work at a time, since each may rewrite nbpipes.toml."""
        if not self._busy.acquire(blocking=False):
            return
        self.message.say(doing)
        self._bar.value = 0
        self._bar.remove_class("nbp-hidden")

        def run() -> None:
            try:
                outcome = work()
            finally:
                try:
                    self._progress.put(None, now=True)
                    self._reload()
                finally:  # before the outcome shows, which invites the next click
                    self._busy.release()
            self.message.say(outcome, "success")

        self.work = in_background(run, self.message.complain)

    def _show_progress(self, progress: Progress | None) -> None:
        if progress is None:
            self._bar.add_class("nbp-hidden")
            return
        self._bar.value = progress.done / progress.total if progress.total else 0
        self.message.say(f"{progress.label}: {progress.done / 1e6:.1f} MB")
