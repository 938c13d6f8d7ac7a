"""A SQLite cursor that goes on where another task's cursor left off."""

import sqlite3
from itertools import islice
from typing import Any


class Cursor(sqlite3.Cursor):
    results: dict[str, Any]  # the last statement's description and counts, until the next one
    rows_left: list[Any]

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("execute"):
            self.results, self.rows_left = {}, []
        elif name in ("description", "lastrowid", "rowcount") and name in self.results:
            return self.results[name]
        return super().__getattribute__(name)

    def __next__(self) -> Any:
        return self.rows_left.pop(0) if self.rows_left else super().__next__()

    def fetchone(self) -> Any:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return list(islice(self, self.arraysize if size is None else size))

    def fetchall(self) -> list[Any]:
        rows, self.rows_left = self.rows_left, []
        return rows + super().fetchall()
