import pytest

from tests.unit.provision.toy import Cloud


@pytest.fixture
def cloud():
    return Cloud()
