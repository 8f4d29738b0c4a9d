"""What all of a cluster's OpenStack resources have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ..._problems import Refused, some
from ..._provision.resource import Difference, Resource, wait_for
from .api import Collection, Record
from .survey import Survey, fault_of

T = TypeVar("T")

NEW = "(new)"  # stands for an id or address that the plan has yet to create


class Owned(Resource[Record]):
    """A record of one collection, found by its mark. A subclass says what it looks like."""

    collection: Collection
    quota: str | None = None

    def __init__(
        self,
        survey: Survey,
        name: str,
        *,
        wanted: bool = True,
        needs: Sequence[Resource[Any] | None] = (),
        node: str | None = None,
    ) -> None:
        found = survey.ours(self.collection).get(name)
        super().__init__(name, found, wanted=wanted, needs=needs, node=node)
        self.survey = survey
        self.client = survey.client
        self.marks = survey.marks
        self.options = survey.options

    @property
    def id(self) -> str:
        return self.found["id"] if self.found else NEW

    @property
    def record(self) -> Record:
        if self.found is None:
            raise Refused(f"Something else deleted {self} during this run.")
        return self.found

    def mutable(self) -> Record:
        """The attributes that are set at creation and repaired in place."""
        return {"name": self.name, "description": self.marks.write(self.name)}

    def initial(self) -> Record:
        """The attributes that are only set at creation."""
        return {}

    def cost(self) -> Counter[str]:
        """What the resource takes of the project's quotas."""
        return Counter({self.quota: 1} if self.quota else {})

    def differences(self) -> list[Difference]:
        return [Difference(key, self.record.get(key), value) for key, value in self._changes().items()]

    def create(self) -> None:
        self.found = self.client.create(self.collection, self.initial() | self.mutable())

    def update(self) -> None:
        if changes := self._changes():
            self.found = self.client.update(self.collection, self.record["id"], changes)

    def delete(self) -> None:
        self.client.delete(self.collection, self.id)

    def refresh(self) -> None:
        self.found = self.marks.index(self.survey.fetch(self.collection)).get(self.name)
        self._refuse_if_failed()

    def reload(self) -> Record | None:
        self.found = self.client.get(self.collection, self.record["id"])
        return self.found

    def wait(self, what: str, poll: Callable[[], T | None], status: str = "status") -> T:
        def cause() -> str:
            return f"It is {(self.found or {}).get(status)}. Raise openstack.timeout for a slow cloud."

        return wait_for(f"{self} {what}", poll, self.options.timeout, cause, interval=0.5)

    def _refuse_if_failed(self) -> None:
        """A create whose reply was lost is not done just because its record exists."""
        record = self.found or {}
        if str(record.get("provisioning_status") or record.get("status")).upper() == "ERROR":
            raise Refused(f"It is in ERROR. {fault_of(record) if 'fault' in record else ''}".strip())

    def _changes(self) -> Record:
        return {key: value for key, value in self.mutable().items() if self.record.get(key) != value}


def without_none(attributes: Mapping[str, Any]) -> Record:
    return {key: value for key, value in attributes.items() if value is not None}


def refuse_if_used(users: Sequence[str]) -> None:
    if users:
        raise Refused(f"It stays, because it is used by what is not this cluster's: {some(users)}.")


def port_user(port: Record) -> str:
    owner = port["device_owner"]
    if owner.startswith("compute:"):
        return f"server {port['device_id']} (port {port['id']})"
    return f"port {port['name'] or port['id']} ({' '.join(filter(None, [port['id'], owner, port['device_id']]))})"
