import os
import stat

import pytest
import yaml
from ansible_collections.slipway.k3s.plugins.plugin_utils._problems import Refused
from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local import bridge, host, image, machine, record

NICS = (
    record.Nic("br0", "02:00:00:00:00:01", "10.0.0.2/24", "10.0.0.1"),
    record.Nic("br1", "02:00:00:00:00:02", "10.1.0.2/24"),
)
KEY = 'ssh-ed25519 AAAA a: "comment" # {{ here }}'


@pytest.fixture
def made(root_file_system):
    described = record.Record("dev", "dev-a-1", "dev-a-1", "debian-13", NICS, "slipway", (KEY,))
    umask = os.umask(0o077)
    try:
        machine.create(described, root_file_system, "#cloud-config\n")
    finally:
        os.umask(umask)
    return described


def test_a_record_reads_back_and_is_never_overwritten(made, root_file_system):
    with pytest.raises(Refused, match="Another run"):
        machine.create(made, root_file_system, "")
    assert record.find_all("dev") == [made]


def test_modes_do_not_depend_on_the_umask(made):
    names = (".", "machine.json", "disk", "disk/changes/etc", "disk/changes/var/lib/cloud/seed/nocloud/user-data")
    assert [stat.S_IMODE((made.folder / name).stat().st_mode) for name in names] == [0o755, 0o644, 0o700, 0o755, 0o600]


def test_cloud_init_reads_only_its_seed(made):
    root = made.folder / "disk/changes"
    assert yaml.safe_load((root / "etc/cloud/cloud.cfg.d/99_slipway.cfg").read_text())["datasource_list"] == ["NoCloud"]
    meta_data = yaml.safe_load((root / "var/lib/cloud/seed/nocloud/meta-data").read_text())
    assert (meta_data["instance-id"], meta_data["public-keys"]) == (made.id, [KEY])


def test_only_the_first_link_has_the_default_route(made):
    files = sorted((made.folder / "disk/changes/etc/systemd/network").iterdir())
    assert ["Gateway=10.0.0.1" in file.read_text() for file in files] == [True, False]


def test_the_servers_behind_a_local_stub_resolver_are_used(tmp_path):
    host.write(tmp_path / "stub", "nameserver 127.0.0.53\n")
    host.write(tmp_path / "real", "#nameserver 10.0.0.1\nnameserver fe80::1%eth0\nnameserver 10.0.0.53\n")
    assert bridge.host_dns_servers([tmp_path / "stub", tmp_path / "real"]) == ("10.0.0.53",)
    assert bridge.host_dns_servers([tmp_path / "stub", tmp_path / "missing"]) == ()


def test_a_failed_build_leaves_no_image_and_taints_no_other(tmp_path):
    def fail(draft):
        (draft / "half").touch()
        raise Refused("no mirror")

    folder = tmp_path / "images/one"
    with pytest.raises(Refused):
        image.build_once(folder, fail)
    assert not folder.exists()
    image.build_once(folder, lambda draft: (draft / "whole").touch())
    image.build_once(folder, fail)
    assert [path.name for path in folder.parent.rglob("*")] == ["one", "whole"]


def test_the_cache_tells_recipes_apart():
    assert image.location("debian-13", ["sudo"]) == image.location("debian-13")
    assert len({image.location("debian-13"), image.location("debian-12"), image.location("debian-13", ["vim"])}) == 3
