"""Operators that a notebook can name, found by reading source and never by running it."""

from .catalogs import Catalogs, CatalogStatus
from .index import common_parameters
from .manage import add_catalog, refresh_catalogs, remove_catalog
from .opening import open_catalogs
from .progress import OnProgress, Progress

__all__ = [
    "CatalogStatus",
    "Catalogs",
    "OnProgress",
    "Progress",
    "add_catalog",
    "common_parameters",
    "open_catalogs",
    "refresh_catalogs",
    "remove_catalog",
]
