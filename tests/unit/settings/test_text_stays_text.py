"""Any text in a label, argument, password or proxy comes back intact from the rendered file, or is refused."""

import re
import shutil
import subprocess
from urllib.parse import quote, unquote

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.unit.settings.support import cluster, rendered, valid

AWKWARD = st.sampled_from([*"\"'\\$%`#:,=@/{}[]&*!|>?; -\n\t\x85\u2028é😀", "{{ x }}", "no", "0644", "1e3", "null"])
TEXT = st.lists(AWKWARD | st.text(max_size=2) | st.text("ab9", max_size=3), max_size=5).map("".join)


def any_text(test):
    seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None)
    return seeded(given(TEXT)(example("no")(test)))


def server_files(**variables):
    """None when the settings are refused, which then names the variable."""
    result = cluster(**variables)
    assert all(any(name in error for name in variables) for error in result.problems.errors)
    return None if result.errors else rendered(result, result.server)


def read_environment(text):
    """As systemd reads a value in double quotes: a backslash goes only before one of four characters."""
    lines = (re.fullmatch(r'(\w+)="((?:[^"\\]|\\.)*)"', line) for line in text.split("\n")[1:-1])
    return {match[1]: re.sub(r'\\(["\\`$])', r"\1", match[2]) for match in lines}


@any_text
def test_label(text):
    if files := server_files(node_labels={"key": f"a{text}z"}):
        assert yaml.safe_load(files["config.yaml"])["node-label"] == [f"key=a{text}z"]
        assert yaml.safe_load(files["cluster-vars.yml"])["node_labels"] == {"key": f"a{text}z"}


@any_text
def test_argument(text):
    for written in ({"name": f"a{text}z"}, [f"name=a{text}z"]):
        if files := server_files(k3s_kubelet_args=written):
            assert yaml.safe_load(files["config.yaml"])["kubelet-arg"] == [f"name=a{text}z"]


@any_text
def test_datastore_password(text):
    login = {"k3s_datastore_user": "u", "k3s_datastore_password": f" {text}z "}
    if files := server_files(k3s_datastore_endpoint="postgres://db/k3s", **login):
        address = yaml.safe_load(files["config.yaml"])["datastore-endpoint"]
        assert unquote(re.fullmatch(r"postgres://u:([^@/:?#]*)@db/k3s", address)[1]) == f" {text}z "


@any_text
def test_registry_password(text):
    if files := server_files(containerd_registry_auth={"registry": "r", "password": f" {text}z "}):
        assert yaml.safe_load(files["registries.yaml"])["configs"]["r"]["auth"]["password"] == f" {text}z "


@any_text
def test_proxy(text):
    for url in (f"http://u:{text}@proxy:3128", f"http://u:{quote(text, safe='')}@proxy:3128"):
        if files := server_files(https_proxy=url):
            assert read_environment(files["k3s.service.env"])["HTTPS_PROXY"] == url


@any_text
def test_environment(text):
    if files := server_files(k3s_service_env_vars={"NAME": f"a{text}z"}):
        assert read_environment(files["k3s.service.env"]) == {"NAME": f"a{text}z"}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_units_pass_systemd_analyze(tmp_path):
    (tmp_path / "k3s").touch(0o755)
    result = valid(
        bin_dir=str(tmp_path),
        k3s_service_wants=["iscsid.service"],
        k3s_service_after=["var-lib-rancher.mount"],
        k3s_service_exec_start_pre_vars=["-/bin/sh -c 'date +%s'"],
        k3s_service_env_file="/etc/default/k3s",
        k3s_service_cpu_limit="150%",
        k3s_service_memory_limit="2G",
    )
    units = [tmp_path / f"k3s-{node.role}.service" for node in (result.server, result.agent)]
    for unit, node in zip(units, (result.server, result.agent), strict=True):
        unit.write_text(rendered(result, node)["k3s.service"])
    run = subprocess.run(["systemd-analyze", "verify", "--man=no", *units], capture_output=True, text=True)
    assert (run.returncode, [line for line in run.stderr.splitlines() if "k3s" in line]) == (0, [])
