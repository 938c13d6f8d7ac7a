"""Descriptions of a class and its arguments, from Sphinx or Google style docstrings."""

import inspect
import re
from dataclasses import dataclass, field

_FIELD = re.compile(r"^[ \t]*:(\w+)([^:\n]*):(?!`)", re.MULTILINE)
_GOOGLE_SECTION = re.compile(
    r"^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)+)", re.MULTILINE
)
_GOOGLE_ENTRY = re.compile(r"^(\w+)(?: *\((.*?)\))?:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_ROLE = re.compile(r":(?:py:)?\w+:`~?([^`]*)`")
_REFERENCE = re.compile(r":(?:ref|doc):`([^`<]*?) ?<[^`]*`")
_AFTERWORD = re.compile(r"\n\n(?=\S)")  # prose that follows the last argument
_SEE_ALSO = re.compile(r"^\.\. seealso::.*\n(?:[ \t]+.*\n?|\n)*", re.MULTILINE)


@dataclass(frozen=True)
class Docs:
    description: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)


def read_docs(docstring: str | None) -> Docs:
    if not docstring:
        return Docs()
    description, *fields = _FIELD.split(inspect.cleandoc(docstring))
    arguments, types = {}, {}
    for kind, subject, text in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        *annotation, name = subject.split() or [""]
        if kind == "param":
            arguments[name] = _line(_AFTERWORD.split(text)[0] if "\n\n" in text else text)
            if annotation:
                types[name] = " ".join(annotation)
        elif kind == "type":
            types[name] = _line(text.partition("\n\n")[0])
    if section := _GOOGLE_SECTION.search(description):
        for name, written_type, text in _GOOGLE_ENTRY.findall(inspect.cleandoc("\n" + section[1])):
            arguments[name] = _line(text)
            if written_type:
                types[name] = written_type
        description = description.replace(section[0], "")
    return Docs(_plain(_SEE_ALSO.sub("", description)).strip(), arguments, types)


def _line(text: str) -> str:
    return _plain(" ".join(text.split()))


def _plain(text: str) -> str:
    if "`" not in text:
        return text
    return _ROLE.sub(r"`\1`", _REFERENCE.sub(r"\1", text)).replace("``", "`")
