"""Parse a cell as IPython would, without starting IPython where plain Python will do."""

import ast
import re
import warnings

# Magics that people write without their `%`, which IPython allows in a cell of one line.
_LINE_MAGICS = """alias alias_magic autoawait autocall automagic autosave bookmark cat cd clear
    code_wrap colors conda config connect_info cp debug dhist dirs doctest_mode ed edit env gui hist
    history killbgscripts ldir less lf lk ll load load_ext loadpy logoff logon logstart logstate
    logstop ls lsmagic lx macro magic mamba man matplotlib micromamba mkdir more mv notebook page
    pastebin pdb pdef pdoc pfile pinfo pinfo2 pip popd pprint precision prun psearch psource pushd
    pwd pycat pylab qtconsole quickref recall rehashx reload_ext rep rerun reset reset_selective rm
    rmdir run save sc set_env store sx system tb time timeit unalias unload_ext uv who who_ls whos
    xdel xmode"""
_AUTOMAGIC = re.compile(rf"(?P<name>{'|'.join(_LINE_MAGICS.split())})(?:[ \t]+[^=,(\s].*)?\s*")


def parse_block(source: str) -> ast.Module:
    """The cell's tree, with magics as `get_ipython()` calls. Raises SyntaxError."""
    try:
        return _parse(source)
    except SyntaxError:
        pass
    # Importing IPython takes a quarter of a second, so only cells with magics pay for it.
    from IPython.core.inputtransformer2 import TransformerManager

    if automagic := find_automagic(source):
        source = automagic[1]
    lines = source.splitlines(keepends=True)
    blank = next((number for number, line in enumerate(lines) if line.strip()), 0)
    try:
        transformed = TransformerManager().transform_cell(source)
    except RuntimeError:
        raise SyntaxError("IPython takes at most 500 magics and shell lines in a cell") from None
    return _parse("\n" * blank + _restore_joined_lines(lines[blank:], transformed))


def find_automagic(source: str) -> tuple[str, str] | None:
    """For a cell such as `ls data`: the magic's name, and the cell with its `%` put in.

    IPython reads it so only while no variable has that name.
    """
    code = [line for line in source.splitlines() if line.strip() and line.lstrip()[0] != "#"]
    if len(code) != 1 or not (match := _AUTOMAGIC.fullmatch(code[0])):
        return None
    return match["name"], "\n" * source.splitlines().index(code[0]) + "%" + code[0]


def _restore_joined_lines(lines: list[str], transformed: str) -> str:
    """IPython joins a magic that goes on after a backslash; pad it to its former height."""
    restored: list[str] = []
    for line in transformed.splitlines(keepends=True):
        first = len(restored)
        restored.append(line)
        if "get_ipython()." in line and first < len(lines) and lines[first] != line:
            while len(restored) < len(lines) and lines[len(restored) - 1].endswith("\\\n"):
                restored.append("\n")
    return "".join(restored)


def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cell gives its own warnings when it runs
        try:
            tree = ast.parse(source)
            # Only the compiler finds a stray `return`. IPython compiles statements one by one.
            for statement in tree.body:
                module = ast.Module([statement], [])
                compile(module, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except (RecursionError, MemoryError):
            raise SyntaxError("the code is nested too deeply") from None
        except ValueError as error:  # null bytes and lone surrogates
            raise SyntaxError(str(error)) from None
    return tree
