"""Library objects whose own pickling is refused or loses something."""

import copyreg
import sys
from functools import partial
from importlib import import_module
from typing import Any

from .handles import Call
from .kinds import Reduction


def reduce_by_attributes(instance: Any) -> Reduction | None:
    """For formulas: patsy refuses pickling, and statsmodels evaluates them again on loading."""
    if not hasattr(instance, "__dict__") or isinstance(instance, tuple | dict | list):
        return None
    return copyreg.__newobj__, (type(instance),), dict(vars(instance)), None, None, _update  # type: ignore[attr-defined]


def _update(instance: object, attributes: dict[str, Any]) -> None:
    vars(instance).update(attributes)


def reduce_design_matrix(matrix: Any) -> Reduction:
    plain = sys.modules["numpy"].ndarray
    return plain.view, (matrix.view(plain), type(matrix)), dict(vars(matrix)), None, None, _update


def reduce_drawing(drawing: Any) -> Reduction:
    state = {name: vars(drawing).get(name) for name in ("ink", "fill", "font", "fontmode")}
    return type(drawing), (drawing._image, drawing.mode), state


def reduce_marked_text(text: Any) -> Reduction:
    return _new_element, (type(text), str(text)), dict(vars(text)), None, None, _update


def reduce_sql_context(context: Any) -> Reduction:
    queries = {name: f'select * from "{name}"' for name in context.tables()}
    tables = {name: context.execute(query, eager=False) for name, query in queries.items()}
    return partial(context.__class__, eager=context._eager_execution), (tables,)


def reduce_transform(node: Any) -> Reduction:
    make, arguments, state, *_ = node.__reduce_ex__(5)
    state["_parents"] = [parent for parent in state["_parents"].values() if parent is not None]
    return make, arguments, state, None, None, _fill_transform


def _fill_transform(node: Any, state: dict[str, Any]) -> None:
    # Matplotlib files parents under their addresses, and old ones could collide with new ones.
    node.__setstate__(state | {"_parents": {id(parent): parent for parent in state["_parents"]}})


def reduce_callbacks(registry: Any) -> Reduction:
    """Matplotlib takes a number from the registry's counter each time that it is pickled."""
    import itertools

    make, arguments, state, *_ = registry.__reduce_ex__(5)
    if isinstance(number := state.get("_cid_gen"), int):
        registry._cid_gen = itertools.count(number)
    return make, arguments, state


def reduce_figure(figure: Any) -> Reduction:
    make, arguments, state, *_ = figure.__reduce_ex__(5)
    state.pop("_restore_to_pylab", None)  # open figures are part of the process's state
    agg = sys.modules.get("matplotlib.backends.backend_agg")
    is_drawable = bool(agg and isinstance(figure.canvas, agg.FigureCanvasAgg))
    number = figure.canvas.manager and figure.canvas.manager.num
    return make, arguments, (state, is_drawable, number), None, None, _fill_figure


def _fill_figure(figure: Any, state: tuple[dict[str, Any], bool, int | None]) -> None:
    figure.__setstate__(dict(state[0]))
    if state[2] is not None:  # pyplot takes a closed figure back only if it has a manager
        backend = import_module("matplotlib.pyplot")._get_backend_mod()
        backend.new_figure_manager_given_figure(state[2], figure)
    elif state[1]:
        import_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)


def reduce_markup(element: Any) -> Reduction:
    """Beautiful Soup would parse its text again, leaving the tags that were taken from it behind.

    The root stores every element's links in one flat list, as following them would nest too deeply.
    """
    root = element
    while (parent := vars(root).get("parent")) is not None:
        root = parent
    new = (type(element), str(element)) if isinstance(element, str) else (type(element),)
    links = []
    for each in [root, *getattr(root, "descendants", ())] if root is element else ():
        attributes = dict(vars(each))
        if not getattr(attributes.get("builder"), "picklable", True):
            attributes["builder"] = Call(type(attributes["builder"]))
        links.append((each, attributes))
    return _new_element, new, (root, links), None, None, _fill_markup


def _new_element(kind: Any, *text: str) -> Any:
    return (str if text else object).__new__(kind, *text)


def _fill_markup(_: object, state: tuple[object, list[tuple[Any, dict[str, Any]]]]) -> None:
    for element, attributes in state[1]:
        vars(element).update(attributes)
