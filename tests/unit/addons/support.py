"""Inventories with every add-on, and a small chart."""

import base64
import io
import tarfile

import yaml

from tests.unit.settings.support import CERTIFICATE

ON_OPENSTACK = {
    "cluster_id": "prod",
    "cluster_provider": "openstack",
    "cloud_provider": "openstack",
    "machine_details": {
        "subnet_id": "subnet-1",
        "disk_paths": {"data": ["/dev/disk/by-id/*-0a1b"]},
        "cloud": {
            "auth_url": "https://keystone.example.org/v3",
            "region": "one",
            "interface": "public",
            "ca": CERTIFICATE,
            "floating_network_id": "public-1",
            "has_load_balancer": True,
        },
    },
}
ON_AZURE = {
    "cluster_id": "prod",
    "cluster_provider": "azure",
    "cloud_provider": "azure",
    "machine_details": {
        "identities": ["system"],
        "cloud": {"cloud": "AzureChinaCloud", "tenantId": "t", "subscriptionId": "s", "resourceGroup": "prod"},
    },
}
HARBOR = {"k3s_harbor_enabled": True, "k3s_harbor_host": "registry.example.org"}
METALLB = {"metallb_enabled": True, "metallb_ip_range": "192.168.12.200-192.168.12.220"}
LOGIN = {"username": "robot", "password": "s3cret-word"}
EVERYTHING = {
    "openstack": {
        **ON_OPENSTACK,
        **HARBOR,
        **METALLB,
        "k3s_cinder_volume_types": ["Fast SSD"],
        "k3s_host_entries": {"192.0.2.5": "keystone.example.org"},
        "k3s_longhorn_enabled": True,
        "k3s_node_problem_detector_enabled": True,
        "k3s_dns_records": {"vault.example.org": "192.0.2.10"},
        "k3s_packaged_values": {"traefik": {"deployment": {"replicas": 2}}},
        "k3s_charts": {
            "web": {"repository": "https://charts.example.org", "version": "1.0.0", "ca": CERTIFICATE, **LOGIN},
            "api": {"chart": "oci://registry.example.org/team/api", "version": "2.0.0", "plain_http": True, **LOGIN},
        },
    },
    "azure": {**ON_AZURE, "k3s_azure_disk_types": ["PremiumV2_LRS"], "k3s_default_storage_class": "azure-disk"},
}

_WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: hello, labels: {app.kubernetes.io/managed-by: Helm}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: hello
          image: rancher/mirrored-library-busybox:1.37.0
          command: [sleep, "3600"]
          env:
            - {name: SAYS, value: "{{ .Chart.Version }} {{ .Values.word }} {{ .Values.password }}"}
"""


def chart_archive(folder, version="1.0.0", **chart):
    files = {
        "Chart.yaml": yaml.safe_dump({"apiVersion": "v2", "name": "hello", "version": version, **chart}),
        "values.yaml": "{replicas: 1, word: default, password: none}",
        "templates/workload.yaml": _WORKLOAD,
    }
    path = folder / f"hello-{version}.tgz"
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"hello/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return str(path)


def objects(settings, kind=None):
    found = (each for text in settings.manifests.values() for each in yaml.safe_load_all(text))
    return [each for each in found if each and kind in (None, each["kind"])]


def named(settings, kind, name):
    (found,) = (each for each in objects(settings, kind) if each["metadata"]["name"] == name)
    return found


def secret(settings, name):
    return {key: base64.b64decode(value).decode() for key, value in named(settings, "Secret", name)["data"].items()}


def chart_values(settings, name):
    """The open ones, then those in the Secret."""
    spec = named(settings, "HelmChart", name)["spec"]
    hidden = secret(settings, spec["valuesSecrets"][0]["name"])["values.yaml"]
    return yaml.safe_load(spec.get("valuesContent", "{}")), yaml.safe_load(hidden)
