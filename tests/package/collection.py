"""Builds the collection from the working tree, and installs it as a user would."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.package.tools import OWN_TOOLS, PROJECT, run


@dataclass(frozen=True)
class User:
    """Somebody with a home of their own, and no ansible.cfg."""

    home: Path

    @property
    def collection(self):
        return self.home / ".ansible/collections/ansible_collections/slipway/k3s"

    def run(self, program, *arguments, tools=OWN_TOOLS, cwd=None, **variables):
        self.home.mkdir(parents=True, exist_ok=True)
        return run(tools / program, *arguments, cwd=cwd or self.home, HOME=self.home, **variables)

    def install(self, source):
        self.run("ansible-galaxy", "collection", "install", source)
        return self


def clone(folder):
    """A repository of the working tree, so that uncommitted changes are checked too."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0"):
        if (PROJECT / name).is_file() or (PROJECT / name).is_symlink():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, folder / name, follow_symlinks=False)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "--all"), (*author, "commit", "--message=Test")):
        run("git", *command, cwd=folder)
    return folder


def build(source, destination):
    run(OWN_TOOLS / "ansible-galaxy", "collection", "build", "--output-path", destination, cwd=source)
    return next(destination.glob("slipway-k3s-*.tar.gz"))
