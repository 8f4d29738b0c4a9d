---
argument_specs:
  main:
    short_description: Build, change, repair or remove a k3s cluster
    description:
      - Probes every node once, plans on the controller, and carries the plan out.
      - The Kubernetes settings come from the inventory's variables, under kubespray's names and C(k3s_*) names.
    options:
      cluster_verb:
        description: What to do, as the playbook of that name does.
        type: str
        choices: [site, verify, status, backup, restore, rotate, heal, reset]
        default: site
      cluster_confirm: &confirm
        description: The cluster's name, which allows the run to remove nodes or data. Defaults to C(confirm).
        type: str
      cluster_replace:
        description: Nodes or groups whose machines are replaced, one after another. Defaults to C(replace).
        type: list
        elements: str
  render:
    short_description: Validate the settings and write each node's files on the controller
    options:
      cluster_render_dir:
        description: Where the files go. Defaults to C(render_dir); without it they are only checked.
        type: str
  destroy:
    short_description: Delete the machines of cluster.yml
    options:
      cluster_confirm: *confirm
