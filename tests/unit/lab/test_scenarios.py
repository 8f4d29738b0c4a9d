"""What the scenarios stand on, where a fault would let them pass with nothing checked."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.lab import REPOSITORY
from tests.lab.waiting import eventually
from tests.molecule.harness import Play

SCENARIOS = REPOSITORY / "tests/molecule"
# In a process of its own, since Molecule sets Ansible up as it loads.
LIST_STEPS = """
import json, sys
from molecule.config import Config

steps = {}
for file in sys.argv[1:]:
    config = Config(file, {"base_config": [".config/molecule/config.yml"]}, {"subcommand": "test"})
    sequence = set(config.scenario.sequence) - {"idempotence"}
    steps[config.scenario.name] = {step: getattr(config.provisioner.playbooks, step) for step in sequence}
print(json.dumps(steps))
"""


@pytest.mark.skipif(not find_spec("molecule"), reason="needs Molecule")
def test_each_step_of_a_scenario_has_its_playbook(tmp_path):
    """Molecule passes over a step whose playbook it cannot find."""
    command = [sys.executable, "-c", LIST_STEPS, *SCENARIOS.glob("*/molecule.yml")]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path)}
    scenarios = json.loads(subprocess.check_output(command, cwd=REPOSITORY, env=environment).splitlines()[-1])
    assert scenarios.keys() == {checks.parent.name for checks in SCENARIOS.glob("*/test_*.py")}
    for name, steps in scenarios.items():
        assert "verify" in steps
        for step, playbook in steps.items():
            own = SCENARIOS / name / f"{step}.yml"
            assert playbook == str(own if own.exists() else SCENARIOS / "shared" / own.name)


def test_changes_are_added_up_and_a_missing_recap_is_not_zero():
    assert Play(0, "a : ok=3 changed=2    unreachable=0\nb : ok=3 changed=1    unreachable=0").changed == 3
    with pytest.raises(AssertionError, match="no recap"):
        _ = Play(0, "skipping: no hosts matched").changed


def test_a_wait_returns_the_value_or_fails_with_the_last_one():
    assert eventually(iter(["", "found"]).__next__) == "found"
    with pytest.raises(AssertionError, match=r"still \[\] after 0 s"):
        eventually(list, 0)
