"""`record --host` and `recv`, over loopback."""

import os
import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import TRACELACE, WORKLOADS, Recording, build, record, tracelace, wait_until

HOST = "127.0.0.1"


@contextmanager
def receiver(*options):
    """Yields the options that reach it."""
    with open("log", "w") as log:
        process = subprocess.Popen([TRACELACE, "recv", "-d", "store", "--port=0", *options], stdout=log, stderr=log)
    try:
        found = wait_until(lambda: re.search(r"listening on (\S+) port (\d+)\n", Path("log").read_text()))
        assert found[1] == HOST
        yield ["--host", HOST, "--port", found[2]]
    finally:
        process.terminate()
        process.wait()


@contextmanager
def sender(address, name, token=b""):
    """Yields the connection and the receiver's answer."""
    with socket.create_connection((HOST, int(address[-1]))) as connection:
        connection.sendall(b"tracelace-send 1\n%s\n%s\n" % (name, token))
        yield connection, connection.makefile("rb").readline()


def logged(text):
    return wait_until(lambda: text in Path("log").read_text())


@pytest.fixture
def fib():
    return build(WORKLOADS / "fib.c")


def test_a_recording_arrives_whole_and_the_command_runs(fib):
    with receiver("--run-cmd", f'{TRACELACE} report -d "$TRACELACE_DATA"; echo done') as address:
        done = tracelace("record", *address, "-d", "some/where/a $(name)", fib, 20)
        logged("done\n")
    assert done.stdout == "6765\n" and "warning" not in done.stderr and f"in {HOST}:a $(name)" in done.stderr
    stored = Recording("store/a $(name)")
    assert stored.calls()["fib"] == 21891 and stored.info()["complete"]
    assert re.search(r"21891 +fib", Path("log").read_text())
    assert not Path("tracelace.data").exists()


def test_an_address_needs_a_token(fib):
    assert "token" in tracelace("recv", "--host", HOST, status=2).stderr
    Path("token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    with receiver("--host", HOST, "--token-file", "token") as address:
        for token, word in [("", "missing"), ("secre", "wrong"), ("secrets", "wrong")]:
            done = tracelace("record", *address, fib, 1, env={**os.environ, "TRACELACE_TOKEN": token}, status=125)
            assert f"the token is {word}" in done.stderr and not done.stdout
        assert not os.listdir("store")
        done = tracelace("record", *address, "env", env={**os.environ, "TRACELACE_TOKEN": "secret"})
        assert "TRACELACE_TOKEN" not in done.stdout
        tracelace("record", *address, "--token-file", "token", fib, 1)
    assert sorted(os.listdir("store")) == ["tracelace.data", "tracelace.data.old"]


def test_a_sender_can_write_only_recordings_and_only_in_the_folder(fib):
    recording = record(fib, 5, path="own").path.read_bytes()
    with receiver() as address:
        Path("store/notes").write_text("mine")
        Path("store/link").symlink_to("../own")
        Path("store/kept").write_bytes(recording)
        for name in [b"../out", bytes(Path.cwd() / "out"), b"..", b".hidden", b"", b"a\x1b", b"x" * 201,
                     b"notes", b"link"]:
            with sender(address, name) as (_, answer):
                assert answer.startswith(b"error ")
        with sender(address, b"kept") as (connection, _):
            connection.sendall(b"#!/bin/sh\necho no\n")
            logged("no recording came")
    assert sorted(os.listdir("store")) == ["kept", "link", "notes"] and not Path("out").exists()
    assert Path("store/notes").read_text() == "mine" and Path("store/kept").read_bytes() == recording


def test_a_sender_that_stalls_and_goes_leaves_a_readable_file_and_holds_nobody_up(fib):
    recording = record(fib, 27, path="own").path.read_bytes()
    with receiver() as address:
        with sender(address, b"tracelace.data") as (connection, _):
            connection.sendall(recording[:len(recording) // 2])
            assert "tracelace.data.2" in tracelace("record", *address, fib, 5).stderr
        logged("cut short")
    info = Recording("store/tracelace.data").info()
    assert not info["complete"] and 0 < info["calls"] < Recording("own").info()["calls"]
    assert Recording("store/tracelace.data.2").calls()["fib"] == 15


@pytest.mark.parametrize("fault", ["drops", "stalls"])
def test_the_program_runs_on_when_the_receiver_fails(fib, fault):
    is_over = threading.Event()

    def serve():
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"ok name\n")
            if fault == "stalls":
                is_over.wait()

    with socket.create_server((HOST, 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        threading.Thread(target=serve, daemon=True).start()
        done = tracelace("record", "--host", HOST, "--port", listener.getsockname()[1], fib, 33)
        is_over.set()
    assert done.stdout == "3524578\n" and "may lack even what was sent" in done.stderr


def test_mistakes_are_refused_before_the_program_starts():
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        port = unused.getsockname()[1]
        for options, message in [(["--host", HOST, "--port", port], "start `tracelace recv` there"),
                                 (["--host", HOST, "--port", "70000"], "0 to 65535"), (["--port", port], "need --host"),
                                 (["--host", HOST, "--port", port, "--token-file", "/dev/zero"], "one line of text")]:
            assert message in tracelace("record", *options, "touch", "ran", status=125).stderr
    assert not Path("ran").exists()
