---
- name: Boot three machines with two networks each
  hosts: localhost
  gather_facts: false
  vars:
    folder: "{{ lookup('ansible.builtin.env', 'SLIPWAY_LAB_DIR') }}"
  tasks:
    - name: Make an SSH key
      ansible.builtin.command:
        argv: [ssh-keygen, -q, -t, ed25519, -N, "", -f, "{{ folder }}/box-key"]
        creates: "{{ folder }}/box-key"

    - name: Boot the machines
      slipway.k3s.local_cluster:
        name: box
        local:
          image: "{{ lookup('ansible.builtin.env', 'SLIPWAY_LAB_IMAGE') }}"
          outbound: false
          second_cidr: 192.168.78.0/24
        network:
          cidr: 192.168.77.0/24
        ssh:
          public_keys: ["{{ lookup('ansible.builtin.file', folder ~ '/box-key.pub') }}"]
          private_key_file: "{{ folder }}/box-key"
        pools:
          host: {role: server, count: 3}
      register: booted

    - name: List them for the checks
      ansible.builtin.copy:
        content: "{{ booted.machines | items2dict(key_name='name', value_name='address') | to_json }}"
        dest: "{{ folder }}/boxes.json"
        mode: "0644"
