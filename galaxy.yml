---
namespace: slipway
name: k3s
version: 0.1.0
description: Build and run highly available k3s clusters on OpenStack, Azure, one Linux box or existing hosts
readme: README.md
authors:
  - The slipway.k3s maintainers
license:
  - GPL-3.0-or-later
repository: https://example.org/slipway/k3s
tags: [cloud, infrastructure, linux, kubernetes, k3s, openstack, azure]
build_ignore:
  - .*
  - "*/.artifacts"
  - "*.tar.gz"
  - "*/stand-in.yml"
  - Makefile
  - ansible.cfg
  - pyproject.toml
  - requirements-dev.txt
  - tests
