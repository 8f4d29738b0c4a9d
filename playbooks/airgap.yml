---
- name: Fill the air-gap folder
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Fetch and verify the release, its images and the extra archives
      slipway.k3s.release_folder:
        architectures: "{{ architectures | default(omit) }}"
