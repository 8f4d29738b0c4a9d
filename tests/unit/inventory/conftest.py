import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import REPOSITORY
from tests.lab.azure.testing import azure, simulator_server  # noqa: F401


class Folder:
    """An inventory folder, read by an Ansible with its default settings: a source that fails only draws a warning."""

    def __init__(self, home):
        self.home, self.path = home, home / "inventory"
        (home / "ansible.cfg").write_text(f"[defaults]\ncollections_path = {REPOSITORY / '.collections'}\n")

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, program, *arguments):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        command = [Path(sys.executable).with_name(program), "-i", self.path, *arguments]
        return subprocess.run(command, cwd=self.home, env=environment, input="", capture_output=True, text=True)

    def listing(self, *arguments):
        shown = self.run("ansible-inventory", "--list", *arguments)
        assert "Failed to parse" not in shown.stderr, shown.stderr
        groups = json.loads(shown.stdout, object_hook=lambda value: value.get("__ansible_unsafe", value))
        return groups.pop("_meta")["hostvars"], groups

    def guard(self, *arguments):
        """Whether a playbook gets past its first play, and what it says."""
        played = self.run("ansible-playbook", REPOSITORY / "playbooks/_inventory.yml", *arguments)
        return played.returncode == 0, " ".join(played.stdout.split())


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
