"""PostgreSQL and SQLAlchemy connections: opened again where that loses nothing."""

import os
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from . import duckdb, sqlite
from .handles import Call, closed
from .kinds import MERGE, REOPEN, Reduction, Unstorable, class_path

_POSTGRES = ("psycopg.Connection", "psycopg2.connection")
_POSTGRES_SETTINGS = (
    "autocommit", "isolation_level", "read_only", "readonly", "row_factory", "cursor_factory",
)  # fmt: skip


def unsaved_state(handle: Any) -> str | None:
    """What opening this connection again would lose."""
    kind = class_path(type(handle))
    if kind == "sqlite3.Connection":
        return sqlite.unsaved_state(handle)
    if kind.endswith("duckdb.DuckDBPyConnection"):
        return duckdb.unsaved_state(handle)
    if kind in _POSTGRES and not handle.closed:
        [(wrote, has_temporary)] = _ask_postgres(
            handle, "select txid_current_if_assigned() as a, pg_my_temp_schema() as b"
        )
        return "an open transaction" if wrote else "a temporary table" if has_temporary else None
    if kind == "sqlalchemy.Connection" and not handle.closed:
        return unsaved_state(handle.connection.dbapi_connection)
    if kind == "sqlalchemy.Engine":
        return next(filter(None, map(unsaved_state, _pooled_connections(handle))), None)
    return None


def _ask_postgres(connection: Any, sql: str) -> list[tuple[Any, ...]]:
    was_idle = not connection.info.transaction_status
    with connection.cursor() as cursor:
        cursor.execute(sql)
        rows = cursor.fetchall()
    if was_idle:
        connection.rollback()
    return [tuple(row.values() if isinstance(row, dict) else row) for row in rows]


def reduce_postgres(connection: Any) -> Reduction:
    if connection.closed:
        raise Unstorable("it is a closed database connection", REOPEN)
    sqlite.refuse_if(unsaved_state(connection))
    driver, info = type(connection).__module__.partition(".")[0], connection.info
    given = info.get_parameters() if driver == "psycopg" else info.dsn_parameters
    # A password from the environment or a password file stays there.
    is_given = (
        "password" in connection.dsn
        if driver == "psycopg2"
        else any(option.keyword == b"password" and option.val for option in connection.pgconn.info)
    )
    is_given = is_given and info.password != os.environ.get("PGPASSWORD")
    address = {**given, "password": info.password if is_given else None}
    settings = {n: getattr(connection, n) for n in _POSTGRES_SETTINGS if hasattr(connection, n)}
    session = _ask_postgres(
        connection,
        "select name, setting from pg_settings where source = 'session' "
        "union all select 'role', current_setting('role')",
    )
    return _open_postgres, (driver, address, settings, session)


def _open_postgres(driver: str, address: Any, settings: dict[str, Any], session: Any) -> Any:
    connection = import_module(driver).connect(**address)
    with connection.cursor() as cursor:
        cursor.executemany("select set_config(%s, %s, false)", session)
    connection.commit()
    for name, value in settings.items():
        setattr(connection, name, value)
    return connection


def _pooled_connections(engine: Any) -> Iterator[Any]:
    pool = engine.pool
    records = [
        *getattr(getattr(pool, "_pool", None), "queue", ()),
        *getattr(pool, "_all_conns", ()),
        vars(pool).get("connection"),
    ]
    return (record.dbapi_connection for record in records if record and record.dbapi_connection)


def reduce_engine(engine: Any) -> Reduction:
    sqlite.refuse_if(unsaved_state(engine))
    # What `create_engine` was given beyond the URL survives only in this closure.
    creator = engine.pool._creator
    names = creator.__code__.co_freevars if creator.__module__ == "sqlalchemy.engine.create" else ()
    cells = dict(zip(names, creator.__closure__ or (), strict=False))
    listeners = [*engine.pool.dispatch.connect, *engine.pool.dispatch.checkout]
    own_listeners = any(not each.__module__.startswith("sqlalchemy") for each in listeners)
    if "cparams" not in cells or own_listeners or engine._has_events:
        raise Unstorable("it is an engine with a creator or listeners of its own", REOPEN)
    given = cells["cparams"].cell_contents
    _, from_url = engine.dialect.create_connect_args(engine.url)
    options = {
        "connect_args": {k: v for k, v in given.items() if k not in from_url and k != "context"},
        "echo": engine.echo,
        "execution_options": dict(engine.get_execution_options()),
        "poolclass": type(engine.pool),
    }
    if level := getattr(engine.dialect, "_on_connect_isolation_level", None):
        options["isolation_level"] = level
    content = None
    if engine.dialect.name == "sqlite" and engine.url.database in (None, "", ":memory:"):
        filled = (
            c for c in _pooled_connections(engine) if sqlite.query(c, "pragma page_count")[0][0]
        )
        content = next((connection.serialize() for connection in filled), None)
    url = engine.url
    return _open_engine, (url._replace(password=None), url.password, options, content)


def _open_engine(url: Any, password: str | None, options: Any, content: bytes | None) -> Any:
    engine = import_module("sqlalchemy").create_engine(url._replace(password=password), **options)
    if content:
        with engine.connect() as connection:
            connection.connection.dbapi_connection.deserialize(content)
    return engine


def reduce_engine_connection(connection: Any) -> Reduction:
    if connection.closed:
        return closed, (Call(_connect, connection.engine, {}),)
    sqlite.refuse_if(unsaved_state(connection))
    known = ("sqlite3.Connection", *_POSTGRES)
    if (
        connection.in_transaction()
        and class_path(type(connection.connection.dbapi_connection)) not in known
    ):
        raise Unstorable("it is a database connection with an open transaction", MERGE)
    return _connect, (connection.engine, dict(connection.get_execution_options()))


def _connect(engine: Any, options: dict[str, Any]) -> Any:
    return engine.connect().execution_options(**options)
