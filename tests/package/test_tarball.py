"""What is in the package, and the ways to install it."""

import json
import re
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.package.collection import User
from tests.package.tools import PROJECT, run

WHOLE_FOLDERS = ("docs", "examples", "inventories", "meta", "playbooks", "plugins", "roles")
SINGLE_FILES = {"CHANGELOG.md", "LICENSE", "README.md", "requirements.txt", "site.yml", "tests/config.yml"}
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[A-Za-z0-9+/]{40}")


@pytest.fixture(scope="module")
def files(tarball):
    with tarfile.open(tarball) as archive:
        assert all(member.isfile() or member.isdir() for member in archive)
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def test_it_holds_the_product_and_nothing_else(files, repository):
    tracked = run("git", "ls-files", *WHOLE_FOLDERS, cwd=repository).splitlines()
    product = {name for name in tracked if not Path(name).name.startswith(".")}
    assert set(files) == product | SINGLE_FILES | {"MANIFEST.json", "FILES.json"}


def test_it_holds_no_cache_or_secret(files, litter):
    assert set(files) & set(litter) == set()
    assert [name for name, content in files.items() if PRIVATE_KEY.search(content)] == []


def test_the_code_knows_nothing_of_the_lab(files):
    code = {name: content for name, content in files.items() if name.startswith(("plugins/", "roles/", "playbooks/"))}
    assert [name for name, content in code.items() if re.search(rb"SLIPWAY_LAB|k3s-stand-in|tests\.lab", content)] == []


def test_it_needs_no_other_collection(files):
    assert json.loads(files["MANIFEST.json"])["collection_info"]["dependencies"] == {}


def test_the_changelog_starts_with_this_version_and_names_every_playbook(files):
    changelog = files["CHANGELOG.md"].decode()
    version = yaml.safe_load((PROJECT / "galaxy.yml").read_text())["version"]
    assert re.findall(r"^## (\S+)", changelog, re.MULTILINE)[0] == version
    assert [path.stem for path in PROJECT.glob("playbooks/[!_]*.yml") if f"`{path.stem}`" not in changelog] == []


def test_git_installs_what_the_tarball_holds(files, repository, tmp_path):
    folder = User(tmp_path).install(f"git+file://{repository}").collection
    installed = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert set(installed) == set(files)
    assert {name for name in files if installed[name] != files[name]} <= {"MANIFEST.json", "FILES.json"}
