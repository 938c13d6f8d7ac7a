"""Variables and connections for cells, which run in a process that Airflow knows nothing of."""

from airflow.secrets import BaseSecretsBackend

from .. import bridge


class LauncherBackend(BaseSecretsBackend):  # type: ignore[misc]
    """Asks the task instance that launched this process."""

    def get_variable(self, key: str) -> str | None:
        return _ask("variable", key)

    def get_conn_value(self, conn_id: str) -> str | None:
        return _ask("connection", conn_id)

    def get_config(self, key: str) -> str | None:
        return _ask("config", key)


def _ask(kind: str, name: str) -> str | None:
    answer: str | None = bridge.ask(kind, name)
    return answer
