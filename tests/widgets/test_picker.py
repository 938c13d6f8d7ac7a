"""The picker's logic, through the same inputs that a browser changes."""

import ipywidgets
import pytest
from support.catalogs import operator_source, write_files, write_wheel
from support.widgets import Screen, descendants

from nbpipes.widgets.picker import LISTED, Picker

TOP = (
    "%load_ext nbpipes\nimport os",
    "%%pipeline_params\nregion = 'eu'",
    "%%pipeline_task read\nrows = [1]",
    "more = rows * 2",
    "%%pipeline_task total\ntotal = sum(more)",
)


class User:
    def __init__(self, folder, *cells, task=None, writable=True):
        self.screen = Screen(folder, *TOP, *cells)
        self.picker = Picker(self.screen.path, task)
        if writable:
            self.screen.attach(self.picker.page)

    def __getitem__(self, label):
        (found,) = (
            w for w in descendants(self.picker.box) if getattr(w, "description", 0) == label
        )
        return found

    def __setitem__(self, label, value):
        self[label].value = value

    def pick(self, name):
        self["Operator"] = dict(self["Operator"].options)[name]

    def unfold(self):
        for widget in list(descendants(self.picker.form.box)):
            if isinstance(widget, ipywidgets.Accordion):
                widget.selected_index = 0

    def offered(self, label):
        return [name for name, _ in self[label].options[1:]]

    @property
    def text(self):
        return "".join(w.value for w in descendants(self.picker.box) if type(w) is ipywidgets.HTML)


def test_a_database_is_found_by_its_name_and_needs_a_connection(tmp_path):
    user = User(tmp_path)
    user["Search"] = "postgres"
    assert user.offered("Operator")[0] == "SQLExecuteQueryOperator"
    user.pick("SQLExecuteQueryOperator")
    user["sql"] = "select 1"
    assert "Still needed: conn_id" in user.text and user.picker.form.button.disabled
    user["conn_id"] = "shop"
    assert not user.picker.form.button.disabled


def test_each_dropdown_narrows_the_next(tmp_path):
    many = "".join(operator_source(f"Ship{number}") for number in range(1000))
    settings = "catalogs.sea = {source = 'sea.py', categories = ['Boats']}"
    user = User(write_files(tmp_path, {"sea.py": many, "nbpipes.toml": settings}))
    assert user.offered("Operator")[0] == "BashOperator"
    assert len(user.picker.palette.listing["operators"]) == LISTED
    user["Category"] = "http"
    assert "HttpSensor" in user.offered("Operator") and len(user.offered("Operator")) < 5
    user["Catalog"] = "sea"
    assert (user.offered("Category"), len(user.offered("Operator"))) == (["Boats"], 1000)
    user["Search"] = "ship999"
    assert user.offered("Operator") == ["Ship999"]


def test_a_new_cell_goes_below_its_task_and_is_offered_what_stands_above(tmp_path):
    user = User(tmp_path)
    user.pick("BashOperator")
    user["Kind of bash_command"] = "Variable"
    assert user.offered("bash_command") == ["more", "rows", "total"]
    user["Place"] = "read"
    assert (user.offered("bash_command"), user.offered("Wait for")) == (["more", "rows"], ["read"])
    user["bash_command"], user["Wait for"] = "rows", "read"
    button = user["Add to notebook"]
    button.click()
    button.click()
    added = "%%pipeline_operator bash BashOperator --after read\nbash_command = rows"
    assert user.screen.sources == [*TOP[:4], added, TOP[4]]
    assert not user["Update cell"].disabled


@pytest.mark.parametrize(
    ("typing", "said"),
    [
        ({"Task name": "read"}, "already is a task read"),
        ({"Task name": "a/b"}, "a/b"),
        ({"--timeout": "soon"}, "is not a duration"),
        ({"skip_on_exit_code": "x"}, "is not a whole number"),
        ({"Kind of cwd": "Python", "cwd": "1 +"}, "Write one Python expression"),
        ({"Kind of cwd": "Python", "cwd": "nowhere"}, "nowhere"),
        ({"Kind of output_encoding": "Parameter", "output_encoding": "region"}, "only at run time"),
    ],
)
def test_a_fault_is_said_while_typing_and_holds_the_button(tmp_path, typing, said):
    user = User(tmp_path)
    user.pick("BashOperator")
    user.unfold()
    user["bash_command"] = "true"
    assert not user["Add to notebook"].disabled
    for label, value in typing.items():
        user[label] = value
    assert said in user.text
    assert user["Add to notebook"].disabled


def test_an_update_keeps_what_was_not_touched_and_follows_a_new_name(tmp_path):
    cell = (
        "%%pipeline_operator {} BashOperator --arg  priority_weight=2  # why\n"
        "# how\nbash_command = {}  # what\nenv = {{\n    'A': region,  # where\n}}"
    )
    last = "%%pipeline_task last --after {}\npass"
    user = User(tmp_path, cell.format("old", "'ls'"), last.format("old"), task="old")
    assert (user["bash_command"].value, user["Kind of env"].value) == ("ls", "Python")
    user.unfold()
    user["Task name"], user["bash_command"] = "new", "pwd"
    user["Update cell"].click()
    assert user.screen.sources[-2:] == [cell.format("new", '"pwd"'), last.format("new")]


def test_a_value_with_a_comment_is_edited_as_python(tmp_path):
    value = "{\n    'A': '1',  # why\n}"
    cell = f"%%pipeline_operator op BashOperator\nbash_command = '#'\nenv = {value}"
    user = User(tmp_path, cell, task="op")
    assert (user["bash_command"].value, user["env"].value) == ("#", value)


@pytest.mark.parametrize("links_first", [True, False])
def test_an_update_keeps_what_was_typed_into_the_cell_meanwhile(tmp_path, links_first):
    cell = "%%pipeline_operator {}\nbash_command = {}"
    user = User(tmp_path, cell.format("old BashOperator", "'ls'"), task="old")
    user["bash_command"] = "pwd"
    if links_first:
        user["Wait for"] = "total"
    user.screen.type("c6", cell.format("new BashOperator --after read", "'ls'"))
    if not links_first:
        user["Wait for"] = "total"
    user["Update cell"].click()
    after = "total read" if links_first else "read total"
    assert user.screen.sources[-1] == cell.format(f"new BashOperator --after {after}", '"pwd"')


def test_the_form_follows_its_cell(tmp_path):
    cell = "%%pipeline_operator op BashOperator\nbash_command = '{}'"
    user = User(tmp_path, cell.format("ls"), task="op")
    user.screen.type("c6", cell.format("pwd"))
    assert user["bash_command"].value == "pwd"
    user.screen.type("c6", "%%pipeline_operator op FileSensor\nfilepath = 'x'")
    assert user["filepath"].value == "x"
    user["filepath"] = "y"
    user.screen.type("c6", "%%pipeline_operator op EmptyOperator")
    assert "FileSensor" not in user.text
    user.screen.type("c6", "%%pipeline_operator op Empty")
    assert user.picker.form is None


def test_a_notebooks_own_operator_appears_as_it_is_typed(tmp_path):
    user = User(tmp_path)
    user.screen.type("c4", "import nbpipes\n@nbpipes.operator\ndef move(table: str): ...")
    user.pick("move")
    user["table"] = "orders"
    user["Add to notebook"].click()
    assert user.screen.sources[-1] == '%%pipeline_operator move move\ntable = "orders"'


def test_a_front_end_that_cannot_be_written_to_gets_text_to_copy(tmp_path):
    user = User(tmp_path, writable=False)
    user.pick("EmptyOperator")
    user["Wait for"] = "total"
    assert user["Add to notebook"].disabled
    assert "copy it" in user.text
    assert "total" in user.picker.form.preview.value


def test_a_search_offers_a_provider_that_is_not_there_yet(tmp_path):
    name = "apache-airflow-providers-slack"
    wheel = write_wheel(tmp_path, name, {"slack.py": operator_source("SlackAPIPostOperator")})
    user = User(tmp_path)
    user["Search"] = "slack post"
    assert user.picker.palette.listing["providers"] == [(name, "Add slack", "SlackAPIPostOperator")]
    user.picker.palette.receive("add", wheel=wheel.name)
    user.picker.panel.work.join()
    assert user.offered("Operator") == ["SlackAPIPostOperator"]
    assert not user.picker.palette.listing["providers"]


def test_an_unknown_task_gets_the_nearest(tmp_path):
    user = User(tmp_path, "%%pipeline_operator done EmptyOperator", task="dome")
    assert "Did you mean done?" in user.text
