import openstack
import pytest

from tests.lab.openstack import control


@pytest.fixture(scope="module")
def cloud():
    """A member of a fresh project, on the public endpoints."""
    with openstack.connect(cloud=control.new_project()) as connection:
        yield connection


@pytest.fixture(autouse=True)
def _no_faults():
    control.reset()
    yield
    control.reset()
