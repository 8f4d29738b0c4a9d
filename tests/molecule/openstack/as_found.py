"""Keeps a list of what the project holds, for the check after `destroy`."""

import json
import os
from pathlib import Path

import tests.lab  # noqa: F401 (makes the collection importable)
from tests.cloud.openstack.project import Project

AS_FOUND = Path(os.environ["SLIPWAY_LAB_DIR"], "project-as-found.json")

if __name__ == "__main__":
    AS_FOUND.write_text(json.dumps(Project("lab").contents()))
