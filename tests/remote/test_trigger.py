"""The dates of a triggered run."""

from support.jupyter import write_notebook


def log_in(airflow, monkeypatch):
    monkeypatch.setenv("NBPIPES_AIRFLOW_USERNAME", airflow.user)
    monkeypatch.setenv("NBPIPES_AIRFLOW_PASSWORD", airflow.password)


def test_airflow_2_is_not_triggered_after_the_end_date(airflow2, cli, tmp_path, monkeypatch):
    log_in(airflow2, monkeypatch)
    cells = ["%pipeline --start-date 2001-01-01 --end-date 2001-02-01", "%%pipeline_task t\nx = 1"]
    notebook = write_notebook(tmp_path / "long_ended.ipynb", cells)
    answer = cli("deploy", notebook, "--to", airflow2.dags, "--airflow", airflow2.url, "--trigger")
    assert (answer.status, "outside --start-date" in answer.err) == (1, True)
    assert "no runs on Airflow" in cli("runs", notebook, "--airflow", airflow2.url).out


def test_a_date_gets_its_scheduled_interval_once(airflow, cli, tmp_path, monkeypatch):
    log_in(airflow, monkeypatch)
    cells = [
        # Its dates are past, and without --catchup nothing is scheduled.
        "%pipeline --schedule @weekly --start-date 2001-01-01 --end-date 2001-01-15",
        "%%pipeline_operator t EmptyOperator",
    ]
    notebook = write_notebook(tmp_path / "dated_trigger.ipynb", cells)
    deploy = ("deploy", notebook, "--to", airflow.dags, "--airflow", airflow.url, "--trigger")
    run_id = cli(*deploy, "--date", "2001-01-07", "--json").json["run"]["run_id"]
    run = airflow.api("GET", "dags", "dated_trigger", "dagRuns", run_id)
    days = [run[name][:10] for name in ("logical_date", "data_interval_start", "data_interval_end")]
    assert days == ["2001-01-07", "2001-01-07", "2001-01-14"]
    assert "already" in cli(*deploy, "--date", "2001-01-07").err
    assert "outside --start-date" in cli(*deploy, "--date", "2000-01-02").err
