"""Notebooks from cell sources, and their exports as a real Airflow loads them."""

import json
import os
import subprocess
from pathlib import Path

from support.airflow_services import airflow_program
from support.pipelines import write_cells

from nbpipes import analysis, export, reading

ROOT = Path(__file__).parents[2]
QUICKSTART = ROOT / "example_notebooks" / "quickstart.ipynb"


def write_notebook(path, *sources):
    return write_cells(path, sources)


def plan_of(path):
    return analysis.plan_pipeline(reading.read_pipeline(reading.read_notebook(path)))


def export_notebook(path, out):
    return export.write_export(plan_of(path), out)


def in_airflow(version, home, script, *arguments):
    """Run a script with that Airflow's Python, and return the JSON on its last line."""
    environment = os.environ | {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    environment.pop("PYTHONPATH", None)
    home.mkdir(exist_ok=True)
    command = [airflow_program(version, "python"), "-c", script, *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])
