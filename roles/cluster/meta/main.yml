---
galaxy_info:
  author: The slipway.k3s maintainers
  description: Builds, changes, repairs and removes a k3s cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
