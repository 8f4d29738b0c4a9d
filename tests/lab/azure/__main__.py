"""`python -m tests.lab.azure CMD...` runs CMD with its Azure variables naming a simulator that boots real machines."""

import os
import subprocess
import sys
from pathlib import Path

from .hardware import LabHardware
from .server import FOREIGN_SETTINGS, Simulator


def main(command: list[str]) -> int | str:
    if not command or "SLIPWAY_LAB_DIR" not in os.environ:
        return "Usage: python -m tests.lab run python -m tests.lab.azure CMD..."
    folder = Path(os.environ["SLIPWAY_LAB_DIR"], "azure")
    folder.mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_SETTINGS)}
    with Simulator(folder) as simulator, LabHardware(simulator.arm):
        return subprocess.run(command, env=environment | simulator.environment()).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
