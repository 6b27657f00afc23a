import socket

from armwise_service.server.listener import listen


def test_a_connection_made_before_any_worker_runs_has_no_delay():
    with listen("127.0.0.1:0") as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
