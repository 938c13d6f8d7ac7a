"""Operators as JSON: the cached index of a wheel, and the index that ships with nbpipes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..model import OperatorParameter, OperatorSpec, Problem
from .trees import Release

BUILT_IN_PATH = Path(__file__).with_name("built_in.json")


@dataclass(frozen=True)
class TreeIndex:
    operators: tuple[OperatorSpec, ...] = ()
    problems: tuple[Problem, ...] = ()
    release: Release | None = None
    readable: bool = True


def parameter_to_json(parameter: OperatorParameter) -> list[object]:
    return list(vars(parameter).values())


def spec_to_json(spec: OperatorSpec) -> dict[str, Any]:
    return vars(spec) | {"parameters": [parameter_to_json(p) for p in spec.parameters]}


def spec_from_json(row: dict[str, Any], parameters: list[OperatorParameter]) -> OperatorSpec:
    values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in row.items()}
    values["parameters"] = tuple(parameters)
    return OperatorSpec(**values)


def dump_indexes(indexes: list[TreeIndex]) -> bytes:
    # Most parameters are inherited, so each distinct one is stored, and later built, once.
    numbers: dict[OperatorParameter, int] = {}
    trees = [
        {
            "operators": [
                vars(spec)
                | {"parameters": [numbers.setdefault(p, len(numbers)) for p in spec.parameters]}
                for spec in index.operators
            ],
            "problems": [vars(problem) for problem in index.problems],
            "release": index.release,
        }
        for index in indexes
    ]
    return json.dumps(
        {"parameters": list(map(parameter_to_json, numbers)), "trees": trees}
    ).encode()


def load_indexes(content: bytes) -> list[TreeIndex]:
    document = json.loads(content)
    shared = [OperatorParameter(*row) for row in document["parameters"]]
    return [
        TreeIndex(
            tuple(spec_from_json(r, [shared[n] for n in r["parameters"]]) for r in t["operators"]),
            tuple(Problem(**row) for row in t["problems"]),
            t["release"] and Release(*t["release"]),
        )
        for t in document["trees"]
    ]


@dataclass(frozen=True)
class OlderHome:
    """An operator of the standard provider as Airflow 2.11 itself has it."""

    module: str
    parameters: tuple[str, ...]
    late_fields: tuple[str, ...]  # those that can take a computed value


@dataclass(frozen=True)
class BuiltIn:
    operators: tuple[OperatorSpec, ...] = ()
    bases: tuple[OperatorSpec, ...] = ()  # operator classes of Airflow's own, to inherit from
    mixins: tuple[OperatorSpec, ...] = ()
    roots: tuple[OperatorSpec, ...] = ()  # BaseOperator and BaseSensorOperator
    airflow2: Mapping[str, OlderHome] = field(default_factory=dict)  # by today's path
    wheels: tuple[str, ...] = ()

    @cached_property
    def _by_name(self) -> dict[str, OperatorSpec]:
        return {spec.name: spec for spec in (*self.operators, *self.bases, *self.mixins)}

    def base(self, path: str) -> OperatorSpec | None:
        """The class that an import reaches, also through Airflow's core or its compat provider."""
        spec = self._by_name.get(path.rpartition(".")[2])
        if spec is None or not path.startswith("airflow."):
            return None
        providers = ("airflow.providers.common.compat.", "airflow.providers.standard.")
        forwarded = not path.startswith("airflow.providers.") or path.startswith(providers)
        return spec if forwarded or path == spec.path else None

    def is_mixin(self, spec: OperatorSpec) -> bool:
        return any(spec is mixin for mixin in self.mixins)


@cache
def built_in() -> BuiltIn:
    document = json.loads(BUILT_IN_PATH.read_bytes())

    def specs(key: str) -> tuple[OperatorSpec, ...]:
        return tuple(
            spec_from_json(row, [OperatorParameter(*p) for p in row["parameters"]])
            for row in document[key]
        )

    older = {
        path: OlderHome(module, tuple(names), tuple(late))
        for path, module, names, late in document["airflow2"]
    }
    return BuiltIn(
        *(specs("operators"), specs("bases"), specs("mixins"), specs("roots")),
        airflow2=older,
        wheels=tuple(document["wheels"]),
    )


def common_parameters(spec: OperatorSpec) -> tuple[OperatorParameter, ...]:
    """The arguments that the operator has from `BaseSensorOperator` and `BaseOperator`."""
    operator, sensor = built_in().roots
    own = {parameter.name for parameter in spec.parameters}
    inherited = (*(sensor.parameters if spec.sensor else ()), *operator.parameters)
    return tuple(parameter for parameter in inherited if parameter.name not in own)
