"""What the scenarios stand on, where a fault would let them pass with nothing checked."""

import pytest

from tests.lab import REPOSITORY

SCENARIOS = sorted(path.parent.name for path in REPOSITORY.glob("tests/molecule/*/molecule.yml"))


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_step_of_a_scenario_has_its_playbook(name, tmp_path, monkeypatch):
    """Molecule passes over a step whose playbook it cannot find."""
    config = pytest.importorskip("molecule.config")
    monkeypatch.chdir(REPOSITORY)
    monkeypatch.setenv("MOLECULE_EPHEMERAL_DIRECTORY", str(tmp_path))
    folder = REPOSITORY / "tests/molecule" / name
    shared = {"base_config": [".config/molecule/config.yml"]}
    scenario = config.Config(str(folder / "molecule.yml"), shared, {"subcommand": "test"})
    assert "verify" in scenario.scenario.sequence
    assert list(folder.glob("test_*.py"))
    for step in set(scenario.scenario.sequence) - {"idempotence"}:
        own = folder / f"{step}.yml"
        expected = own if own.exists() else folder.with_name("shared") / own.name
        assert getattr(scenario.provisioner.playbooks, step) == str(expected)
