"""Modules that a library imports for the notebook, such as a database's driver."""

import re

# By the name of the dialect, which starts a SQLAlchemy URL.
_DRIVERS = {
    "postgres(?:ql)?": ("psycopg", "psycopg2", "pg8000", "asyncpg"),
    "mysql|mariadb": ("pymysql", "MySQLdb", "mysql.connector", "mariadb"),
    "mssql": ("pyodbc", "pymssql"),
    "oracle": ("oracledb", "cx_Oracle"),
    "snowflake": ("snowflake.sqlalchemy",),
    "bigquery": ("sqlalchemy_bigquery",),
    "redshift": ("sqlalchemy_redshift", "redshift_connector", "psycopg2"),
    "trino": ("trino",),
    "duckdb": ("duckdb_engine", "duckdb"),
    "sqlite": (),
}
_BY_USE = {
    r"\b(?:read_excel|to_excel|ExcelWriter|ExcelFile)\b": ("openpyxl", "xlrd", "xlsxwriter"),
    r"\b(?:read|to)_(?:parquet|feather|orc)\b": ("pyarrow", "fastparquet"),
    r"\b(?:read_hdf|to_hdf|HDFStore)\b": ("tables",),
    r"\b(?:read_html|read_xml|to_xml)\b": ("lxml", "bs4", "html5lib"),
    r"\bpandas\b": ("pyarrow",),  # where it is installed, pandas keeps text in it
    r"\bto_markdown\b": ("tabulate",),
    r"\.(?:plot|hist|boxplot)[.(]": ("matplotlib",),
    r"[\"']s3a?://": ("s3fs",),
    r"[\"']gc?s://": ("gcsfs",),
    r"[\"'](?:abfss?|az)://": ("adlfs",),
}


def implied_modules(source: str) -> set[str]:
    """Candidates, of which the installed ones count. One too many does no harm."""
    modules = {name for use, names in _BY_USE.items() if re.search(use, source) for name in names}
    if re.search(r"\b(?:create_(?:async_)?engine|(?:read|to)_sql\w*)\b|%sql\b", source):
        modules |= _drivers(source)
    if "psycopg" in modules or re.search(r"\bpsycopg\b", source):
        modules.add("psycopg_binary")
    return modules


def _drivers(source: str) -> set[str]:
    named = [
        drivers
        for dialect, drivers in _DRIVERS.items()
        if re.search(rf"[\"' ](?:{dialect})(?:\+\w+|://|[\"'])", source)
    ]
    if not named and "_engine" not in source:  # pandas was given a driver's own connection
        return set()
    # A URL that comes whole from a secret may be any database's.
    return {"sqlalchemy", *(driver for each in named or _DRIVERS.values() for driver in each)}
