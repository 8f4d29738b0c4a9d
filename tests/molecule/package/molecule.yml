---
# Molecule's own Ansible sees the clone, so the checks install the package and run it as another user would.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=localhost,
        - --connection=local
scenario:
  test_sequence: [verify]
