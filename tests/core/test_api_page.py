"""`docs/api.md` names everything that is public, with the arguments that it really has."""

import inspect
import re
from pathlib import Path

import pytest

import nnlib

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")


@pytest.mark.parametrize("name", nnlib.__all__)
def test_a_public_name_is_described(name):
    assert re.search(rf"`{name}[`(]", PAGE)
    for documented in re.findall(rf"`{name}\(([^`]*)\)`", PAGE):
        arguments = list(inspect.signature(getattr(nnlib, name)).parameters)
        assert re.findall(r"(?:^|, )(\w+)", documented) == arguments
