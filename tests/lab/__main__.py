"""The lab's command line."""

import argparse
import sys

from ansible_collections.slipway.k3s.plugins.plugin_utils._problems import Refused

from . import demo, leftovers, prepare, session


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description="Real machines with no route out.")
    verbs = parser.add_subparsers(dest="verb", required=True)
    run = verbs.add_parser("run", help="run a command in the lab, then remove all that it left")
    run.add_argument("command", nargs=argparse.REMAINDER)
    verbs.add_parser("prepare", help="install the host's packages, and build the image and the stand-in release")
    verbs.add_parser("demo-prepare", help="set inventories/local up for the real k3s, or else for the stand-in")
    verbs.add_parser("leftovers", help="list what machines have left on this host; exit 1 if there is anything")
    arguments = parser.parse_args()
    try:
        if arguments.verb == "run":
            command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
            return session.run(command) if command else run.error("name a command to run")
        if arguments.verb == "leftovers":
            return leftovers.report()
        if arguments.verb == "demo-prepare":
            demo.prepare_demo()
        else:
            print("\n".join(f"{name}={value}" for name, value in prepare.prepare().environment().items()))
    except Refused as refusal:
        print(f"lab: {refusal}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


sys.exit(main())
