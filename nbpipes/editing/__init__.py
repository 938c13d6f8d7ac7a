"""Every rewrite of cells, as functions from text to text. What is not asked for stays as typed."""

from .headers import set_options
from .operators import operator_cell, update_operator_cell
from .tasks import add_after, follow_task, remove_after, set_task_option

__all__ = [
    "add_after",
    "follow_task",
    "operator_cell",
    "remove_after",
    "set_options",
    "set_task_option",
    "update_operator_cell",
]
