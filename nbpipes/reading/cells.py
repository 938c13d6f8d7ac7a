"""What one code cell says: its nbpipes magics, and its code without them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..errors import did_you_mean
from ..model import Block, BlockRole, Cell, Problem
from .literals import NOT_PYTHON
from .magic_line import MagicLine, parse_line
from .options import CELL_MAGICS, COMMAND_MAGICS, PARAMS, PIPELINE, SETUP, SKIP
from .python import parse_block

_HEADER = re.compile(r"(?:[^\S\n]*(?:#.*)?\n)*[^\S\n]*%%(pipeline\w*|export_dag)(?!\S)(.*)\n?")
_CODE_LINE = re.compile(r"^[^\S\n]*[^#\s]", re.MULTILINE)
_MENTION = re.compile(r"""[%'"](?:pipeline|export_dag)|load_ext.*nbpipes""")
_LINE_MAGIC = re.compile(r"\s*%(%?\w+)(.*)")
_AROUND_PYTHON = re.compile(r"\s*%%(?:time|capture)\b.*\n")
_ROLES: dict[str, BlockRole] = {PARAMS.name: "params", SETUP.name: "setup", SKIP.name: "skip"}
_TAGS: dict[str, BlockRole] = {
    "pipeline-skip": "skip",
    "parameters": "params",
    "injected-parameters": "params",
}


@dataclass(frozen=True)
class Header:
    """A cell's `%%pipeline...` line. Only blank lines and comments stand above it."""

    name: str
    text: str  # what follows the name
    line: int
    start: int  # of `text`, in the cell's source
    body: str


@dataclass
class CodeCell:
    block: Block
    magic: MagicLine | None = None
    magic_line: int = 1
    settings: list[tuple[int, MagicLine]] = field(default_factory=list)  # `%pipeline` lines
    problems: list[Problem] = field(default_factory=list)

    def report(self, code: str, cause: str, fix: str, line: int | None = None) -> None:
        self.problems.append(Problem(code, cause, fix, self.block.cell, line))


def find_header(source: str) -> Header | None:
    if not (found := _HEADER.match(source)):
        return None
    line = source.count("\n", 0, found.start(1)) + 1
    return Header(found[1], found[2], line, found.start(2), source[found.end() :])


def has_code(source: str) -> bool:
    return bool(_CODE_LINE.search(source))


def read_cell(cell: Cell, count: int) -> CodeCell:
    tagged = next((role for tag, role in _TAGS.items() if tag in cell.tags), "code")
    read = CodeCell(Block(cell, cell.source, count, tagged))
    if header := find_header(cell.source):
        _read_header(read, header)
    if read.block.role != "skip" and _MENTION.search(read.block.source):
        _read_line_magics(read)
    return read


def _read_header(read: CodeCell, header: Header) -> None:
    block = read.block = _without_header(read.block, header)
    magic = CELL_MAGICS.get(header.name)
    if block.role == "skip":
        return
    if magic is None:
        read.problems.append(
            replace(_misspelt(f"%{header.name}"), cell=block.cell, line=header.line)
        )
        return
    read.magic, read.magic_line = parse_line(magic, header.text), header.line
    read.problems += (
        replace(problem, cell=block.cell, line=header.line, task=read.magic.name)
        for problem in read.magic.problems
    )
    if block.role == "params" and magic not in (PARAMS, SKIP):
        cause = f"The cell has both {magic.spelling} and the tag parameters."
        read.report("misplaced-magic", cause, "Give the parameters a cell of their own.")
    read.block = replace(block, role=_ROLES.get(magic.name, "code"))


def _without_header(block: Block, header: Header) -> Block:
    body = header.body.lstrip()
    if body.startswith("%%") and not find_header(body):
        above = block.source[: len(block.source) - len(body)]
        return replace(block, source=body, first_line=above.count("\n") + 1)
    # IPython accepts a cell that is indented as a whole, so the comments move in with it.
    indent = header.body[: len(header.body) - len(body)].rpartition("\n")[2]
    lines = [line.strip() for line in block.source.split("\n")[: header.line]]
    comments = (line if line.startswith("#") else f"# {line}".rstrip() for line in lines)
    return replace(block, source="".join(f"{indent}{line}\n" for line in comments) + header.body)


def _read_line_magics(read: CodeCell) -> None:
    lines = read.block.source.split("\n")
    wrapper = _AROUND_PYTHON.match(read.block.source)
    skipped = wrapper[0].count("\n") if wrapper else 0
    for name, text, first, last, nested in _line_magics("\n".join(lines[skipped:])):
        first, last = first + skipped, last + skipped
        number = first + read.block.first_line - 1
        while lines[last - 1].endswith("\\") and last < len(lines):
            last += 1
        if name == PIPELINE.name:
            _read_settings(read, text, number, nested)
        elif name.lstrip("%") in CELL_MAGICS or _is_near_ours(name):
            read.problems.append(replace(_misspelt(name), cell=read.block.cell, line=number))
        elif name not in COMMAND_MAGICS and not _loads_nbpipes(name, text):
            continue
        lines[first - 1 : last] = _commented(lines[first - 1 : last], nested)
    source = "\n".join(lines)
    if wrapper and not has_code("\n".join(lines[skipped:])):
        source = ""
    read.block = replace(read.block, source=source)


def _read_settings(read: CodeCell, text: str, number: int, nested: bool) -> None:
    line = parse_line(PIPELINE, text)
    read.settings.append((number, line))
    read.problems += (replace(p, cell=read.block.cell, line=number) for p in line.problems)
    if nested:
        cause = "%pipeline stands inside other code, but settings are read without running any."
        read.report("misplaced-magic", cause, "Move it to the top level of the cell.", number)


def _line_magics(source: str) -> Iterator[tuple[str, str, int, int, bool]]:
    """Each line magic's name, text, first and last line, and whether it is inside other code."""
    try:
        module = parse_block(source)
    except NOT_PYTHON:
        # The syntax error is reported elsewhere. Reading on lets all problems show at once.
        for number, line in enumerate(source.split("\n"), 1):
            if found := _LINE_MAGIC.match(line):
                yield found[1], found[2], number, number, False
        return
    top = set(module.body)
    for node in ast.walk(module):
        if not isinstance(node, ast.Expr | ast.Assign):
            continue
        match node.value:
            case ast.Call(
                ast.Attribute(ast.Call(ast.Name("get_ipython")), "run_line_magic"),
                [ast.Constant(str(name)), ast.Constant(str(text))],
            ):
                yield name, text, node.lineno, node.end_lineno or node.lineno, node not in top


def _commented(lines: list[str], nested: bool) -> list[str]:
    indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    starts = ["pass  # " if nested else "# ", *["# "] * (len(lines) - 1)]
    return [
        f"{indent}{start}{line.strip()}".rstrip("\\ ")
        for start, line in zip(starts, lines, strict=True)
    ]


def _loads_nbpipes(name: str, text: str) -> bool:
    extension = text.partition("#")[0].strip()
    return name in ("load_ext", "reload_ext", "unload_ext") and extension == "nbpipes"


def _is_near_ours(name: str) -> bool:
    return name not in COMMAND_MAGICS and name.lstrip("%").startswith(("pipeline_", "export_dag"))


def _misspelt(name: str) -> Problem:
    """The problem with `%name`, which is none of our magics as it is written or placed."""
    bare = name.lstrip("%")
    if bare in CELL_MAGICS:
        cause = f"%%{bare} must be the first line of its cell, with two percent signs."
        return Problem("misplaced-magic", cause, "Start a new cell with it.")
    if bare in (PIPELINE.name, *COMMAND_MAGICS):
        return Problem("misplaced-magic", f"%{bare} is a line magic.", "Write one percent sign.")
    ours = [*(f"%%{own}" for own in CELL_MAGICS), *(f"%{own}" for own in COMMAND_MAGICS)]
    fix = did_you_mean(f"%{name}", ours) or f"Use one of {', '.join(ours)}."
    return Problem("unknown-magic", f"nbpipes has no magic %{name}.", fix)
