---
- name: Boot two machines, and describe them as a kubespray user of 2016 would
  hosts: localhost
  gather_facts: false
  vars:
    inventory: "{{ lookup('ansible.builtin.env', 'SLIPWAY_LAB_DIR') }}/kubespray"
    key: "{{ lookup('ansible.builtin.env', 'SLIPWAY_LAB_DIR') }}/kubespray-key"
    project: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
  tasks:
    - name: Make an SSH key
      ansible.builtin.command:
        argv: [ssh-keygen, -q, -t, ed25519, -N, "", -f, "{{ key }}"]
        creates: "{{ key }}"

    - name: Boot the machines
      slipway.k3s.local_cluster:
        name: old
        local:
          image: "{{ lookup('ansible.builtin.env', 'SLIPWAY_LAB_IMAGE') }}"
          outbound: false
        ssh:
          public_keys: ["{{ lookup('ansible.builtin.file', key ~ '.pub') }}"]
          private_key_file: "{{ key }}"
        pools:
          server: {role: server}
          agent: {role: agent}
      register: booted

    - name: Make the inventory's folders
      ansible.builtin.file:
        path: "{{ inventory }}/group_vars"
        state: directory
        mode: "0755"

    - name: Write the hosts file
      ansible.builtin.template:
        src: files/hosts.j2
        dest: "{{ inventory }}/hosts"
        mode: "0644"

    - name: Copy kubespray's own all.yml where it is at hand, or else ours with the same settings
      ansible.builtin.copy:
        src: "{{ lookup('ansible.builtin.first_found', [original, 'files/all.yml']) }}"
        dest: "{{ inventory }}/group_vars/all.yml"
        mode: "0644"
      vars:
        original: "{{ project | dirname }}/shared/originals/kubespray-2016-all.yml"

    - name: Give the lab's settings to a group that the hosts file does not define
      ansible.builtin.copy:
        src: ../default/inventory/group_vars/all/lab.yml
        dest: "{{ inventory }}/group_vars/k8s_cluster.yml"
        mode: "0644"
