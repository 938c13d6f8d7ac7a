"""Notebooks for the tests of reading and editing, made of their cells' sources."""

import json
from pathlib import Path

from nbpipes.model import Pipeline, Task
from nbpipes.reading import read_pipeline
from nbpipes.reading.files import notebook_from


def markdown(source: str) -> dict:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def code(source: str, *tags: str) -> dict:
    metadata = {"tags": list(tags)} if tags else {}
    return {
        "cell_type": "code",
        "execution_count": None,
        "metadata": metadata,
        "outputs": [],
        "source": source,
    }


def document(*cells: str | dict) -> dict:
    entries = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    return {
        "cells": [{"id": f"c{number}", **entry} for number, entry in enumerate(entries, 1)],
        "metadata": {},
        "nbformat": 4,
        "nbformat_minor": 5,
    }


def save(path: Path, *cells: str | dict) -> Path:
    path.write_text(json.dumps(document(*cells), indent=1), encoding="utf-8")
    return path


def read(*cells: str | dict, path: Path = Path("/nowhere/sales.ipynb")) -> Pipeline:
    return read_pipeline(notebook_from(document(*cells), path))


def tasks_of(pipeline: Pipeline) -> dict[str, Task]:
    return {part.id: part for part in pipeline.parts if isinstance(part, Task)}


def errors_of(pipeline: Pipeline) -> list[str]:
    return [str(problem) for problem in pipeline.problems if problem.severity == "error"]


def tasks(*cells: str | dict) -> dict[str, Task]:
    """The tasks of a notebook that has no errors."""
    pipeline = read(*cells)
    assert errors_of(pipeline) == []
    return tasks_of(pipeline)
