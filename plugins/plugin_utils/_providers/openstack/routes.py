"""The routed pod network: extra routes on the router, from each node's pod ranges to the node."""

from __future__ import annotations

from ipaddress import ip_network

from ..._provision.resource import Difference, Resource
from . import api
from .api import Record
from .ports import Port
from .site import Site
from .survey import address_of


class Routes(Resource[list[Record]]):
    """A route carries no mark. It is ours when it leads a part of the pod network to one of our ports."""

    kind = "routes to"

    def __init__(self, site: Site, port: Port) -> None:
        super().__init__(port.name, None, needs=[port], node=port.name)
        self.site = site
        self.port = port
        kubernetes = site.survey.spec.kubernetes
        self._pod_network = [*kubernetes.pod_subnets, *map(ip_network, port.own_pairs)]
        self.destinations: list[str] = []
        self._find(site.router)
        if kubernetes.routes is None:
            self.destinations = [route["destination"] for route in self.found or ()]
        elif kubernetes.pod_routing == "routed":
            self.destinations = [str(destination) for destination in kubernetes.routes.get(port.name, ())]
        self.wanted = port.wanted and bool(self.destinations)

    def describe(self) -> Record:
        return {"destinations": ", ".join(self.destinations)}

    def differences(self) -> list[Difference]:
        found = sorted(route["destination"] for route in self.found or ())
        wanted = sorted(self.destinations)
        return [] if found == wanted else [Difference("destinations", ", ".join(found), ", ".join(wanted))]

    def create(self) -> None:
        routes = [{"destination": destination, "nexthop": self.port.address} for destination in self.destinations]
        self._act("remove_extraroutes", [route for route in self.found or () if route not in routes] + self._dead())
        self._act("add_extraroutes", routes)
        self.found = routes

    def update(self) -> None:
        self.create()

    def delete(self) -> None:
        self._act("remove_extraroutes", self.found or [])

    def _find(self, router: Record | None) -> None:
        routes = (router or {}).get("routes", ())
        ours = [r for r in routes if r["nexthop"] == self.port.address and self._is_for_pods(r["destination"])]
        self.found = ours or None

    def _is_for_pods(self, destination: str) -> bool:
        range_ = ip_network(destination, strict=False)
        return any(range_[0] in pods and range_[-1] in pods for pods in self._pod_network)

    def _dead(self) -> list[Record]:
        """Routes for this node's ranges to an address of our own subnet that no port has: its port was deleted."""
        site = self.site
        alive = {self.port.address, *map(address_of, site.survey.all(api.PORTS))}
        return [
            route
            for route in (site.router or {}).get("routes", ())
            if route["destination"] in self.destinations
            and route["nexthop"] not in alive
            and not site.options.brought
            and ip_network(route["nexthop"])[0] in site.cidr
        ]

    def _act(self, action: str, routes: list[Record]) -> None:
        # These calls add and remove single routes, where an update would replace the whole table.
        if routes and self.site.router:
            self.site.survey.client.act(
                api.ROUTERS, self.site.router["id"], "PUT", action, {"router": {"routes": routes}}
            )
