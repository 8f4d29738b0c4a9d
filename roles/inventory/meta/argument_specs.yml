---
argument_specs:
  main:
    short_description: Check the inventory and put each node in its groups
    description:
      - Fails when a source did not load or there is no server, where Ansible would only warn.
      - Adds the nodes to C(slipway_nodes) and to kubespray's groups, whichever dialect the inventory is in.
      - Run it in a play of its own, on C(all,localhost).
    options: {}
    examples: |
      - name: Check the inventory
        hosts: all,localhost
        gather_facts: false
        any_errors_fatal: true
        roles: [slipway.k3s.inventory]
