from tests.cloud.openstack.project import pool
from tests.lab.openstack import control


def test_an_unchanged_run_makes_as_many_requests_for_20_servers_as_for_5(project):
    requests = []
    for workers in (2, 17):
        cluster = project.cluster(
            pools={"server": pool("server", 3), "worker": pool("agent", workers)}, openstack={"timeout": 300}
        )
        assert len(cluster.run().census.machines) == 3 + workers
        cluster.assert_settled()
        requests.append(len(control.requests()))
    assert requests == [9, 9]
