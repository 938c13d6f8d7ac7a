"""Orders operators by how well they match some words."""

from collections.abc import Iterable

from ..model import OperatorSpec


def rank(operators: Iterable[OperatorSpec], text: str) -> list[OperatorSpec]:
    words = text.lower().split()
    scored = ((_distances(spec, words), spec) for spec in operators)
    matches = [(sum(distances), spec) for distances, spec in scored if len(distances) == len(words)]
    matches.sort(key=lambda m: (m[0], len(m[1].name) if words else 0, m[1].name, m[1].path))
    return [spec for _, spec in matches]


def _distances(spec: OperatorSpec, words: list[str]) -> list[int]:
    """For each word that is found, how far from the name it stands."""
    if not words:
        return []
    name = spec.name.lower()
    labels = " ".join([spec.path, spec.catalog, *spec.categories]).lower()
    prose = " ".join([spec.description, *(p.name for p in spec.parameters)]).lower()
    distances = []
    for word in words:
        places = (name.startswith(word), word in name, word in labels, word in prose)
        if any(places):
            distances.append(places.index(True))
    return distances
