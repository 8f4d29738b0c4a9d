"""Load balancers whose address is a real Neutron port. They carry no traffic."""

from typing import Any

import sqlalchemy
from octavia.compute.drivers.noop_driver import driver as noop_compute
from octavia.network.drivers.neutron.allowed_address_pairs import AllowedAddressPairsDriver
from octavia.network.drivers.noop_driver import driver as noop_network

from tests.lab.openstack.layout import RUN


def _private_database(url: str, **options: Any) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(f"sqlite:///{RUN}/tmp/octavia-noop.db", **options)


# Both name a fixed file in the host's /tmp.
noop_network.create_engine = noop_compute.create_engine = _private_database


class NetworkDriver(noop_network.NoopNetworkDriver):
    def __init__(self) -> None:
        super().__init__()
        self._neutron = AllowedAddressPairsDriver()

    def allocate_vip(self, loadbalancer: Any) -> Any:
        return self._neutron.allocate_vip(loadbalancer)

    def deallocate_vip(self, vip: Any) -> None:
        self._neutron.deallocate_vip(vip)

    def get_subnet(self, subnet_id: str, context: Any = None) -> Any:
        return self._neutron.get_subnet(subnet_id)
