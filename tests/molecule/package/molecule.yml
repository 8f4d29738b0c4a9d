---
# Molecule's own Ansible sees the clone, so the checks install the package and run it as another user would.
scenario:
  test_sequence: [verify]
