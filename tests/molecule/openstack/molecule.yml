---
ansible:
  playbooks: {create: create.yml}
scenario:
  test_sequence: [create, converge, verify, destroy]
