"""The operators that run a notebook's cells."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .compat import AirflowFailException, Context, configuration
from .lazy_papermill import papermill_operator
from .settings import export_folder, settings_of

if TYPE_CHECKING:
    from ..job import Outcome

PapermillOperator: Any = papermill_operator()


class CellOperator(PapermillOperator):  # type: ignore[misc]
    """Runs a task's notebook in a process of its own, with the values of the tasks above it.

    :param kernel_name: run in this Jupyter kernel, and not in the built-in IPython shell
    :param python: run with this interpreter
    :param requirements: run in a cached virtual environment that adds these packages
    :param item: which item of a mapped task this is
    """

    # Parameters reach the notebook as values, so no text is ever taken for a template.
    template_fields: Sequence[str] = ()
    ui_color = "#fde8d4"

    def __init__(
        self,
        *,
        input_nb: str | os.PathLike[str],
        python: str | None = None,
        requirements: Sequence[str] = (),
        item: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_nb=os.fspath(input_nb), **kwargs)
        self.python = python
        self.requirements = requirements
        self.item = item

    def execute(self, context: Context) -> Any:
        self.run_cells(context)

    def run_cells(self, context: Context, **fields: Any) -> "Outcome":
        # Imported here, since parsing a DAG needs none of it.
        from .jobs import run_cells

        return run_cells(context, self.kernel_name, self.python, self.requirements, **fields)


class CountItemsOperator(CellOperator):
    """Lists a mapped task's items. They go to the store, and their numbers to Airflow."""

    def execute(self, context: Context) -> list[int]:
        counters = settings_of(export_folder(context["dag"])).counters
        task = next(task for task, counter in counters.items() if counter == self.task_id)
        count = self.run_cells(context, task=task, list_items=True).items or 0
        if count > (limit := configuration().getint("core", "max_map_length")):
            raise AirflowFailException(
                f"Task {task} has {count:,} items, and this Airflow maps at most {limit:,}.\n"
                "  Fix: map over batches of items, or raise [core] max_map_length."
            )
        return list(range(count))
