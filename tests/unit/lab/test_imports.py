"""Many checks load only inside a lab, minutes into a run, so their imports of one another are read here."""

import ast
import functools
import symtable

from tests.lab import REPOSITORY


@functools.cache
def names_in(module):
    path = REPOSITORY.joinpath(*module.split("."))
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    names = {child.stem for child in path.glob("*")}
    if source.exists():
        symbols = symtable.symtable(source.read_text(), str(source), "exec").get_symbols()
        names |= {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    return names


def test_each_name_that_a_test_imports_from_another_exists():
    imports = [
        (f"{file.relative_to(REPOSITORY)}:{node.lineno}", node.module, alias.name)
        for file in REPOSITORY.glob("tests/**/*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "tests"
        for alias in node.names
    ]
    assert imports
    assert [(place, module, name) for place, module, name in imports if name not in names_in(module)] == []
