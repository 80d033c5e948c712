import contextlib
import time

import pytest
from support import Clock, Proxy, Running

from onelane import Client
from onelane.testing import Env


@pytest.fixture
def env():
    with Env() as env:
        yield env


@pytest.fixture
def client(env):
    return env.client


@pytest.fixture
def token(client):
    return client._link.endpoint.token


@pytest.fixture
def proxy(client):
    with Proxy(client.url) as proxy:
        yield proxy


@pytest.fixture
def proxied(proxy, token):
    with Client(proxy.url, token, outage_window=60) as client:
        yield client


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", clock := Clock())
    return clock


@pytest.fixture
def start():
    """Runs a worker on a thread until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda worker: stack.enter_context(Running(worker))
