---
galaxy_info:
  author: The slipway.k3s maintainers
  description: Checks the inventory and puts each node in its groups
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
