---
# Each playbook reads only its own, since names like these may mean something else in an inventory.
__cluster_verb_options:
  status:
    status_format: "{{ cluster_status_format }}"
    status_file: "{{ cluster_status_file }}"
  backup:
    backup_dir: "{{ cluster_backup_dir }}"
  restore:
    backup: "{{ cluster_backup }}"
    backup_dir: "{{ cluster_backup_dir }}"
    survivor: "{{ cluster_survivor }}"
    snapshot: "{{ cluster_snapshot }}"
    lost: "{{ cluster_lost }}"
  rotate:
    rotate: "{{ cluster_rotate }}"
