"""`airflow.json`: what tasks need to know about the DAG, beyond the DAG file."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

FILE_NAME = "airflow.json"


@dataclass(frozen=True)
class WorkerSettings:
    timezone: str
    store: str | None
    store_connection: str | None
    parameters: dict[str, str]  # the source of each default
    counters: dict[str, str]  # a mapped task -> the task that counts its items
    conditional: list[str]  # tasks with --when
    results: list[str]  # operators with --result


def export_folder(dag: Any) -> Path:
    return Path(dag.fileloc).resolve().parent


@cache
def settings_of(folder: Path) -> WorkerSettings:
    return WorkerSettings(**json.loads((folder / FILE_NAME).read_bytes()))
