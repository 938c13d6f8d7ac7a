"""Every rewrite of cells, as functions from text to text. What is not asked for stays as typed."""

from .headers import set_options
from .operators import operator_cell, update_operator_cell
from .tasks import add_after, remove_after, rename_task, set_task_option

__all__ = [
    "add_after",
    "operator_cell",
    "remove_after",
    "rename_task",
    "set_options",
    "set_task_option",
    "update_operator_cell",
]
