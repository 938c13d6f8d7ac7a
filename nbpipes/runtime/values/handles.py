"""Files, locks, pools and database connections: opened again where that loses nothing."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib import import_module
from typing import Any

from .kinds import MERGE, REOPEN, Reduction, Unstorable, class_path

_SQLITE_SETTINGS = ("isolation_level", "row_factory", "text_factory")
_SQLITE_PRAGMAS = ("foreign_keys", "recursive_triggers", "query_only", "busy_timeout")


def unsaved_state(handle: Any) -> str | None:
    """What opening this connection again would lose."""
    kind = class_path(type(handle))
    if kind == "sqlite3.Connection" and not _is_closed(handle):
        if handle.in_transaction:
            return "an open transaction"
        if _query(handle, "select 1 from sqlite_temp_master"):
            return "a temporary table"
    elif kind in ("psycopg.Connection", "psycopg2.connection") and not handle.closed:
        idle = not handle.info.transaction_status
        with handle.cursor() as cursor:
            cursor.execute("select txid_current_if_assigned() as a, pg_my_temp_schema() as b")
            row = cursor.fetchone()
        wrote, has_temporary = row.values() if isinstance(row, dict) else row
        if idle:
            handle.rollback()
        return "an open transaction" if wrote else "a temporary table" if has_temporary else None
    elif kind == "sqlalchemy.Connection" and not handle.closed:
        return unsaved_state(handle.connection.dbapi_connection)
    elif kind == "sqlalchemy.Engine":
        return next(filter(None, map(unsaved_state, _pooled_connections(handle))), None)
    return None


def _refuse_unsaved(handle: Any) -> None:
    if state := unsaved_state(handle):
        raise Unstorable(f"it is a database connection with {state}", MERGE)


def _query(connection: Any, sql: str) -> list[Any]:
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        return list(cursor.execute(sql))


def _is_closed(connection: Any) -> bool:
    try:
        connection.total_changes  # noqa: B018
    except sys.modules["sqlite3"].ProgrammingError:
        return True
    return False


def reduce_sqlite(connection: Any) -> Reduction:
    if _is_closed(connection):
        return _closed, (_Call(_open_sqlite, ":memory:", None, {}, {}),)
    _refuse_unsaved(connection)
    databases = [row for row in _query(connection, "pragma database_list") if row[1] != "temp"]
    with closing(sys.modules["sqlite3"].connect(":memory:")) as fresh:
        listings = ("pragma function_list", "pragma collation_list")
        names = [
            {r[i] for r in _query(c, q)}
            for i, q in enumerate(listings)
            for c in (connection, fresh)
        ]
    if len(databases) > 1 or names[0] - names[1] or names[2] - names[3]:
        raise Unstorable(
            "it is a connection with attached databases or functions of its own", REOPEN
        )
    path = databases[0][2]
    has_content = not path and _query(connection, "pragma page_count")[0][0]
    settings = {name: getattr(connection, name) for name in _SQLITE_SETTINGS}
    pragmas = {name: _query(connection, f"pragma {name}")[0][0] for name in _SQLITE_PRAGMAS}
    content = connection.serialize() if has_content else None
    detects = _detected_types(connection)
    return _open_sqlite, (path or ":memory:", content, settings, pragmas, detects)


def _detected_types(connection: Any) -> int:
    """`detect_types` cannot be read back, so see whether a converter gets called."""
    sqlite3 = sys.modules["sqlite3"]
    sqlite3.converters["NBPIPES"] = sqlite3.converters.setdefault("NBPIPES", lambda _: True)
    declared = sqlite3.converters.get("TEXT")
    try:
        sqlite3.converters["TEXT"] = lambda _: True
        by_name = _query(connection, 'select 2 as "a [nbpipes]"')[0][0] is True
        by_type = _query(connection, "select name from sqlite_master limit 1") == [(True,)]
    finally:
        del sqlite3.converters["NBPIPES"], sqlite3.converters["TEXT"]
        if declared:
            sqlite3.converters["TEXT"] = declared
    return int(by_name * sqlite3.PARSE_COLNAMES + by_type * sqlite3.PARSE_DECLTYPES)


def _open_sqlite(
    path: str, content: bytes | None, settings: Any, pragmas: dict[str, int], detects: int = 0
) -> Any:
    import sqlite3

    connection = sqlite3.connect(path, detect_types=detects, check_same_thread=False)
    if content:
        connection.deserialize(content)
    for name, value in pragmas.items():
        connection.execute(f"pragma {name} = {int(value)}")
    for name, value in settings.items():
        setattr(connection, name, value)
    return connection


class Cursors:
    """Reading a cursor's remaining rows uses them up, so they are remembered here."""

    def __init__(self) -> None:
        self._rows: dict[int, tuple[object, list[Any]]] = {}

    def reduce(self, cursor: Any) -> Reduction:
        try:
            rows = self._rows.setdefault(id(cursor), (cursor, []))[1]
            rows += sys.modules["sqlite3"].Cursor.fetchall(cursor)
        except sys.modules["sqlite3"].ProgrammingError:
            return _closed, (_Call(_open_sqlite, ":memory:", None, {}, {}),)
        results = {name: getattr(cursor, name) for name in ("description", "lastrowid", "rowcount")}
        left = [*getattr(cursor, "rows_left", ()), *rows]
        return _open_cursor, (cursor.connection, cursor.row_factory, results, left)


def _open_cursor(connection: Any, row_factory: Any, results: dict[str, Any], rows: Any) -> Any:
    from .cursor import Cursor

    cursor = connection.cursor(Cursor)
    cursor.row_factory, cursor.results, cursor.rows_left = row_factory, results, rows
    return cursor


def reduce_sqlite_row(row: Any) -> Reduction:
    return _make_sqlite_row, (row.keys(), tuple(row))


def _make_sqlite_row(keys: list[str], values: tuple[Any, ...]) -> Any:
    import sqlite3

    columns = ", ".join('1 as "{}"'.format(key.replace('"', '""')) for key in keys)
    with closing(sqlite3.connect(":memory:")) as connection:
        return sqlite3.Row(connection.execute(f"select {columns}"), values)


def _pooled_connections(engine: Any) -> Iterator[Any]:
    pool = engine.pool
    records = [
        *getattr(getattr(pool, "_pool", None), "queue", ()),
        *getattr(pool, "_all_conns", ()),
        vars(pool).get("connection"),
    ]
    return (record.dbapi_connection for record in records if record and record.dbapi_connection)


def reduce_engine(engine: Any) -> Reduction:
    _refuse_unsaved(engine)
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
        filled = (c for c in _pooled_connections(engine) if _query(c, "pragma page_count")[0][0])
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
        return _closed, (_Call(_connect, connection.engine, {}),)
    _refuse_unsaved(connection)
    known = ("sqlite3.Connection", "psycopg.Connection", "psycopg2.connection")
    if (
        connection.in_transaction()
        and class_path(type(connection.connection.dbapi_connection)) not in known
    ):
        raise Unstorable("it is a database connection with an open transaction", MERGE)
    return _connect, (connection.engine, dict(connection.get_execution_options()))


def _connect(engine: Any, options: dict[str, Any]) -> Any:
    return engine.connect().execution_options(**options)


def reduce_file(file: Any) -> Reduction | None:
    if type(file).__module__ != "_io" or isinstance(file, io.BytesIO | io.StringIO):
        return None
    name, text = getattr(file, "name", None), isinstance(file, io.TextIOWrapper)
    if file.closed:
        return _closed, (_Call(open, os.devnull, "r" if text else "rb"),)
    raw = getattr(file.buffer if text else file, "raw", file)
    if not isinstance(raw, io.FileIO) or not isinstance(name, str) or not os.path.isfile(name):
        raise Unstorable("it is a stream that is no plain file", MERGE)
    file.flush()
    try:
        position = file.tell()
    except OSError:
        raise Unstorable("it is a file that is half read", MERGE) from None
    mode = "a" if "a" in raw.mode else "r+" if file.writable() else "r"
    options: dict[str, Any] = {}
    if text:
        options = {"encoding": file.encoding, "errors": file.errors, "newline": _newline(file)}
    return _open_file, (name, mode + ("" if text else "b"), position, options)


def _newline(file: io.TextIOWrapper) -> str | None:
    import gc

    return next((x for x in gc.get_referents(file) if x in ("", "\n", "\r", "\r\n")), None)


def _open_file(name: str, mode: str, position: int, options: dict[str, Any]) -> Any:
    file = open(name, mode, **options)  # noqa: SIM115
    file.seek(position)
    return file


def reduce_lock(lock: Any) -> Reduction:
    reentrant = type(lock).__name__ == "RLock"
    if lock._is_owned() if reentrant else lock.locked():
        raise Unstorable("it is a lock that is held", MERGE)
    return _make_lock, ("RLock" if reentrant else "Lock",)


def _make_lock(kind: str) -> Any:
    return getattr(import_module("threading"), kind)()


def reduce_executor(pool: Any) -> Reduction:
    busy = getattr(pool, "_pending_work_items", None) or (
        hasattr(pool, "_work_queue") and not pool._shutdown and not pool._work_queue.empty()
    )
    if busy:
        raise Unstorable("it is a pool with unfinished work", MERGE)
    if pool._initializer:
        raise Unstorable("it is a pool with an initializer", REOPEN)
    return type(pool), (pool._max_workers,)


def reduce_thread(thread: Any) -> Reduction:
    raise Unstorable("it is a thread", MERGE)


class _Call:
    """Loads as the result of the call."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduction = (function, arguments)

    def __reduce__(self) -> Reduction:
        return self._reduction


def _closed(handle: Any) -> Any:
    with suppress(Exception):
        handle.close()
    return handle
