"""Reads source code for ways to touch a file or run a command, following each name into the helpers that it stands for.

What comes from outside the collection is a way out unless it is listed here.
"""

import ast
from collections import defaultdict
from importlib.util import resolve_name

PURE_LIBRARIES = {
    *("__future__", "abc", "base64", "bisect", "collections", "contextlib.suppress", "copy", "dataclasses", "difflib"),
    *("enum", "fnmatch", "fractions", "functools", "hashlib", "heapq", "ipaddress", "itertools", "json", "math"),
    *("operator", "re", "string", "textwrap", "typing"),
    *(
        "os.path.basename",
        "os.path.dirname",
        "os.path.join",
        "os.path.normpath",
        "shlex.join",
        "shlex.quote",
        "shlex.split",
    ),
}
IMPURE_BUILTINS = {"open", "print", "input", "breakpoint", "help", "eval", "exec", "compile", "globals", "locals"}
IMPURE_BUILTINS |= {"__import__", "__builtins__", "__loader__", "__spec__"}
# These lead from any object to any other.
BACK_DOORS = {"__builtins__", "__globals__", "__self__", "__subclasses__"}


class Sources:
    def __init__(self, texts):
        """`texts` holds the source of each module, by its dotted name."""
        self.trees = {module: ast.parse(text) for module, text in texts.items()}
        self.imports = {module: dict(_imports(module, tree)) for module, tree in self.trees.items()}
        self.definitions = {module: _definitions(tree) for module, tree in self.trees.items()}

    def ways_out(self, module):
        """Each as "module: name", with the module that uses the name."""
        found, seen, waiting = set(), set(), [(module, self.trees[module])]
        while waiting:
            home, node = waiting.pop()
            if node in seen:
                continue
            seen.add(node)
            for name in _names_in(node):
                waiting += self._follow(home, name.split("."), found)
        return sorted(found)

    def _follow(self, module, name, found):
        """Yields the code that a name stands for, and adds to `found` where that is a way out."""
        first, *rest = name
        if BACK_DOORS.intersection(name):
            found.add(f"{module}: {'.'.join(name)}")
        elif first in self.definitions[module]:
            yield from ((module, node) for node in self.definitions[module][first])
        elif first in self.imports[module]:
            target = [*self.imports[module][first].split("."), *rest]
            prefixes = [".".join(target[:length]) for length in range(len(target), 0, -1)]
            if ours := next(
                (one for prefix in prefixes for one in (prefix, f"{prefix}.__init__") if one in self.trees), None
            ):
                inside = target[len(ours.removesuffix(".__init__").split(".")) :]
                yield from self._follow(ours, inside, found) if inside else [(ours, self.trees[ours])]
            elif PURE_LIBRARIES.isdisjoint(prefixes):
                found.add(f"{module}: {prefixes[0]}")
        elif first in IMPURE_BUILTINS:
            found.add(f"{module}: {first}")


def _imports(module, tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from ((alias.asname or alias.name, f"{source}.{alias.name}") for alias in node.names)


def _definitions(tree):
    """By name, the top-level statements that bind it."""
    definitions = defaultdict(list)
    for statement in tree.body:
        for name in [statement.name] if hasattr(statement, "name") else _bound_in(statement):
            definitions[name].append(statement)
    return definitions


def _bound_in(node):
    inner = list(ast.walk(node))
    stored = {one.id for one in inner if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}
    return stored | {one.arg for one in inner if isinstance(one, ast.arg)}


def _names_in(node, local=frozenset()):
    """The dotted names that code reads, but for those of its own variables."""
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    if isinstance(root, ast.Name) and root.id not in local:
        if isinstance(root.ctx, ast.Load):
            yield ast.unparse(node)
        return
    if isinstance(node, ast.Attribute) and node.attr in BACK_DOORS:
        yield node.attr
    body = node.body if isinstance(node, ast.FunctionDef) else []
    own = _bound_in(node) - IMPURE_BUILTINS if body else set()
    for child in ast.iter_child_nodes(node):
        yield from _names_in(child, local | own if child in body else local)
