"""Parameters as typed Airflow Params."""

import math
from datetime import date, datetime, time

from ..errors import Refused
from ..model import Parameter, Problem
from ..runtime.airflow.params import SEQUENCES, is_empty, to_json, travels_as_json
from .source import one_line

JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", dict: "object"}
TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d(:\d\d)?)?"


def default_source(parameter: Parameter) -> str:
    try:
        return one_line(parameter.default)
    except TypeError as error:
        cause = f"Parameter {parameter.name} cannot be an Airflow Param: {error}."
        fix = "Give it a plain literal, and convert it on the next line."
        raise Refused(Problem("parameter-type", cause, fix, parameter.block.cell)) from None


def as_sent(value: object, default: object) -> object:
    """What a run's `conf` must hold for the notebook to get `value`."""
    return to_json(value) if travels_as_json(default) else one_line(value)


def schema(default: object) -> dict[str, object]:
    """The JSON Schema keywords that admit values like `default`."""
    if default is None:
        return {}
    if not travels_as_json(default):
        return {"type": ["string", "integer"] if type(default) is int else "string"}
    if isinstance(default, date | time):
        return {"type": "string", **_date_rule(default)}
    if type(default) is float and not math.isfinite(default):
        return {"type": ["string", "number"], "pattern": "^(nan|-?inf)$"}
    kind = "array" if isinstance(default, SEQUENCES) else JSON_TYPES[type(default)]
    keywords: dict[str, object] = {"type": [kind, "null"] if is_empty(default) else kind}
    if kind == "array" and not all(type(item) is str for item in to_json(default)):
        # Without this, the trigger form edits an array as lines of text and sends strings.
        keywords["items"] = {"type": [*JSON_TYPES.values(), "array", "null"]}
    return keywords


def _date_rule(default: date | time) -> dict[str, str]:
    if isinstance(default, time):
        return {"pattern": f"^{TIME}$"}
    if not isinstance(default, datetime):
        return {"format": "date"}
    if default.tzinfo:
        return {"format": "date-time"}
    # The format "date-time" demands an offset.
    return {"pattern": rf"^\d{{4}}-\d\d-\d\d([T ]{TIME})?$"}
