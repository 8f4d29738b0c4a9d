---
ansible:
  playbooks: {create: create.yml, destroy: destroy.yml}
  executor:
    args:
      ansible_playbook:
        # The checks write static inventories of their own, and run the playbooks on them.
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.ini
scenario:
  test_sequence: [create, verify, destroy]
