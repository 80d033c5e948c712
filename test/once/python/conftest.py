from uuid import uuid4

import pytest
from databases import KIND, Holder, open_blocking

from onelane.once import Effect


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*kinds): the kinds of database that a test is for")


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if all(KIND in mark.args for mark in item.iter_markers("on"))]


@pytest.fixture(scope="session")
def db():
    return open_blocking()


@pytest.fixture
def order(db):
    order = str(uuid4())
    db.create(order)
    return order


@pytest.fixture
def job(order):
    return Holder(id="j", queue="q", kind="k", key=order, request_id=None, fence=5, run_fence=5)


@pytest.fixture
def add(db, order):
    def add(effects=db.receipts, **fields):
        return effects.do(Effect(scope=order, **fields), lambda tx: db.add(tx, order, 1))

    return add
