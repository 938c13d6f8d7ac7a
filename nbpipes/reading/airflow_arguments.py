"""What `--arg` may give a task that is no operator. Airflow would not load the DAG otherwise."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from types import NoneType

from ..errors import did_you_mean
from ..model import Pipeline, Problem, Task

# Those of BaseOperator that take a literal, on both Airflow 2 and Airflow 3.
ARGUMENTS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("doc", "doc_json", "doc_md", "doc_rst", "doc_yaml", "executor"), (str,)),
    **dict.fromkeys(("logger_name", "map_index_template", "owner", "pool", "queue"), (str,)),
    **dict.fromkeys(("run_as_user", "task_display_name", "weight_rule"), (str,)),
    **dict.fromkeys(("depends_on_past", "do_xcom_push", "email_on_failure"), (bool,)),
    **dict.fromkeys(("email_on_retry", "ignore_first_depends_on_past"), (bool,)),
    **dict.fromkeys(("multiple_outputs", "wait_for_downstream"), (bool,)),
    **dict.fromkeys(("pool_slots", "priority_weight", "retries"), (int,)),
    **dict.fromkeys(("max_active_tis_per_dag", "max_active_tis_per_dagrun"), (int, NoneType)),
    **dict.fromkeys(("executor_config", "params", "resources"), (dict,)),
    **dict.fromkeys(("start_date", "end_date"), (datetime,)),
    "email": (str, list, tuple),
    "max_retry_delay": (int, float, timedelta),
    "retry_exponential_backoff": (bool, int, float),
    "wait_for_past_depends_before_skipping": (bool,),
}
_OPTIONS = {
    "execution_timeout": "--timeout",
    "outlets": "--outlet",
    "retry_delay": "--retry-delay",
    "task_group": "--group",
    "trigger_rule": "--trigger-rule",
}


def argument_problems(pipeline: Pipeline) -> Iterator[Problem]:
    settings = pipeline.settings
    for name, value in settings.defaults.arguments:
        # A default that no cell task takes may be meant for operators.
        if (name in ARGUMENTS or name in _OPTIONS) and (fault := _fault(name, value)):
            yield Problem("bad-option", *fault, settings.cell)
    for task in pipeline.parts:
        if isinstance(task, Task) and task.kind != "operator":
            for name, value in task.options.arguments:
                if fault := _fault(name, value):
                    yield Problem("bad-option", *fault, task.cell, task=task.id)


def _fault(name: str, value: object) -> tuple[str, str] | None:
    if name in _OPTIONS:
        return f"{name} has an option of its own.", f"Use a task's option {_OPTIONS[name]}."
    if name not in ARGUMENTS:
        fix = did_you_mean(name, ARGUMENTS) or "Name an argument of Airflow's BaseOperator."
        return f"This task takes no argument {name}.", fix
    if type(value) not in ARGUMENTS[name]:
        kind = ARGUMENTS[name][0].__name__
        return f"{name} cannot be {value!r}.", f"Give it a value of type {kind}."
    return None
