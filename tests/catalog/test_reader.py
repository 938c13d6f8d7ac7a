import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest
from support.airflow_services import airflow_program
from support.catalogs import operator_source, write_files, write_wheel

from nbpipes.catalog import open_catalogs
from nbpipes.errors import Refused

PARENT = """
from airflow.sdk import BaseOperator, BaseSensorOperator
class Parent(BaseOperator):
    template_fields = ("a", "b")
    def __init__(self, a, b, *, c=1, **kwargs):
        super().__init__(**kwargs)
    def execute(self, context): ...
"""


def read(folder, source, name="Child", **others):
    files = {"ops.py": PARENT + textwrap.dedent(source)}
    write_files(folder, files | {f"{module}.py": text for module, text in others.items()})
    return open_catalogs(folder, extra=[str(folder)]).find(name)


def signature(spec):
    return " ".join(p.name + "?" * (not p.required) for p in spec.parameters)


@pytest.mark.parametrize(
    ("header", "body", "expected"),
    [
        ("d, **kwargs", "super().__init__(**kwargs)", "d a b c?"),
        ("a=0, **kw", "super().__init__(a=a, **kw)", "a? b c?"),
        ("**kwargs", "super().__init__(b=2, **kwargs)", "a c?"),
        ("**kwargs", "super().__init__(1, **kwargs)", "b c?"),
        ("*args, **kwargs", "super(Child, self).__init__(*args, **kwargs)", "a b c?"),
        ("**kwargs", "Parent.__init__(self, 1, **kwargs)", "b c?"),
        ("**kwargs", "BaseOperator.__init__(self, **kwargs)", ""),
        ("task_id", "super().__init__(1, 2, task_id=task_id)", "task_id"),
        ("**kwargs", "kwargs['a'] = 1; super().__init__(**kwargs)", "b c?"),
        ("**kwargs", "kwargs.update(a=1); super().__init__(**kwargs)", "b c?"),
        ("**kwargs", "kwargs.setdefault('a', 1); super().__init__(**kwargs)", "a? b c?"),
        ("**kw", "kw['a'] = kw.get('a', 1); super().__init__(**kw)", "a? b c?"),
    ],
)
def test_arguments_follow_kwargs_to_the_parent(tmp_path, header, body, expected):
    source = f"class Child(Parent):\n    def __init__(self, {header}):\n        {body}\n"
    assert signature(read(tmp_path, source)) == expected


def test_mixins_and_generic_bases_follow_the_resolution_order(tmp_path):
    source = """
        from typing import Generic, TypeVar
        T = TypeVar("T")
        class Retrying:
            def __init__(self, tries=3, **kwargs):
                super().__init__(**kwargs)
        class Typed(Parent, Generic[T]): ...
        class Child(Retrying, Typed[int]): ...
    """
    assert signature(read(tmp_path, source)) == "tries? a b c?"


@pytest.mark.parametrize(
    "imports",
    [
        "from new import Base",
        "import new\nBase = new.Base",
        "from new import *",
        "from .new import Base",
        "from lazy import Base",
        "try:\n from new import Base\nexcept ImportError:\n from old import Base",
        "try:\n from absent import Base\nexcept ImportError:\n from new import Base",
        "if AIRFLOW_V_3_0_PLUS:\n from new import Base\nelse:\n from old import Base",
        "if not AIRFLOW_V_3_0_PLUS:\n from old import Base\nelse:\n from new import Base",
        "if airflow_version < (3,):\n from old import Base\nelse:\n from new import Base",
    ],
)
def test_a_base_is_found_however_it_is_imported(tmp_path, imports):
    others = {
        "new": operator_source("Base", "fresh"),
        "old": operator_source("Base", "stale"),
        "lazy": "_MAP = {'Base': ('new', 'old')}\n__getattr__ = importer(_MAP)",
    }
    assert signature(read(tmp_path, f"{imports}\nclass Child(Base): ...", **others)) == "fresh"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'x'", "x"),
        ("(*Parent.template_fields, 'x')", "abx"),
        ("Parent.template_fields + ('x',)", "abx"),
        ("tuple({'x'} | set(Parent.template_fields))", "abx"),
        ("tuple(set(Parent.template_fields).union({'x'}) - {'a'})", "bx"),
        ("[f for f in Parent.template_fields if f != 'a']", "b"),
        ("with_common('x', 'y')", "xyz"),
        ("EXTRA", "z"),
    ],
)
def test_template_fields_are_worked_out(tmp_path, expression, expected):
    source = f"""
        EXTRA = ["z"]
        def with_common(*fields):
            return tuple(sorted({{*EXTRA}} | set(fields)))
        class Child(Parent):
            template_fields = {expression}
    """
    assert sorted(read(tmp_path, source).template_fields) == list(expected)


@pytest.mark.parametrize(
    ("body", "is_early"),
    [
        ("self.a = str(a)", True),
        ("self.a = a; self.name = self.a.lower()", True),
        ("self.sql = f'select * from {a}'", True),
        ("self.first = a[0] if a else None", True),
        ("self.is_done = a == 'done'", True),
        ("if a and not isinstance(a, str): raise TypeError(a)", True),
        ("if isinstance(a, str): self.a = a\n        else: raise TypeError(a)", True),
        ("if isinstance(a, str): raise TypeError(a)", False),
        ("self.a = a or 'x'", False),
        ("self.a = None if a is None or a == '' else a", False),
        ("self.a = a.isoformat() if isinstance(a, date) else a", False),
        ("if not a: raise ValueError(f'{a} is empty')", False),
    ],
)
def test_a_template_field_that_the_constructor_works_with_is_noted(tmp_path, body, is_early):
    source = (
        f"class Mid(Parent):\n    def __init__(self, a):\n        {body}\nclass Child(Mid): ..."
    )
    assert read(tmp_path, source).early_fields == ("a",) * is_early


def test_documentation_types_defaults_and_colour(tmp_path):
    source = '''
        class Child(BaseSensorOperator):
            """Waits for ``rows``.

            :param table: Where to
                look.
            :type table: str
            :param limit: How many.
            """
            ui_color = "#abcdef"
            template_ext = (".sql",)
            @apply_defaults
            def __init__(self, table, limit: int | None = conf.get("x"), *args, **kwargs): ...
            def poke(self, context): ...
    '''
    spec = read(tmp_path, source)
    assert (spec.description, spec.color, spec.sensor) == ("Waits for `rows`.", "#abcdef", True)
    assert spec.template_extensions == (".sql",)
    assert [tuple(vars(parameter).values()) for parameter in spec.parameters] == [
        ("table", True, "str", None, "Where to look."),
        ("limit", False, "int | None", "conf.get('x')", "How many."),
    ]


def test_google_style_docstrings(tmp_path):
    source = '''
        class Child(Parent):
            """Copies.

            Args:
                a (str): The first,
                    at length.
                b: The second.
            """
    '''
    spec = read(tmp_path, source)
    assert spec.description == "Copies."
    assert [p.description for p in spec.parameters] == ["The first, at length.", "The second.", ""]


def test_abstract_and_deprecated_classes_are_listed_only_on_request(tmp_path):
    source = """
        class Hollow(BaseOperator): ...
        class Unfinished(Parent):
            @abc.abstractmethod
            def query(self): ...
        @deprecated(reason="Use Parent")
        class Child(Parent): ...
    """
    read(tmp_path, source)
    catalogs = open_catalogs(tmp_path, extra=[str(tmp_path)])
    assert [spec.name for spec in catalogs.search("ops.")] == ["Parent"]
    assert len(catalogs.search("ops.", everything=True)) == 4


def test_no_code_runs_and_circles_end(tmp_path):
    source = f"""
        open({str(tmp_path / "ran")!r}, "w")
        from circle import Loop
        class Snake(Loop): ...
        class Child(Parent):
            template_fields = A
        A = B
        B = A
    """
    circle = "from ops import Snake\nclass Loop(Snake): ..."
    assert read(tmp_path, source, circle=circle).template_fields == ()
    assert not (tmp_path / "ran").exists()


def test_bases_resolve_across_wheels_or_the_missing_wheel_is_named(tmp_path):
    child = """
        try:
            from airflow.providers.apache.base.operators.x import RootOperator
        except ImportError:
            class RootOperator: ...
        class ChildOperator(RootOperator):
            def __init__(self, own, **kwargs):
                super().__init__(**kwargs)
    """
    base = {"airflow/providers/apache/base/operators/x.py": operator_source("RootOperator", "far")}
    wheels = [
        str(write_wheel(tmp_path, "child", {"airflow/providers/child/operators/y.py": child})),
        str(write_wheel(tmp_path, "apache-airflow-providers-apache-base", base)),
    ]
    alone = open_catalogs(tmp_path, extra=wheels[:1])
    assert signature(alone.find("ChildOperator")) == "own"
    assert "catalog add apache-airflow-providers-apache-base" in alone.problems[0].fix
    together = open_catalogs(tmp_path, extra=wheels)
    assert signature(together.find("ChildOperator")) == "own far"
    assert not together.problems


@pytest.mark.parametrize(
    "module", ["operators.bash", "operators.bash_operator", "providers.standard.operators.bash"]
)
def test_the_built_in_index_serves_as_a_base(tmp_path, module):
    source = f"""
        from airflow.{module} import BashOperator
        class Child(BashOperator):
            def __init__(self, script, **kwargs):
                super().__init__(bash_command=script, **kwargs)
    """
    spec = read(tmp_path, source)
    assert signature(spec).startswith("script env? append_env?")
    assert "env" in spec.template_fields
    assert not spec.abstract


def test_names_find_their_operator(tmp_path):
    old = {"airflow/operators/bash.py": operator_source("BashOperator", "bash_command")}
    twins = {f"{name}.py": operator_source("Twin") for name in ("one", "two")}
    sources = [write_wheel(tmp_path, "apache-airflow", old), write_files(tmp_path / "own", twins)]
    catalogs = open_catalogs(tmp_path, extra=list(map(str, sources)))
    for name in ("BashOperator", "airflow.operators.bash.BashOperator"):
        assert catalogs.find(name).path == "airflow.providers.standard.operators.bash.BashOperator"
    assert catalogs.short_name(catalogs.find("two.Twin")) == "two.Twin"
    for name, advice in {
        "Twin": "one.Twin, two.Twin",
        "BashOperater": "Did you mean BashOperator",
        "DummyOperator": "EmptyOperator",
        "SlackAPIPostOperator": "catalog add apache-airflow-providers-slack`",
        "airflow.providers.microsoft.azure.operators.x.Y": "providers-microsoft-azure`",
        "airflow.operators.slack_operator.SlackAPIPostOperator": "providers-slack`",
    }.items():
        with pytest.raises(Refused, match=advice):
            catalogs.find(name)


@pytest.mark.airflow
def test_reading_agrees_with_importing(tmp_path):
    environment = Path(airflow_program(3)).parent.parent
    script = Path(__file__).parents[2] / "scripts" / "imported_operators.py"
    printed = subprocess.check_output(
        [environment / "bin" / "python", script], env={**os.environ, "AIRFLOW_HOME": str(tmp_path)}
    )
    imported = json.loads(printed.splitlines()[-1])["operators"]
    catalogs = open_catalogs(tmp_path, extra=[f"installed:{environment}"])
    assert len(imported) > 40
    for row in imported:
        spec = catalogs.find(row["path"])
        assert spec.catalog == "installed"
        assert {p.name: p.required for p in spec.parameters} == {
            name: name in row["required"] for name in row["required"] + row["optional"]
        }
        assert set(spec.template_fields) == set(row["template_fields"])
        assert spec.sensor == row["sensor"]
