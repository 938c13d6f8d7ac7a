from datetime import UTC, date, datetime

import pytest
from support.reading import code, read

from nbpipes.errors import Refused
from nbpipes.reading.parameters import parse_overrides

IMPORTS = "import datetime as dt\nfrom datetime import date, datetime, timezone"


def parameters(source):
    return read(IMPORTS, f"%%pipeline_params\n{source}").parameters


@pytest.mark.parametrize(
    ("source", "default"),
    [
        ('"007"', "007"),
        ("-1.5", -1.5),
        ("None", None),
        ("1, 2", (1, 2)),
        ("{1: 'é', 2: {3}}", {1: "é", 2: {3}}),
        ('"""a\nb"""', "a\nb"),
        ("date(2027, 1, 31)", date(2027, 1, 31)),
        ("dt.date.fromisoformat('2027-01-31')", date(2027, 1, 31)),
        (
            "datetime(2027, 1, 31, hour=6, tzinfo=timezone.utc)",
            datetime(2027, 1, 31, 6, tzinfo=UTC),
        ),
    ],
)
def test_a_literal_keeps_its_type_and_knows_its_place(source, default):
    _, parameter = parameters(f"é = 'é'; x = {source}  # What it's for")
    assert (parameter.default, type(parameter.default)) == (default, type(default))
    assert parameter.block.source[slice(*parameter.span)] == source
    assert parameter.description == "What it's for"


def test_the_tag_and_an_indented_cell():
    pipeline = read(code("  !echo hi\n  a, b = 1, 'x'", "parameters"))
    assert [p.block.source[slice(*p.span)] for p in pipeline.parameters] == ["1", "'x'"]


@pytest.mark.parametrize("source", ["date.today()", "60 * 60", "other.date(1, 1, 1)", "..."])
def test_what_is_computed_is_no_parameter_and_check_says_so(source):
    pipeline = read(IMPORTS, f"%%pipeline_params\nx = {source}")
    assert pipeline.parameters == ()
    assert [(p.severity, p.line) for p in pipeline.problems] == [("note", 2)]


def test_a_function_that_is_merely_called_date_is_not_taken_for_one():
    assert read("from mine import date", "%%pipeline_params\nx = date(2027, 1, 1)").parameters == ()


def test_the_values_that_papermill_injected_are_the_ones_that_count():
    pipeline = read(code("n = 1", "parameters"), code("n = 2", "injected-parameters"))
    assert [(p.name, p.default) for p in pipeline.parameters] == [("n", 2)]


@pytest.mark.parametrize(
    ("declaration", "text", "value"),
    [
        ("x = 'a'", "007", "007"),
        ("x = 'a'", "None", "None"),
        ("x = 'a'", ' a="b"\n', ' a="b"\n'),
        ("x = 1", "007", 7),
        ("x = 0.5", "2", 2.0),
        ("x: float = 1", "0.5", 0.5),
        ("x = True", "false", False),
        ("x = (1,)", "[1, 2]", (1, 2)),
        ("x = [1]", '[true, "a"]', [True, "a"]),
        ("x = {1}", "[2]", {2}),
        ("x = {1: 2}", "{3: 4}", {3: 4}),
        ("x = None", "5", 5),
        ("x = None", "eu", "eu"),
        ("x: str | None = None", "5", "5"),
        ("x: Optional[int] = 3", "None", None),
        ("x = date(2027, 1, 1)", "2027-02-03", date(2027, 2, 3)),
        ("x = datetime(1, 1, 1, tzinfo=dt.UTC)", "2027-02-03", datetime(2027, 2, 3, tzinfo=UTC)),
    ],
)
def test_text_becomes_the_parameters_type(declaration, text, value):
    (found,) = parse_overrides(parameters(declaration), [f"x={text}"]).values()
    assert (found, type(found)) == (value, type(value))


def test_items_take_the_types_of_the_defaults_items_as_on_airflow():
    found = parse_overrides(parameters("x = [0.5]\ny = (1, (2, 3))"), ["x=[1]", "y=[4, [5, 6]]"])
    assert repr(found) == "{'x': [1.0], 'y': (4, (5, 6))}"


def test_every_bad_override_is_refused_at_once():
    declared = parameters("count = 1\nday = date(2027, 1, 1)\ntags = ['a']")
    with pytest.raises(Refused) as refusal:
        parse_overrides(declared, ["count=1.5", "day=02/03/2027", "tags=a", "cuont=1", "count"])
    said = ["make the default a float", "like 2027-01-31", "a list", "Did you mean count?", "NAME="]
    for problem, words in zip(refusal.value.problems, said, strict=True):
        assert words in str(problem)
