---
# Designate's own mdns is the name server, so that the serial check has something to ask.
- name: default
  description: The lab's pool
  attributes: {}
  ns_records:
    - {hostname: ns.lab.test., priority: 1}
  nameservers:
    - {host: 127.0.0.1, port: 5354}
  targets:
    - type: fake
      masters:
        - {host: 127.0.0.1, port: 5354}
      options: {host: 127.0.0.1, port: 5354}
