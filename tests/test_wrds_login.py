"""What `fbrun wrds pull` says about the two-factor prompt, against a local socket that stands for a waiting server."""

import socket
import threading

import pytest

pytest.importorskip("psycopg")


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_login_that_is_never_approved_names_the_prompt(cli, hangs_up):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def hang_up():
            with server.accept()[0] as connection:
                connection.recv(1024)

        if hangs_up:
            threading.Thread(target=hang_up, daemon=True).start()
        port = server.getsockname()[1]
        result = cli(f"wrds pull raw --user me --host 127.0.0.1 --port {port} --sslmode disable --timeout 2")
    before, error = result.stderr.split("Cannot connect")
    assert result.exit_code == 2 and "two-factor prompt" in before and "approve it" in before
    assert ("closed" if hangs_up else "timeout") in error and "approve its two-factor prompt" in error
    assert "password" not in error
