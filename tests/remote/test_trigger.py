"""A trigger that would compute nothing is no success."""

from support.jupyter import write_notebook


def test_airflow_2_is_not_triggered_after_the_end_date(airflow2, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("NBPIPES_AIRFLOW_USERNAME", airflow2.user)
    monkeypatch.setenv("NBPIPES_AIRFLOW_PASSWORD", airflow2.password)
    cells = ["%pipeline --start-date 2001-01-01 --end-date 2001-02-01", "%%pipeline_task t\nx = 1"]
    notebook = write_notebook(tmp_path / "long_ended.ipynb", cells)
    answer = cli("deploy", notebook, "--to", airflow2.dags, "--airflow", airflow2.url, "--trigger")
    assert (answer.status, "outside --start-date" in answer.err) == (1, True)
    assert "no runs on Airflow" in cli("runs", notebook, "--airflow", airflow2.url).out
