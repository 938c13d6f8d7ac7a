"""Variables and connections for cells, which run in a process that Airflow knows nothing of."""

from airflow.secrets import BaseSecretsBackend

from ..api import look_up


class LauncherBackend(BaseSecretsBackend):  # type: ignore[misc]
    """Asks the task instance that launched this process."""

    def get_variable(self, key: str) -> str | None:
        return look_up("variable", key)

    def get_conn_value(self, conn_id: str) -> str | None:
        return look_up("connection", conn_id)

    def get_config(self, key: str) -> str | None:
        return look_up("config", key)
