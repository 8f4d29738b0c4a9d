import random
from ipaddress import IPv4Network

from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local.addresses import API, assign, capacity

SUBNET = IPv4Network("10.0.0.0/29")


def test_a_node_that_returns_gets_its_old_address():
    book = assign(SUBNET, ["b", "c"], {"b": "10.0.0.3"}, {"a": "10.0.0.2", "b": "10.0.0.3"})
    assert book == {"a": "10.0.0.2", "b": "10.0.0.3", "c": "10.0.0.4"}


def test_a_departed_nodes_address_is_the_last_resort():
    book = assign(SUBNET, ["b", "c", "d", "e"], {}, {"a": "10.0.0.2"})
    assert book == {"b": "10.0.0.3", "c": "10.0.0.4", "d": "10.0.0.5", "e": "10.0.0.2"}


def test_a_virtual_ip_is_given_to_no_node():
    assert assign(SUBNET, ["a"], {API: "10.0.0.2"}, {"a": "10.0.0.2"}) == {API: "10.0.0.2", "a": "10.0.0.3"}


def test_addresses_stay_put_and_unique_through_any_history():
    chance = random.Random(2)
    book, machines = {}, {}
    for _ in range(500):
        names = chance.sample("abcdefg", chance.randint(0, capacity(SUBNET)))
        before, book = book, assign(SUBNET, names, machines, book)
        assert len(set(book.values())) == len(book)
        assert set(book.values()) <= {f"10.0.0.{last}" for last in range(2, 6)}
        assert all(book[name] == before[name] for name in {*names, *machines} & before.keys())
        assert {*names} <= book.keys() or len({*names, *machines}) > capacity(SUBNET)
        assert assign(SUBNET, names, machines, book) == book
        machines = {name: book[name] for name in sorted({*names, *machines} & book.keys()) if chance.random() < 0.7}
