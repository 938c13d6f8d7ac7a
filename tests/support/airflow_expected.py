"""The DAG files in tests/expected. `make expected` writes them again."""

import re

from support.airflow_notebooks import QUICKSTART, ROOT, plan_of

from nbpipes.export import export_files

EXPECTED = ROOT / "tests" / "expected"
NOTEBOOKS = [QUICKSTART, *sorted(EXPECTED.glob("*.ipynb"))]


def dag_source(notebook):
    """The DAG file, without the hashes that change with every edit of the runtime."""
    source = export_files(plan_of(notebook))["dag.py"].decode()
    return re.sub(r"(nbpipes_runtime_|Export version: )[0-9a-f]{12}", r"\1HASH", source)


def expected_file(notebook):
    return EXPECTED / f"{notebook.stem}.py"


if __name__ == "__main__":
    for path in NOTEBOOKS:
        expected_file(path).write_text(dag_source(path), encoding="utf-8")
