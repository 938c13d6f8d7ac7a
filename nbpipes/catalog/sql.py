"""The common-sql provider, whose operators serve every database through a connection."""

from ..model import OperatorParameter, OperatorSpec

DATABASES = (
    *("postgres", "postgresql", "mysql", "mariadb", "sqlite", "mssql", "oracle", "snowflake"),
    *("redshiftsql", "trino", "presto", "vertica", "exasol", "jdbc", "odbc", "duckdb"),
)


def serves_any_database(spec: OperatorSpec) -> bool:
    return spec.path.startswith("airflow.providers.common.sql.") and not spec.abstract


def is_needed(spec: OperatorSpec, parameter: OperatorParameter) -> bool:
    """Whether the operator cannot run without it. These have no connection to fall back on."""
    return parameter.required or (parameter.name == "conn_id" and serves_any_database(spec))


def was_replaced(name: str) -> bool:
    """Whether it is one such as PostgresOperator, which its provider has dropped."""
    return name.endswith("Operator") and name.removesuffix("Operator").lower() in DATABASES
