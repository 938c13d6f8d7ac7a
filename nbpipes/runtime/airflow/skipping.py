"""Which skips travel down the DAG."""

from . import compat
from .compat import AirflowSkipException, Context
from .settings import XCOM_KEY, export_folder, settings_of


def follow_other_skips(context: Context) -> None:
    """Skip this task if one above it was skipped for another reason than --when or no items.

    The trigger rule none_failed lets a task run after any skip, such as that of a sensor that
    gave up. This puts Airflow's usual rule back for all but those two, and for the skip of a task
    that only runs after a failure.
    """
    settings = settings_of(export_folder(context["dag"]))
    conditional, others = set(settings.conditional), []
    for task in context["task"].upstream_task_ids - set(settings.handlers):
        # Airflow 3 lets no instance of a mapped task skip the tasks below.
        instances = compat.pull(context, task, XCOM_KEY) if task in settings.counters else ()
        if any(instance["stopped"] for instance in instances):
            raise AirflowSkipException(f"Task {task} stopped the run.")
        decider = settings.counters.get(task, task)
        left = compat.pull(context, decider, XCOM_KEY) if task in conditional else None
        if not left or left["stopped"]:
            others.append(decider)
    if others and compat.any_skipped(context, others):
        raise AirflowSkipException("A task above this one was skipped.")
