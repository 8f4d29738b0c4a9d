"""Requests are counted, and each fault does what control.py says."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from openstack.exceptions import HttpException

from tests.lab.openstack import control


def names(cloud, name):
    return [network.name for network in cloud.network.networks(name=name)]


@pytest.fixture(scope="module", autouse=True)
def _three_networks(cloud):
    for _ in range(3):
        cloud.network.create_network(name="listed")


def test_requests_and_writes_are_counted(cloud):
    names(cloud, "counted")
    cloud.network.create_network(name="counted")
    assert [str(request) for request in control.requests()] == [
        "neutron GET /v2.0/networks?name=counted 200",
        "neutron POST /v2.0/networks 201",
    ]
    assert len(control.writes()) == 1


@pytest.mark.parametrize("status", [409, 429, 503])
def test_a_refused_write_never_happens(cloud, status):
    control.refuse(status, method="write")
    assert cloud.network.post("/networks", json={"network": {"name": "refused"}}).status_code == status
    assert names(cloud, "refused") == []


def test_a_write_whose_reply_is_lost_happens(cloud):
    control.lose_reply(method="POST")
    with pytest.raises(HttpException):
        cloud.network.create_network(name="lost")
    assert names(cloud, "lost") == ["lost"]


def test_an_expired_token_makes_the_client_log_in_again(cloud):
    control.expire_token(service="neutron")
    assert len(names(cloud, "listed")) == 3
    statuses = [(request.service, request.status) for request in control.requests()]
    assert statuses == [("neutron", 401), ("keystone", 201), ("neutron", 200)]


def test_pages_add_up_to_the_list(cloud):
    control.paginate("neutron", "/networks", 2)
    assert len(names(cloud, "listed")) == 3
    assert len(control.requests()) == 2


def test_a_broken_page_follows_a_good_one(cloud):
    control.break_page("neutron", "/networks")
    with pytest.raises(HttpException):
        names(cloud, "listed")
    assert [request.status for request in control.requests()] == [200, 500]


def test_a_garbled_reply_is_no_json(cloud):
    control.garble()
    with pytest.raises(ValueError, match="line 1"):
        cloud.network.get("/networks").json()


def test_a_held_write_is_done_but_not_answered(cloud):
    control.hold_after_write(2)
    with ThreadPoolExecutor() as pool:
        client = pool.submit(lambda: [cloud.network.create_network(name="held") for _ in range(2)])
        held = control.wait_until_held(30)
        seen = (held, [write.status for write in control.writes()], client.done())
        control.reset()
    assert seen == (True, [201, 201], False)
