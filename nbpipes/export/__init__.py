"""Plan -> a self-contained folder for Airflow's DAGs folder."""

from .writer import export_files, write_export

__all__ = ["export_files", "write_export"]
