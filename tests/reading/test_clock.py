import pytest
from support.reading import read

DAILY = "%pipeline --schedule @daily"


def notes(*cells):
    return [(problem.code, problem.severity, problem.line) for problem in read(*cells).problems]


@pytest.mark.parametrize(
    "day", ["date.today()", "pd.Timestamp.now().normalize()", "datetime.now() - timedelta(1)"]
)
def test_a_scheduled_notebook_is_told_of_the_runs_own_date(day):
    cell = f"%%pipeline_task read\nday = {day}\nagain = {day}"
    assert notes(DAILY, cell) == [("day-from-clock", "note", 2)]
    assert notes(cell) == notes(DAILY, cell, "print(nbpipes.context.ds)") == []


def test_time_stamps_and_stopwatches_are_no_days():
    assert notes(DAILY, "started = datetime.now()\nprint(datetime.now() - started)") == []
