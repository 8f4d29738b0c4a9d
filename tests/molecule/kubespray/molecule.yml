---
ansible:
  playbooks: {create: create.yml, destroy: destroy.yml}
  executor:
    args:
      ansible_playbook:
        # A static inventory, which create.yml writes once the machines have addresses.
        - --inventory=${SLIPWAY_LAB_DIR}/kubespray
scenario:
  test_sequence: [create, converge, verify, destroy]
