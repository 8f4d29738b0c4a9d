import base64
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from ansible_collections.slipway.k3s.plugins.plugin_utils._artifacts.folder import Artifacts
from ansible_collections.slipway.k3s.plugins.plugin_utils._artifacts.users import UserFiles
from ansible_collections.slipway.k3s.plugins.plugin_utils._settings.model import User
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

START = datetime(2026, 1, 1, tzinfo=UTC)
KEY = ec.generate_private_key(ec.SECP256R1())
DEPLOY = User("deploy", ("ci", "ops"))


def issue(subject, public_key):
    issuer = x509.Name.from_rfc4514_string("CN=client-ca")
    builder = x509.CertificateBuilder(issuer, subject, public_key, 1, START, START + timedelta(days=364))
    return builder.sign(KEY, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


ADMIN = base64.b64encode(issue(x509.Name.from_rfc4514_string("CN=admin"), KEY.public_key())).decode()


@pytest.fixture
def run(tmp_path):
    def once(user=DEPLOY, day=0, server="https://a:6443", authority="Q0E="):
        """How many files were written, and how many certificates signed."""
        admin = {
            "clusters": [{"name": "prod", "cluster": {"server": server, "certificate-authority-data": authority}}],
            "users": [{"name": "admin", "user": {"client-certificate-data": ADMIN, "client-key-data": "admin-key"}}],
        }
        signed = {}

        def sign(requests):
            for name, pem in requests.items():
                request = x509.load_pem_x509_csr(pem.encode())
                signed[name] = issue(request.subject, request.public_key()).decode()
            return signed

        files = UserFiles(Artifacts(tmp_path), [user], admin, START + timedelta(days=day))
        stale = files.stale()
        files.write(stale, sign)
        return len(stale), len(signed), [path.name for path in files.retired()]

    assert once() == (1, 1, [])
    return once


def test_the_file_is_private_and_holds_only_the_users_login(run, tmp_path):
    path = tmp_path / ".artifacts/users/deploy.kubeconfig"
    assert path.stat().st_mode & 0o777 == 0o600
    assert "admin" not in path.read_text()
    login = yaml.safe_load(path.read_text())["users"][0]["user"]
    certificate = x509.load_pem_x509_certificate(base64.b64decode(login["client-certificate-data"]))
    key = serialization.load_pem_private_key(base64.b64decode(login["client-key-data"]), None)
    assert certificate.subject.rfc4514_string() == "CN=deploy,O=ops,O=ci"
    assert certificate.public_key() == key.public_key()


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"day": 270}, (0, 0, [])),
        ({"user": User("deploy", ("ops", "ci"))}, (0, 0, [])),
        ({"server": "https://b:6443"}, (1, 0, [])),
        ({"day": 274}, (1, 1, [])),
        ({"user": User("deploy", ("ci",))}, (1, 1, [])),
        ({"authority": "TkVX"}, (1, 1, [])),
        ({"user": User("audit")}, (1, 1, ["deploy.kubeconfig"])),
    ],
)
def test_second_run(run, change, outcome):
    assert run(**change) == outcome


@pytest.mark.parametrize("damage", [b"", b"users: []", b"\xff{"])
def test_a_damaged_file_is_replaced(run, tmp_path, damage):
    (tmp_path / ".artifacts/users/deploy.kubeconfig").write_bytes(damage)
    assert run() == (1, 1, [])
