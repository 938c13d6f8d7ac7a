"""Writes nbpipes/catalog/built_in.json, moved.json and providers.json from the wheels named here.

python scripts/build_operator_index.py
"""

import ast
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nbpipes.catalog.connectors import connect
from nbpipes.catalog.constructors import Constructor
from nbpipes.catalog.homes import MOVED_PATH, PROVIDERS_PATH, is_old_home
from nbpipes.catalog.index import BUILT_IN_PATH, BuiltIn, built_in, spec_to_json
from nbpipes.catalog.library import Class, Library
from nbpipes.catalog.reader import Reader
from nbpipes.catalog.trees import Tree, Wheel
from nbpipes.model import OperatorSpec

PROVIDERS = [
    "apache-airflow-providers-standard==1.23.0",
    "apache-airflow-providers-common-io==1.11.3",
    "apache-airflow-providers-common-sql==3.2.1",
    "apache-airflow-providers-http==6.5.0",
    "apache-airflow-providers-smtp==3.2.3",
]
# Of these only the operators' names are kept, to tell users which one to add.
WELL_KNOWN = [
    "apache-airflow-providers-amazon==9.43.0",
    "apache-airflow-providers-cncf-kubernetes==12.1.0",
    "apache-airflow-providers-databricks==6.5.0",
    "apache-airflow-providers-docker==4.6.1",
    "apache-airflow-providers-google==22.8.0",
    "apache-airflow-providers-sftp==7.0.0",
    "apache-airflow-providers-slack==9.11.1",
    "apache-airflow-providers-snowflake==6.19.0",
    "apache-airflow-providers-ssh==7.0.1",
    "apache-airflow-providers-apache-spark==6.4.0",
    "apache-airflow-providers-dbt-cloud==4.11.1",
    "apache-airflow-providers-microsoft-azure==15.6.0",
]
SDK = "apache-airflow-task-sdk==1.4.1"
COMPAT = "apache-airflow-providers-common-compat==1.24.0"
AIRFLOW_2 = "apache-airflow==2.11.2"
ROOTS = {"operator": "BaseOperator", "sensor": "BaseSensorOperator"}
SET_BY_THE_DAG = ("dag", "default_args", "task_group", "task_id")


def wheel(requirement: str) -> Tree:
    return connect(requirement, Path(), "once", lambda _: None)[0]


def sdk_classes(reader: Reader, sdk: Tree) -> Iterator[Class]:
    """What providers inherit from in Airflow itself."""
    assert isinstance(sdk, Wheel)
    for name in sorted(sdk.modules):
        if ".sdk.bases." in name and (module := reader.library.module(sdk, name)):
            for node in module.classes():
                if node.name.lower().endswith(("operator", "mixin")) and node.name[0] != "_":
                    yield reader.library.class_of(module, node)


def root(reader: Reader, sdk: Tree, module_name: str, name: str) -> OperatorSpec:
    module = reader.library.module(sdk, f"airflow.sdk.bases.{module_name}")
    assert module
    node = next(node for node in module.classes() if node.name == name)
    parameters = Constructor(Class(name, module, node)).parameters
    kept = tuple(parameter for parameter in parameters if parameter.name not in SET_BY_THE_DAG)
    return OperatorSpec(f"airflow.sdk.{name}", "", (), "", kept)


def airflow2_homes(operators: list[OperatorSpec]) -> Iterator[list[object]]:
    core = wheel(AIRFLOW_2)
    older = Reader([core], BuiltIn()).index(core).operators
    by_name = {spec.name: spec for spec in older if not spec.deprecated}
    for spec in operators:
        if ".standard." in spec.path and (old := by_name.get(spec.name)):
            late = [name for name in old.template_fields if name not in old.early_fields]
            yield [spec.path, old.path.rpartition(".")[0], [p.name for p in old.parameters], late]


def moved_names() -> Iterator[tuple[str, dict[str, str]]]:
    """Airflow 1's modules, as Airflow 2 forwards them. Airflow 3 forwards none."""
    core = wheel(AIRFLOW_2)
    assert isinstance(core, Wheel)
    library = Library([core], BuiltIn())
    for name, path in sorted(core.modules.items()):
        if is_old_home(f"{name}.") or name == "airflow.hooks":
            module = library.module(core, name) if path.endswith("__init__.py") else None
            for table in module.bindings.get("__deprecated_classes", ()) if module else ():
                assert isinstance(table, ast.Dict)
                for old, names in ast.literal_eval(table).items():
                    yield f"{name}.{old}", names


def operator_names() -> Iterator[tuple[str, list[str]]]:
    wheels = list(map(wheel, WELL_KNOWN))
    reader = Reader(wheels, built_in())
    for requirement, tree in zip(WELL_KNOWN, wheels, strict=True):
        usable = (s for s in reader.index(tree).operators if not (s.abstract or s.deprecated))
        yield requirement.partition("==")[0], sorted({spec.name for spec in usable})


def write_table(path: Path, rows: Iterator[tuple[str, object]]) -> None:
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rows)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main() -> None:
    providers, sdk = list(map(wheel, PROVIDERS)), wheel(SDK)
    reader = Reader([*providers, sdk, wheel(COMPAT)], BuiltIn())
    operators = [spec for tree in providers for spec in reader.index(tree).operators]
    bases, mixins = [], []
    for cls in sdk_classes(reader, sdk):
        spec = None if cls.root else replace(reader.describe(cls), description="")
        if spec and any(base.root for base in reader.library.order(cls)):
            bases.append(spec)
        elif spec and cls.name.lower().endswith("mixin"):
            mixins.append(spec)
    roots = [root(reader, sdk, module, name) for module, name in ROOTS.items()]
    tables = {"operators": operators, "bases": bases, "mixins": mixins, "roots": roots}
    rows: dict[str, list[object]] = {
        "notice": ["Descriptions are from Apache Airflow, under the Apache License 2.0."],
        "wheels": [*PROVIDERS],
        **{key: [*map(spec_to_json, specs)] for key, specs in tables.items()},
        "airflow2": [*airflow2_homes(operators)],
    }
    # One row a line keeps the changes between releases readable.
    parts = (f'"{key}": [\n' + ",\n".join(map(json.dumps, r)) + "\n]" for key, r in rows.items())
    BUILT_IN_PATH.write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8")
    write_table(MOVED_PATH, moved_names())
    write_table(PROVIDERS_PATH, operator_names())
    print(f"{len(operators)} operators in {BUILT_IN_PATH}")


if __name__ == "__main__":
    main()
