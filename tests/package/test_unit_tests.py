"""The unit tests, on the supported ansible-core releases that `make unit` does not use."""

import re

import pytest

from tests.package import tools


@pytest.mark.parametrize("release", sorted(tools.RELEASES.keys() - {tools.OWN_RELEASE}))
def test_they_pass_with_no_deprecation_warning(unit_runs, release):
    assert re.findall(r".*deprecat.*", unit_runs[release].result(), re.IGNORECASE) == []
