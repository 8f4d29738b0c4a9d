---
# The settings that kubespray users had in 2016.

# These still mean something.
bin_dir: /usr/local/bin
cluster_name: cluster.local
dns_domain: "{{ cluster_name }}"
dns_setup: true
kube_apiserver_ip: "{{ kube_service_addresses | ipaddr('net') | ipaddr(1) | ipaddr('address') }}"
kube_apiserver_port: 443
kube_log_level: 2
kube_network_node_prefix: 24
kube_network_plugin: flannel
kube_pods_subnet: 10.233.64.0/18
kube_service_addresses: 10.233.0.0/18
kube_users:
  kube: {role: admin, pass: "{{ kube_api_pwd }}"}
  root: {role: admin, pass: changeme}
peer_with_router: false
skydns_server: "{{ kube_service_addresses | ipaddr('net') | ipaddr(3) | ipaddr('address') }}"

# Each of these draws a warning.
bootstrap_os: none
deploy_netchecker: false
dns_server: "{{ kube_service_addresses | ipaddr('net') | ipaddr(2) | ipaddr('address') }}"
docker_daemon_graph: /var/lib/docker
docker_options: --insecure-registry={{ kube_service_addresses }} --graph={{ docker_daemon_graph }}
etcd_multiaccess: true
k8s_image_pull_policy: IfNotPresent
kpm_packages: []
kube_api_pwd: changeme
kube_apiserver_insecure_port: 8080
kube_cert_group: kube-cert
loadbalancer_apiserver_localhost: true
local_release_dir: /tmp/releases
ndots: 5
retry_stagger: 5
skip_dnsmasq: false
