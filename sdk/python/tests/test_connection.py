import os
import signal
import socket
import ssl
import subprocess
import sys
import threading

import pytest
from support import PATIENCE, Proxy, children, environment, eventually, is_alive, program

from onelane import Client, InvalidError, UnauthorizedError, UnavailableError


def calls(client):
    return [client.info, lambda: client.enqueue("k"), client.worker({"k": print}).run]


def test_a_wrong_token_says_so_and_is_never_shown(client):
    wrong = Client(client.url, "hunter2")
    for call in calls(wrong):
        with pytest.raises(UnauthorizedError) as refusal:
            call()
        assert "hunter2" not in repr([refusal.value, wrong, vars(wrong), vars(wrong._link)])


def test_an_address_with_no_server_is_not_taken_for_an_outage():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for call in calls(Client(f"http://127.0.0.1:{unused.getsockname()[1]}", outage_window="4m")):
            with pytest.raises(UnavailableError) as refusal:
                call()
            assert refusal.value.field == "url"


@pytest.mark.parametrize(
    "answer",
    [b"", b"-ERR unknown command\r\n", b"HTTP/1.0 200 OK\r\n\r\n<html>", b"HTTP/1.0 501 Unsupported method\r\n\r\n"],
    ids=["silent", "redis", "a site", "a file server"],
)
def test_another_kind_of_server_is_not_taken_for_an_outage(answer):
    def serve():
        with pytest.raises(OSError):
            while True:
                with listener.accept()[0] as connection:
                    connection.recv(1 << 16)
                    connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        with pytest.raises((UnavailableError, InvalidError)) as refusal:
            Client(f"http://127.0.0.1:{listener.getsockname()[1]}", outage_window="4m").info()
    assert refusal.value.field == "url"


def test_a_wrong_path_says_so(client, token):
    for call in calls(Client(f"{client.url}/nowhere", token)):
        with pytest.raises(InvalidError) as refusal:
            call()
        assert refusal.value.field == "url"


@pytest.mark.parametrize(
    "url", ["", "localhost:7410", "redis://h", "http://", "http://h:x", "http://u:hunter2@h", "http://h/\r\nX: y", 7410]
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(InvalidError) as refusal:
        Client(url)
    assert refusal.value.field == "url"
    assert "hunter2" not in str(refusal.value)


def test_a_token_cannot_add_a_header():
    with pytest.raises(InvalidError, match=r"^token"):
        Client(token="a\r\nX: y")


def test_https_under_a_prefix_needs_a_trusted_certificate(client, token, tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    with Proxy(client.url, tls) as proxy:
        with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            Client(f"{proxy.url}/prefix/", token).info()
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        with Client(f"{proxy.url}/prefix/", token) as secure:
            job = secure.enqueue("k", 20)
            secure.worker({"k": lambda job: job.payload + 1}, drain=True).run()
            assert secure.result(job.id) == 21


def test_a_thread_can_call_after_the_main_thread_has_ended(client):
    source = """
        import os, threading, onelane
        client = onelane.Client(os.environ["ONELANE_URL"].replace("127.0.0.1", "localhost"))
        def enqueue():
            threading.main_thread().join()
            print(client.enqueue("k").outcome)
        threading.Thread(target=enqueue).start()
    """
    with program(source, client) as process:
        assert process.stdout.read() == "created\n"


def test_a_read_is_resent_and_an_action_is_not(proxied, proxy):
    job = proxied.enqueue("k")
    faults = iter(["drop", None, "drop"])
    proxy.rule = lambda *_: next(faults)
    assert proxied.get_job(job.id)["state"] == "waiting"
    with pytest.raises(UnavailableError, match="outcome is unknown"):
        proxied.cancel(job.id)
    assert len(proxy.requests) == 4


def test_a_resume_is_not_resent_since_it_could_end_a_second_halt(proxied, proxy):
    proxied.enqueue("k")
    faults = iter(["drop", None, "drop", None])
    proxy.rule = lambda *_: next(faults)
    proxied.update_keys("a", rate="60/1m")
    with pytest.raises(UnavailableError, match="outcome is unknown"):
        proxied.update_keys("a", paused=False)


def test_an_embedded_server_keeps_its_jobs_and_ends_with_its_client(tmp_path):
    path = tmp_path / "a b?c%20.db"
    with Client.embedded(path) as client:
        job = client.enqueue("k", 1)
        (server,) = (pid for pid, args in children(os.getpid()).items() if str(tmp_path) in args)
        with pytest.raises(UnauthorizedError):
            Client(client.url, "").info()
    assert path.exists()
    assert not is_alive(server)
    with pytest.raises(UnavailableError, match="closed"):
        client.info()
    assert Client.embedded(path).get_job(job.id)["payload"] == 1


def test_an_embedded_server_outlives_a_fork_but_not_its_parent(tmp_path):
    source = f"""
        import os, sys, onelane
        client = onelane.Client.embedded({str(tmp_path / "db")!r})
        if not os.fork():
            client.enqueue("k")
            client.close()
            sys.exit()
        os.wait()
        print(client.get_queue()["counts"]["waiting"])
        input()
    """
    with program(source) as process:
        assert process.stdout.readline() == "1\n"
        (server,) = children(process.pid)
        process.send_signal(signal.SIGKILL)
        eventually(lambda: not is_alive(server))


def test_the_death_of_an_embedded_server_stops_its_workers_and_those_of_a_fork(tmp_path):
    source = f"""
        import os, signal, onelane
        client = onelane.Client.embedded({str(tmp_path / "db")!r})
        client.enqueue_many([dict(kind="k")] * 2)
        child = os.fork()
        signal.alarm({PATIENCE})  # or a fork that went on trying would hang the test
        handlers = dict(k=lambda job: os.write(1, b".") and job.block_for({PATIENCE}))
        try:
            client.worker(handlers, concurrency=1, lease="1h").run()
        except onelane.UnavailableError as error:
            if child:
                os.waitpid(child, 0)
            print(error)
    """
    with program(source) as process:
        assert process.stdout.read(2) == ".."
        (server,) = (pid for pid, args in children(process.pid).items() if "--embedded" in args)
        os.kill(server, signal.SIGKILL)
        assert [process.stdout.readline() for _ in "12"] == ["the embedded server has ended\n"] * 2


def test_an_embedded_server_says_why_it_cannot_start(tmp_path, monkeypatch):
    (tmp_path / "text").write_text("This is not a database. " * 100)
    with pytest.raises(UnavailableError, match="not a SQLite database"):
        Client.embedded(tmp_path / "text")
    monkeypatch.delenv("ONELANE_BINARY")
    with pytest.raises(InvalidError, match="has no onelane program"):
        Client.embedded(tmp_path / "db")


def test_the_command_is_the_binary():
    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "onelane", *arguments], env=environment(), capture_output=True)

    assert b"serve" in run("--help").stdout
    assert run("no-such-command").returncode == 2


def test_a_log_handler_that_calls_the_client_cannot_hang_it(client):
    source = """
        import logging, onelane
        client, other = onelane.Client(), onelane.Client()

        class Forward(logging.Handler):
            def emit(self, record):
                try:
                    client.enqueue("log")
                except onelane.InvalidError:
                    print("refused")

        logging.getLogger("onelane").addHandler(Forward())
        with other.lock("a"):
            other.close()  # so that the release fails, and logs
        print(client.enqueue("k").outcome)
    """
    with program(source, client) as process:
        assert process.stdout.read() == "refused\ncreated\n"
