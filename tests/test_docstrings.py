"""Every public name says what it takes, what it gives, and what it raises."""

import ast
import inspect
import re
from dataclasses import fields, is_dataclass
from itertools import pairwise

import pytest

import desnow

EXPORTED = {name: getattr(desnow, name) for name in desnow.__all__}
CLASSES = {name: each for name, each in EXPORTED.items() if inspect.isclass(each)}


def public_calls():
    yield from ((name, each) for name, each in EXPORTED.items() if name not in CLASSES)
    for name, kind in CLASSES.items():
        for member in vars(kind):
            is_public = not member.startswith("_") or member == "__call__"
            if is_public and inspect.isroutine(call := getattr(kind, member)):
                yield f"{name}.{member}", call


CALLS = dict(public_calls())


def section(documented, title):
    found = re.search(rf"^{title}:\n((?:    .*\n?)+)", inspect.getdoc(documented), re.MULTILINE)
    return found[1] if found else ""


def described_arguments(documented):
    return re.findall(r"^    \**(\w+): ", section(documented, "Args"), re.MULTILINE)


def arguments(call):
    return [name for name in inspect.signature(call).parameters if name != "self"]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_describes_its_arguments_result_and_errors(name):
    call = CALLS[name]
    assert call.__doc__
    assert described_arguments(call) == arguments(call)
    assert bool(section(call, "Returns")) == (inspect.signature(call).return_annotation is not None)
    if name in EXPORTED or re.search(r"^\s+raise ", inspect.getsource(call), re.MULTILINE):
        assert "DesnowError: " in section(call, "Raises")


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_describes_its_arguments_fields_and_properties(name):
    kind = CLASSES[name]
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert ast.get_docstring(definition)
    if is_dataclass(kind):
        described = described_arguments(kind) + [
            statement.target.id
            for statement, following in pairwise(definition.body)
            if isinstance(statement, ast.AnnAssign) and isinstance(following, ast.Expr)
        ]
        own = [each.name for each in fields(kind) if each.name in kind.__annotations__]
        assert [each for each in own if each not in described] == []
    elif "__init__" in vars(kind):
        assert described_arguments(kind) == arguments(kind)
    for member, value in vars(kind).items():
        if isinstance(value, property) and not member.startswith("_"):
            assert value.__doc__, member
