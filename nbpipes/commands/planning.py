"""From a notebook's file to its plan."""

from pathlib import Path

from ..errors import Refused
from ..model import Plan


def plan_notebook(path: Path) -> Plan:
    """The plan with its problems inside. Only a file that is no notebook is refused."""
    # Imported here, because `%load_ext` and the commands about catalogs need neither.
    from ..analysis import plan_pipeline
    from ..reading import read_notebook, read_pipeline

    return plan_pipeline(read_pipeline(read_notebook(path)))


def accepted(plan: Plan) -> Plan:
    if plan.errors:
        raise Refused(*plan.errors)
    return plan
