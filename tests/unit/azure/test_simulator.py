"""Holds the simulator to Microsoft's types and to recorded traffic. Without that data those tests skip."""

import functools
import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml

from tests.lab import REPOSITORY
from tests.lab.azure import shapes
from tests.lab.azure.arm import Arm, version_for
from tests.lab.azure.throttle import Throttle
from tests.lab.azure.wire import Rejected, Request

DATA = REPOSITORY.parent / "shared/data/azure"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"{DATA} is missing")
SCALARS = {str: "StringType", int: "IntegerType", float: "IntegerType", bool: "BooleanType"}  # Bicep has no floats
REQUIRED = 1


@functools.cache
def bicep_types(version):
    return json.loads(next(DATA.glob(f"bicep-types/*-{version}.json")).read_text())


def laxities(shape, reference, types, path):
    """Each way in which the shape accepts what the Bicep type does not."""
    declared = types[int(reference["$ref"][2:])]
    if isinstance(shape, shapes.Map):
        yield from laxities(shape.values, declared["additionalProperties"], types, f"{path}.*")
    elif isinstance(shape, list):
        yield from laxities(shape[0], declared["itemType"], types, f"{path}[]")
    elif isinstance(shape, set):
        members = [types[int(member["$ref"][2:])] for member in declared.get("elements", [reference])]
        yield from (f"{path} = {value}" for value in shape - {member.get("value") for member in members})
    elif isinstance(shape, dict):
        members = declared["properties"]
        for key, member in shape.items():
            name = key.rstrip("!")
            if name not in members:
                yield from [f"{path}.{name}"] * (member != shapes.UNLISTED)
            elif member != shapes.READ_ONLY:
                yield from laxities(member, members[name]["type"], types, f"{path}.{name}")
        # A resource's name comes from the address.
        required = {name for name, member in members.items() if member["flags"] & REQUIRED} - {"name"}
        yield from (f"{path}.{name} is optional" for name in required if f"{name}!" not in shape)
    # The types' list of sizes is open and years old; the simulator refuses a size that its own catalogue lacks.
    elif declared["$type"] != SCALARS[shape] and not path.endswith(".vmSize"):
        yield f"{path} is {declared['$type']}"


@needs_data
@pytest.mark.parametrize("arm_type", shapes.SHAPES)
def test_the_simulator_accepts_nothing_that_microsofts_types_reject(arm_type):
    version = version_for(arm_type)
    types = bicep_types(version)
    resource = next(entry for entry in types if entry.get("name") == f"{arm_type}@{version}")
    assert list(laxities(shapes.SHAPES[arm_type], resource["body"], types, "body")) == []


@needs_data
def test_the_comparison_with_the_types_finds_laxities():
    types = bicep_types("2025-05-01")
    route = next(entry for entry in types if entry.get("name") == "Microsoft.Network/routeTables/routes@2025-05-01")
    lax = {"properties": {"nextHop": str, "addressPrefix": int, "nextHopType": {"Anywhere"}}}
    assert len(list(laxities(lax, route["body"], types, ""))) == 4


# Values that differ from one run to the next on Azure too.
VOLATILE = {"etag", "resourceGuid", "vmId", "uniqueId", "timeCreated", "ipAddress", "exactVersion", "description"}
VOLATILE |= {"internalDomainNameSuffix"}
# Where Azure answered the same call in two ways, or the recording began with leftovers: what the simulator does.
OTHERWISE = {("interface", "DELETE", "networkInterfaces", 200): 202}
OTHERWISE |= {("natgateway", "PUT", kind, 200): 201 for kind in ("resourcegroups", "publicIPAddresses")}


def comparable(value):
    if isinstance(value, dict):
        return {key: "..." if key in VOLATILE else comparable(item) for key, item in value.items()}
    return [comparable(item) for item in value] if isinstance(value, list) else value


def polling_headers(headers):
    return {name.lower() for name in headers} & {"azure-asyncoperation", "location", "etag"}


@needs_data
@pytest.mark.parametrize("cassette", sorted(path.stem for path in DATA.glob("recordings/*.yaml")))
def test_recorded_requests_get_the_recorded_answers(cassette):
    """The recordings name real hosts, so they are replayed into the simulator's router, with no socket."""
    arm, links = Arm("https://simulator.invalid"), {}
    recording = yaml.load((DATA / f"recordings/{cassette}.yaml").read_text(), yaml.CSafeLoader)
    for exchange in recording["interactions"]:
        sent, recorded = exchange["request"], exchange["response"]
        is_poll = re.search(r"/(disk)?operation(s|results)/", sent["url"], re.IGNORECASE)
        url = urlsplit(links.get("Azure-AsyncOperation", links.get("Location")) if is_poll else sent["url"])
        headers = {name.lower(): values[0] for name, values in sent["headers"].items()}
        body = json.loads(sent.get("body") or "null")
        response = arm.handle(Request(sent["method"], url.path, dict(parse_qsl(url.query)), headers, body))
        links = response.headers if sent["method"] != "GET" else links
        where, expected = f"{sent['method']} {url.path}", json.loads(recorded["body"] or "null")

        kind = url.path.split("/")[-2]
        assert response.status == OTHERWISE.get((cassette, sent["method"], kind, recorded["code"]), recorded["code"]), (
            where
        )
        assert polling_headers(response.headers) == polling_headers(recorded["headers"]), where
        if recorded["code"] >= 400:
            assert response.body["error"]["code"] == expected["error"]["code"], where
        elif is_poll:
            assert (response.body or {}).get("status") == (expected or {}).get("status"), where
        elif sent["method"] == "GET":
            assert comparable(response.body) == comparable(expected), where
        elif recorded["code"] == 201:
            assert response.body["properties"]["provisioningState"] == expected["properties"]["provisioningState"], (
                where
            )


@pytest.mark.parametrize(
    ("short", "properties", "code"),
    [
        ("routeTables/a", {"disableBgpRoutePropogation": True}, "InvalidRequestContent"),
        ("routeTables/a", {"disableBgpRoutePropagation": "true"}, "InvalidRequestContent"),
        (
            "routeTables/a",
            {"routes": [{"name": "a", "properties": {"addressPrefix": "0.0.0.0/0"}}]},
            "InvalidRequestContent",
        ),
        ("publicIPAddresses/a", {"publicIPAllocationMethod": "Fixed"}, "InvalidRequestContent"),
        ("publicIPAddresses/-a", {}, "InvalidResourceName"),
        (
            "networkInterfaces/a",
            {"ipConfigurations": [{"name": "a", "properties": {"subnet": {"id": "/x"}}}]},
            "InvalidResourceReference",
        ),
    ],
)
def test_bad_bodies_are_rejected(azure, cluster, short, properties, code):
    azure.call("PUT", "prod", {"location": "westeurope"})
    with pytest.raises(Rejected, match=code):
        cluster.put(short, properties)


def test_a_parent_takes_one_write_at_a_time_and_a_put_drops_what_it_leaves_out(azure, cluster):
    azure.call("PUT", "prod", {"location": "westeurope"})
    cluster.put("routeTables/a")
    azure.store.delay = 60
    route = {"addressPrefix": "10.0.0.0/8", "nextHopType": "None"}
    azure.call("PUT", cluster.path("routeTables/a/routes/first"), {"properties": route}, wait=False)
    with pytest.raises(Rejected, match="AnotherOperationInProgress"):
        cluster.put("routeTables/a/routes/second", route)
    azure.store.skip(60)
    assert len(cluster.read("routeTables/a")["properties"]["routes"]) == 1
    assert cluster.put("routeTables/a")["properties"]["routes"] == []


def test_the_write_bucket_holds_200_and_refills_by_10_a_second():
    throttle, write = Throttle(), Request("PUT", "/subscriptions/x")
    for moment, count in ((0, 200), (1, 10)):
        for _ in range(count):
            throttle.take(write, moment)
        with pytest.raises(Rejected, match="TooManyRequests"):
            throttle.take(write, moment)
