"""What Airflow calls when a task fails."""

from ..model import Plan
from .environments import environment_arguments
from .source import Call, Needs


def failure_callbacks(plan: Plan, needs: Needs) -> list[Call]:
    settings, callbacks = plan.settings, []
    if settings.email_on_failure:
        send = needs.runtime("airflow.callbacks", "send_email")
        callbacks.append(Call(send, to=list(settings.email_on_failure)))
    if settings.on_failure:
        call = needs.runtime("airflow.callbacks", "call_notebook_function")
        callbacks.append(Call(call, settings.on_failure, **environment_arguments(plan)))
    return callbacks
