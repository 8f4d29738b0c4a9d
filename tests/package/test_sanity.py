"""ansible-test's sanity tests, as far as they can run with only a package index."""

import os
import shutil
import sys

import pytest

from tests.package import tools

# For these ansible-test downloads a script from elsewhere. The GitHub workflow runs them; here, the checkers
# of import, pep8, pylint and validate-modules are called directly.
ONLINE = "ansible-doc changelog import pep8 pylint runtime-metadata validate-modules yamllint"
NODES_PYTHON, CONTROLLERS_PYTHON = "3.9", tools.RELEASES[max(tools.RELEASES)]
# All that ansible-test lets a plugin import, besides the standard library and Ansible.
PLUGINS_LIBRARIES = ("jinja2*", "markupsafe", "yaml")


@pytest.fixture(scope="module")
def collection(user, tmp_path_factory):
    return shutil.copytree(user.collection, tmp_path_factory.mktemp("sanity") / "ansible_collections/slipway/k3s")


@pytest.fixture(scope="module")
def python():
    return tools.sanity_checkers() / "python"


@pytest.fixture(scope="module")
def libraries(python):
    return next(python.parents[1].glob("lib/*/site-packages"))


@pytest.fixture(scope="module")
def checkers(libraries):
    return libraries / "ansible_test/_util/controller/sanity"


def sources(collection, is_for_nodes):
    paths = sorted(str(path.relative_to(collection)) for path in collection.rglob("*.py"))
    return [path for path in paths if path.startswith("plugins/module") == is_for_nodes]


def test_the_offline_tests_pass(user, collection, tmp_path):
    folder = shutil.copytree(collection, tmp_path / "ansible_collections/slipway/k3s")
    skipped = [f"--skip-test={name}" for name in ONLINE.split()]
    version = "{}.{}".format(*sys.version_info)
    # Without shellcheck on PATH, its test is skipped with only a warning.
    path = os.pathsep.join([str(tools.OWN_TOOLS), os.environ["PATH"], str(tools.actionlint().parent)])
    output = user.run("ansible-test", "sanity", "--local", "--python", version, *skipped, cwd=folder, PATH=path)
    assert output.count("Running sanity test") >= 16
    assert "shellcheck" not in "".join(line for line in output.splitlines() if "WARNING" in line)


def test_pep8(python, checkers, collection):
    ignored = [line for line in (checkers / "pep8/current-ignore.txt").read_text().splitlines() if line[:1].isalpha()]
    options = ("--max-line-length=160", f"--config={os.devnull}", f"--ignore={','.join(ignored)}")
    assert tools.run(python, "-m", "pycodestyle", *options, collection) == ""


@pytest.mark.parametrize("folder", ["modules", "inventory", "callback"])
def test_validate_modules(user, python, checkers, collection, folder):
    options = ["--arg-spec", "--collection", "ansible_collections/slipway/k3s"]
    options += [f"--plugin-type={folder}"] * (folder != "modules")
    files = [path.relative_to(collection) for path in collection.glob(f"plugins/{folder}/*.py")]
    script, root = checkers / "validate-modules/validate.py", collection.parents[2]
    output = user.run(
        "python", script, *options, *files, tools=python.parent, cwd=collection, ANSIBLE_COLLECTIONS_PATH=root
    )
    assert output == ""


@pytest.mark.parametrize("version", [NODES_PYTHON, CONTROLLERS_PYTHON])
def test_pylint(python, checkers, collection, tmp_path, version):
    plugins = checkers / "pylint/plugins"
    tools.run(
        *(python, "-m", "pylint", f"--py-version={version}", f"--rcfile={checkers}/pylint/config/collection.cfg"),
        f"--load-plugins={','.join(path.stem for path in plugins.glob('[!_]*.py'))}",
        *("--collection-name=slipway.k3s", f"--collection-path={collection}"),
        *sources(collection, is_for_nodes=version == NODES_PYTHON),
        cwd=collection,
        PYTHONPATH=f"{plugins}{os.pathsep}{collection.parents[2]}",
        PYLINTHOME=tmp_path,
        ANSIBLE_TEST_MODULES_PATH=f"{collection}/plugins/modules/",
        ANSIBLE_TEST_MODULE_UTILS_PATH=f"{collection}/plugins/module_utils/",
    )


@pytest.mark.parametrize(("kind", "version"), [("module", NODES_PYTHON), ("plugin", CONTROLLERS_PYTHON)])
def test_import(python, libraries, collection, tmp_path, kind, version):
    for pattern in ("ansible", "ansible_test", *(PLUGINS_LIBRARIES if kind == "plugin" else ())):
        for library in libraries.glob(pattern):
            (tmp_path / library.name).symlink_to(library)
    utilities = tmp_path / "ansible_test/_util"
    files = [path for path in sources(collection, is_for_nodes=kind == "module") if path.startswith("plugins/")]
    output = tools.run(
        *(tools.python(version), "-S", utilities / "target/sanity/import/importer.py", *files),
        cwd=collection,
        PYTHONPATH=tmp_path,
        ANSIBLE_COLLECTIONS_PATH=collection.parents[2],
        ANSIBLE_CONTROLLER_MIN_PYTHON_VERSION=CONTROLLERS_PYTHON,
        SANITY_COLLECTION_FULL_NAME="slipway.k3s",
        SANITY_EXTERNAL_PYTHON=python,
        SANITY_IMPORTER_TYPE=kind,
        SANITY_TEMP_PATH=tmp_path,
        SANITY_YAML_TO_JSON=utilities / "controller/tools/yaml_to_json.py",
    )
    assert output == ""
