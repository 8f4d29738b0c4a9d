"""A real OpenStack cloud for tests. See docs/openstack-lab.md."""
