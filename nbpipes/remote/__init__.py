"""Deploy targets, and Airflow's REST API."""

from pathlib import Path
from typing import TYPE_CHECKING

from .targets import Target, airflow_target, find_target

if TYPE_CHECKING:
    from .airflow import Airflow

__all__ = ["Target", "connect", "find_target"]


def connect(where: str | Target, folder: Path) -> "Airflow":
    """Log in to an Airflow, given its URL, a target, or a target's name in `nbpipes.toml`."""
    from .airflow import Airflow
    from .rest import Api, Credentials

    target = where if isinstance(where, Target) else airflow_target(where, folder)
    assert target.airflow
    return Airflow(Api.connect(target.airflow, Credentials.from_environment(target.name)))
