"""Asserts a refusal by its risk, whatever its wording."""

import contextlib

import pytest

from plugins.module_utils._core.errors import Refusal


@contextlib.contextmanager
def refused(risk=None, naming=()):
    """Without a risk, it is one that nothing lifts. `naming` has what the message must mention."""
    with pytest.raises(Refusal) as caught:
        yield
    assert caught.value.risk == risk, caught.value
    assert [name for name in naming if name not in str(caught.value)] == [], caught.value
