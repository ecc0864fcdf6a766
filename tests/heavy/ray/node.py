"""Ray nodes on this machine that reach nothing outside it.

Run it where `PRIVATE_NETWORK` puts it: loopback is the only interface there.
"""

import fcntl
import os
import socket
import struct
from contextlib import contextmanager
from unittest import mock

PRIVATE_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


@contextmanager
def loopback_cluster(folder):
    """Yields an empty `ray.cluster_utils.Cluster`. `folder` needs a short path, for sockets."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))
    os.environ.update(
        HOME=folder,
        RAY_TMPDIR=folder,
        RAY_USAGE_STATS_ENABLED="0",
        # Otherwise Ray finds its own address by asking for the route to a public one.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # The dashboard's process asks for cloud metadata, even with it and usage reports both off.
    with mock.patch.object(Node, "start_api_server"):
        cluster = Cluster()
        try:
            yield cluster
        finally:
            cluster.shutdown()


def add_node(cluster):
    return cluster.add_node(
        num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, no_monitor=True
    )
