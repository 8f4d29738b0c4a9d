"""`pytest tests/contract -k PROVIDER` runs one provider. One whose test bed is not up is skipped."""

import importlib
import subprocess
from pathlib import Path

import pytest

from tests.lab.azure.testing import azure, simulator_server  # noqa: F401

GROUNDS = sorted(path.stem for path in Path(__file__).parent.glob("grounds/*.py"))


@pytest.fixture(scope="session")
def public_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("ssh") / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


@pytest.fixture(params=GROUNDS)
def ground(request, public_key):
    module = importlib.import_module(f"tests.contract.grounds.{request.param}")
    with module.opened(request, public_key) as opened:
        yield opened
        opened.run(absent=True)
