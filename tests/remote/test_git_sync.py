"""`deploy` to a repository that a real Airflow's DAGs folder follows, as it does under git-sync."""

import shutil
import subprocess
import uuid

from support.jupyter import write_notebook
from support.programs import require

from nbpipes.remote.publish import version_in


def test_deploy_waits_until_airflow_has_the_pushed_version(airflow3, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("NBPIPES_AIRFLOW_USERNAME", airflow3.user)
    monkeypatch.setenv("NBPIPES_AIRFLOW_PASSWORD", airflow3.password)
    dag_id, repository = f"synced_{uuid.uuid4().hex[:8]}", tmp_path / "dags.git"
    git = require("git")
    subprocess.run([git, "init", "-q", "--bare", "--initial-branch=main", repository], check=True)
    notebook = write_notebook(tmp_path / f"{dag_id}.ipynb", ["%%pipeline_task only\npass"])
    deploy = ("deploy", notebook, "--to", f"git+{repository}", "--airflow", airflow3.url, "--json")

    early = cli(*deploy, "--wait", "1s")
    assert (early.status, early.json["parsed"]) == (1, False)
    assert "has not found it" in early.json["message"]

    # As git-sync does, so that Airflow never sees half of a commit.
    subprocess.run([git, "clone", "-q", repository, tmp_path / "synced"], check=True)
    shutil.move(tmp_path / "synced" / dag_id, airflow3.dags)
    late = cli(*deploy)
    assert (late.status, late.json["changed"], late.json["parsed"]) == (0, False, True)
    assert version_in(airflow3.client.dag(dag_id)["doc_md"]) == early.json["version"]

    write_notebook(notebook, ["%pipeline --tags new", "%%pipeline_task only\npass"])
    stale = cli(*deploy, "--wait", "1s")
    assert f"still has version {early.json['version']}" in stale.json["message"]
