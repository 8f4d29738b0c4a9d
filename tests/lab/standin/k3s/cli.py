"""The command line. Each command imports its own code, so that `k3s kubectl` starts quickly."""

import os
import sys
from pathlib import Path

from . import log
from .log import Fatal
from .release import KUBERNETES, VERSION, program

KUBECONFIG = Path("/etc/rancher/k3s/k3s.yaml")
CONTAINERD_SOCKET = "/run/k3s/containerd/containerd.sock"
ABOUT = f"""k3s version {VERSION} (00000000)
go version none: this is a stand-in for k3s that runs upstream Kubernetes {KUBERNETES}"""
USAGE = "usage: k3s server|agent|kubectl|crictl|ctr|etcd-snapshot|token|certificate|secrets-encrypt [options]"


def main() -> None:
    called_as = Path(sys.argv[0]).name
    words = [called_as, *sys.argv[1:]] if called_as in ("kubectl", "crictl", "ctr") else sys.argv[1:]
    try:
        _dispatch(words[0] if words else "--help", words[1:])
    except (Fatal, OSError) as error:
        log.write("fatal", error)
        sys.exit(1)


def _dispatch(command: str, arguments: list[str]) -> None:
    match command:
        case "--version" | "-v":
            print(ABOUT)
        case "--help" | "-h" | "help":
            print(ABOUT, USAGE, sep="\n")
        case "server":
            from . import server

            server.main(arguments)
        case "agent":
            from . import agent

            agent.main(arguments)
        case "etcd-snapshot":
            from . import snapshot_command

            snapshot_command.main(arguments)
        case "token":
            from . import token_command

            token_command.main(arguments)
        case "certificate":
            from . import certificate_command

            certificate_command.main(arguments)
        case "secrets-encrypt":
            from . import encryption_command

            encryption_command.main(arguments)
        case "crictl":
            from . import crictl

            crictl.main(arguments)
        case "kubectl":
            _become("kubectl", arguments, {"KUBECONFIG": str(KUBECONFIG)} if KUBECONFIG.exists() else {})
        case "ctr":
            _become("ctr", arguments, {"CONTAINERD_ADDRESS": CONTAINERD_SOCKET, "CONTAINERD_NAMESPACE": "k8s.io"})
        case _:
            raise log.not_implemented(f"`k3s {command}`")


def _become(name: str, arguments: list[str], defaults: dict[str, str]) -> None:
    os.execve(program(name), [name, *arguments], defaults | dict(os.environ))
