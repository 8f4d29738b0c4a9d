---
# Five machines on this host, as systemd-nspawn containers. It needs Linux and root: see docs/local.md.
plugin: slipway.k3s.cluster
name: demo
provider: local

local:
  # `make demo` sets these two variables when it uses the k3s stand-in.
  outbound: "{{ local_outbound | default(true) }}"
  image: "{{ local_image | default('debian-13') }}"

network:
  cidr: 192.168.77.0/24

pools:
  server: {role: server, count: 3}
  agent: {role: agent, count: 2}
