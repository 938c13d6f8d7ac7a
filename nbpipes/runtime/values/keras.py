"""Keras' own pickles lose the layers' random state, and differ each time that they are made."""

import sys
from importlib import import_module
from typing import Any

from .kinds import Reduction, from_notebook


def reduce_model(model: Any) -> Reduction:
    description = sys.modules["keras"].saving.serialize_keras_object(model)
    parts = (*model._flatten_layers(), getattr(model, "loss", None))
    named: list[Any] = [part if hasattr(part, "__name__") else type(part) for part in parts]
    custom = {each.__name__: each for each in named if from_notebook(each)}
    values = [[variable.numpy() for variable in group] for group in _variables(model)]
    state = values, getattr(model, "history", None)
    return _build_model, (description, custom), state, None, None, _fill_model


def _variables(model: Any) -> list[list[Any]]:
    generators = (each for layer in model._flatten_layers() for each in layer._seed_generators)
    optimizer = getattr(getattr(model, "optimizer", None), "variables", [])
    return [model.weights, [generator.state for generator in generators], optimizer]


def _build_model(description: dict[str, Any], custom: dict[str, Any]) -> Any:
    saving = import_module("keras").saving
    return saving.deserialize_keras_object(description, custom, safe_mode=False)


def _fill_model(model: Any, state: tuple[list[Any], Any]) -> None:
    values, model.history = state
    for variables, stored in zip(_variables(model), values, strict=True):
        # Loading builds the optimizer, which a model that was never fitted had not done yet.
        for variable, value in zip(variables[: len(stored)], stored, strict=True):
            variable.assign(value)
