---
cluster_verb: site
cluster_confirm: "{{ confirm | default('') }}"
cluster_replace: "{{ replace | default([]) }}"
cluster_render_dir: "{{ render_dir | default('') }}"

# Halves the SSH round trips, and keeps module arguments off the nodes' disks.
ansible_pipelining: true  # noqa: var-naming[no-role-prefix]
