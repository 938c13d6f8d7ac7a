"""Where Airflow keeps operators, and where it used to."""

_FAMILIES = ("apache", "atlassian", "cncf", "common", "dbt", "ibm", "microsoft")
_OLD_HOMES = ("airflow.operators.", "airflow.sensors.", "airflow.contrib.")


def distribution_of(path: str) -> str | None:
    """The wheel that holds a dotted name of Airflow's, going by Airflow's naming rule."""
    match path.split("."):
        case ["airflow", "providers", family, name, *_] if family in _FAMILIES:
            return f"apache-airflow-providers-{family}-{name}"
        case ["airflow", "providers", name, *_]:
            return f"apache-airflow-providers-{name}"
        case ["airflow", "sdk", *_]:
            return "apache-airflow-task-sdk"
        case ["airflow", *_]:
            return "apache-airflow"
    return None


def is_old_home(path: str) -> bool:
    """Whether the path is in Airflow's core, which has held no operators since version 3."""
    return path.startswith(_OLD_HOMES)
