import copy

import pytest

from tests.unit.operations.support import Scene


@pytest.fixture(scope="session")
def built():
    return Scene()


@pytest.fixture
def scene(built):
    return copy.deepcopy(built)
