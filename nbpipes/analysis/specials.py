"""The calls that no trait in `library.toml` can describe. Each is named there by `special=`."""

import posixpath
from collections.abc import Callable

from . import magics
from .dynamic import look_at_globals, run_text
from .effects import paths_in
from .functions import bound
from .text import concatenate, fill, from_spellings, join_paths, spellings
from .things import (
    GAP,
    IMMUTABLE,
    SCALAR,
    Arguments,
    Thing,
    Value,
    container,
    contents,
    hold,
    literal,
    only_text,
    record,
    union,
    watch,
)
from .uses import hand_over, iterate, keys_of
from .walk import Walk

Special = Callable[[Walk, Arguments, str], Value]


def _evaluate(walk: Walk, arguments: Arguments, name: str) -> Value:
    namespace = arguments.pick("1|globals")
    if namespace and all(thing.kind == "dict" for thing in namespace):
        walk.change(namespace)
        return (Thing("unknown"),)
    return run_text(walk, arguments.pick("0"), binds=name.endswith("exec"))


def _globals(walk: Walk, arguments: Arguments, name: str) -> Value:
    return look_at_globals(walk)


def _locals(walk: Walk, arguments: Arguments, name: str) -> Value:
    if arguments.positional:
        return arguments.pick("0") if name.endswith("vars") else container("list")
    if walk.scope is walk.notebook:
        return look_at_globals(walk)
    return record("dict", ((key, slot.value) for key, slot in walk.scope.slots.items()))


def _getattr(walk: Walk, arguments: Arguments, name: str) -> Value:
    owner = arguments.pick("0")
    found = [arguments.pick("2")]
    for text in spellings(arguments.pick("1")):
        known = (thing for thing in owner if thing.kind in ("instance", "class"))
        names = {key: None for t in known for each in (t, *t.classes) for key in each.fields}
        found += [walk.attribute(owner, key) for key in ([*names, "?"] if GAP in text else [text])]
    return union(*found)


def _setattr(walk: Walk, arguments: Arguments, name: str) -> Value:
    walk.set_attribute(arguments.pick("0"), only_text(arguments.pick("1")), arguments.pick("2"))
    return SCALAR


def _type(walk: Walk, arguments: Arguments, name: str) -> Value:
    instances = (thing for thing in arguments.pick("0") if thing.kind == "instance")
    return union(*(thing.classes for thing in instances)) or (walk.library("builtins.object"),)


def _super(walk: Walk, arguments: Arguments, name: str) -> Value:
    scope = walk.scope
    first = next(iter(scope.slots.values()), None)
    bases = union(*(kind.classes for kind in arguments.pick("0") or scope.owner))
    made = Thing("super", classes=bases)
    hold(made, arguments.pick("1") or (first.value if first else ()))
    return (made,)


def _lazily(arguments: Arguments, columns: list[Value]) -> Value:
    made = Thing("iterator", given=arguments)
    hold(made, record("tuple", enumerate(columns)))
    watch(made, arguments.everything)
    return (made,)


def _zip(walk: Walk, arguments: Arguments, name: str) -> Value:
    if arguments.rest:
        return container("iterator", container("tuple", contents(arguments.everything)))
    return _lazily(arguments, [iterate(walk, value) for value in arguments.positional])


def _enumerate(walk: Walk, arguments: Arguments, name: str) -> Value:
    return _lazily(arguments, [SCALAR, iterate(walk, arguments.pick("0|iterable"))])


def _items(walk: Walk, arguments: Arguments, name: str) -> Value:
    mapping = arguments.pick("self")
    view = container("list", record("tuple", enumerate([keys_of(mapping[0]), contents(mapping)])))
    watch(view[0], mapping)
    return view


def _keys(walk: Walk, arguments: Arguments, name: str) -> Value:
    view = container("list", keys_of(arguments.pick("self")[0]))
    watch(view[0], arguments.pick("self"))
    return view


def _values(walk: Walk, arguments: Arguments, name: str) -> Value:
    view = container("list", contents(arguments.pick("self")))
    watch(view[0], arguments.pick("self"))
    return view


def _get(walk: Walk, arguments: Arguments, name: str) -> Value:
    mapping = arguments.pick("self")
    known = mapping[0].fields.get(only_text(arguments.pick("0")) or GAP)
    return known or union(contents(mapping), arguments.pick("1"))


def _partial(walk: Walk, arguments: Arguments, name: str) -> Value:
    given = Arguments(arguments.positional[1:], arguments.keywords, arguments.rest)
    return bound(arguments.pick("0"), given)


def _text(walk: Walk, arguments: Arguments, name: str) -> Value:
    return from_spellings(spellings(arguments.pick("self|0")))


def _format(walk: Walk, arguments: Arguments, name: str) -> Value:
    numbered = {str(number): value for number, value in enumerate(arguments.positional)}
    return fill(arguments.pick("self"), numbered | arguments.keywords)


def _edit(walk: Walk, arguments: Arguments, name: str) -> Value:
    given = [only_text(value) or "" for value in arguments.positional]
    text = only_text(arguments.pick("self"))
    wanted = {"replace": 2, "lower": 0, "upper": 0, "removeprefix": 1, "removesuffix": 1}
    if text is None or not all(given) or len(given) != wanted.get(name, min(len(given), 1)):
        return SCALAR
    return literal(getattr(text, name)(*given))


def _join_text(walk: Walk, arguments: Arguments, name: str) -> Value:
    # The order is lost, but the names in a formula that is put together this way are kept.
    pieces = spellings(iterate(walk, arguments.pick("0")))
    return from_spellings([GAP + GAP.join(pieces) + GAP if "~" in "".join(pieces) else GAP])


def _join(walk: Walk, arguments: Arguments, name: str) -> Value:
    return join_paths(arguments.positional + [SCALAR] * bool(arguments.rest) or [SCALAR], "text")


def _path(walk: Walk, arguments: Arguments, name: str) -> Value:
    parts = [arguments.pick("self") or literal(""), *arguments.positional]
    return join_paths(parts + [SCALAR] * bool(arguments.rest), "path")


def _parent(walk: Walk, arguments: Arguments, name: str) -> Value:
    return parent_of(arguments.pick("0"), "text")


def parent_of(value: Value, kind: str) -> Value:
    paths = spellings(value)
    parents = (
        GAP if path == GAP else ".." if path in ("", ".") else posixpath.dirname(path)
        for path in paths
    )
    return from_spellings(parents, kind)


def _sibling(walk: Walk, arguments: Arguments, name: str) -> Value:
    path = arguments.pick("self")
    if name == "with_suffix":
        stems = from_spellings(posixpath.splitext(text)[0] for text in spellings(path))
        return join_paths([concatenate([stems, arguments.pick("0")])], "path")
    last = arguments.pick("0") if name == "with_name" else SCALAR
    return join_paths([parent_of(path, "path"), last], "path")


def _kind_for(name: str) -> str:
    return "path" if name.startswith("pathlib") else "text"


def _here(walk: Walk, arguments: Arguments, name: str) -> Value:
    return from_spellings(["."], _kind_for(name))


def _home(walk: Walk, arguments: Arguments, name: str) -> Value:
    return from_spellings(["~"], _kind_for(name))


def _temporary(walk: Walk, arguments: Arguments, name: str) -> Value:
    path = f"<temporary file of cell {walk.place.cell.number}, line {walk.place.line}>"
    if name.endswith("File"):
        made = Thing("file")
        hold(made, literal(path), "name")
        return (made,)
    if name.endswith("mkstemp"):
        return record("tuple", enumerate([SCALAR, literal(path)]))
    return from_spellings([path], "path" if name.endswith("Directory") else "text")


def _environment(walk: Walk, arguments: Arguments, name: str) -> Value:
    return union(SCALAR, (t for t in arguments.pick("1|default") if t.kind in IMMUTABLE))


def _listing(walk: Walk, arguments: Arguments, name: str) -> Value:
    name = name.rpartition(".")[2]
    folder, pattern = arguments.pick("self"), arguments.pick("0|pathname|path|top|pattern")
    if name in ("glob", "iglob", "rglob"):
        parts = [folder or literal(""), *[literal("**")] * (name == "rglob"), pattern]
    else:
        parts = [folder or pattern or literal("."), literal("*")]
    found = join_paths(parts, "path" if folder else "text")
    walk.use_file(found, "probe")
    if name in ("listdir", "scandir", "walk"):
        return container("list" if name == "listdir" else "iterator", SCALAR)
    return container("list" if name == "glob" and not folder else "iterator", found)


def _numpy_save(walk: Walk, arguments: Arguments, name: str) -> Value:
    suffix = ".npy" if name.endswith("save") else ".npz"
    if paths := paths_in(arguments.pick("0|file")):
        texts = (
            path if path == GAP else path.removesuffix(suffix) + suffix for path in spellings(paths)
        )
        walk.use_file(from_spellings(texts), "write")
    hand_over(walk, arguments)
    return SCALAR


def _extract(walk: Walk, arguments: Arguments, name: str) -> Value:
    if not arguments.pick("0|path"):
        walk.use_file(literal("./*"), "write")
    return SCALAR


def _database(walk: Walk, arguments: Arguments, name: str) -> Value:
    """A connection whose text is the database's file, or a stand-in URL for any server."""
    address = spellings(arguments.pick("0|database|url|filename"))[0]
    scheme, is_url, rest = address.partition(":///")
    if address in (":memory:", "sqlite://") or rest == ":memory:" or not arguments.everything:
        return (Thing("connection"),)
    if is_url and scheme.startswith(("sqlite", "duckdb")):
        address = rest
    elif not name.startswith(("sqlite3", "duckdb", "shelve", "dbm")):
        address = "database://server"
    if name.startswith(("shelve", "dbm")):
        walk.use_file(literal(address), "mention")
    return (Thing("connection", address),)


def _url(walk: Walk, arguments: Arguments, name: str) -> Value:
    if arguments.pick("1|data|method"):
        walk.step.affect_outside("sends a request")
    return (Thing("file"),)


def _chdir(walk: Walk, arguments: Arguments, name: str) -> Value:
    magics.change_directory(walk, arguments.pick("0|path"))
    return SCALAR


def _search_path(walk: Walk, arguments: Arguments, name: str) -> Value:
    given = union(*arguments.positional[-1:])
    for folder in spellings(contents(given) if name.endswith("extend") else given):
        if GAP not in folder:
            walk.search_path.append(posixpath.join(walk.directory, folder))
    return SCALAR


def _import(walk: Walk, arguments: Arguments, name: str) -> Value:
    module = only_text(arguments.pick("0|name"))
    return walk.import_module(module) if module else (Thing("unknown"),)


def _reload(walk: Walk, arguments: Arguments, name: str) -> Value:
    for module in arguments.pick("0"):
        if module.kind == "module":
            walk.change((module,))
            walk.import_module(module.text or "")
    return arguments.pick("0")


def _shell(walk: Walk, arguments: Arguments, name: str) -> Value:
    return (walk.library("IPython.shell"),)


def _stop(walk: Walk, arguments: Arguments, name: str) -> Value:
    walk.step.can_stop = True
    return SCALAR


SPECIALS: dict[str, Special] = {
    "backend": magics.choose_backend,
    "cell_magic": magics.run_magic,
    "chdir": _chdir,
    "database": _database,
    "edit": _edit,
    "enumerate": _enumerate,
    "environment": _environment,
    "evaluate": _evaluate,
    "execute": _evaluate,
    "extract": _extract,
    "format": _format,
    "get": _get,
    "getattr": _getattr,
    "globals": _globals,
    "here": _here,
    "home": _home,
    "import": _import,
    "items": _items,
    "join": _join,
    "join_text": _join_text,
    "keys": _keys,
    "line_magic": magics.run_magic,
    "listing": _listing,
    "locals": _locals,
    "numpy_save": _numpy_save,
    "parent": _parent,
    "partial": _partial,
    "path": _path,
    "register_magic": magics.register,
    "reload": _reload,
    "search_path": _search_path,
    "setattr": _setattr,
    "shell": _shell,
    "sibling": _sibling,
    "stop": _stop,
    "super": _super,
    "system": magics.run_shell,
    "temporary": _temporary,
    "text": _text,
    "type": _type,
    "url": _url,
    "values": _values,
    "zip": _zip,
}
