import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, eventually

from onelane import InvalidError, KeyBusyError, LeaseLostError


def lock_info(client):
    return client.get_lock("a")


def test_holders_take_turns_with_rising_fences(client):
    inside, fences = threading.Lock(), []

    def hold(_):
        with client.lock("a") as lock:
            assert inside.acquire(blocking=False)
            fences.append(lock.fence)
            lock.block_for("2ms")
            inside.release()

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(hold, range(20)))
    assert fences == sorted(set(fences))
    assert len(fences) == 20


def test_a_lock_outlasts_its_lease_and_so_does_the_wait_for_it(client, clock):
    def wait():
        with client.lock("a", lease=60) as second:
            return second.stopped

    with ThreadPoolExecutor(1) as thread:
        with client.lock("a", lease=60) as lock:
            waiter = thread.submit(wait)
            eventually(lambda: lock_info(client)["waiting"])
            clock.outlast(lock)
            for patience in (0, "20ms"):
                with pytest.raises(KeyBusyError), client.lock("a", wait=patience):
                    pytest.fail("two holders")
        assert waiter.result() is False
    assert lock.stopped
    with pytest.raises(InvalidError), lock:
        pass


def test_leaving_the_block_tells_of_a_loss_that_it_did_not_see(client):
    with pytest.raises(LeaseLostError), client.lock("a"):
        client.force_release("a", now=True)


def test_an_error_in_the_block_releases_the_lock(client):
    with pytest.raises(ZeroDivisionError), client.lock("a"):
        raise ZeroDivisionError
    assert "holder" not in lock_info(client)


def test_a_holder_that_is_cut_off_is_told(proxied, proxy, clock):
    with pytest.raises(LeaseLostError), proxied.lock("a", lease=60) as lock:
        proxy.rule = lambda path, body: clock.skip(10) or 503 if path.endswith("renew") else None
        clock.skip(10)  # to the first renewal, and each brings on the next
        with pytest.raises(LeaseLostError):
            lock.block_for(PATIENCE)
        assert lock.stopped


def test_a_grant_whose_answer_is_lost_is_found_again(proxied, proxy):
    faults = iter(["drop"])
    proxy.rule = lambda *_: next(faults, None)
    with proxied.lock("a", wait=0) as lock:
        assert lock_info(proxied)["fence"] == lock.fence


async def test_losing_a_lock_cancels_an_async_block(env, clock):
    with pytest.raises(LeaseLostError):
        async with env.async_client.lock("a", lease=60):
            await env.async_client.force_release("a")
            clock.skip(10)
            await asyncio.Event().wait()
    assert not asyncio.current_task().cancelling()


async def test_a_cancelled_waiter_or_holder_keeps_nothing(env, client):
    entered = asyncio.Event()

    async def hold():
        async with env.async_client.lock("a", lease="1h"):
            entered.set()
            await asyncio.Event().wait()

    holder = asyncio.create_task(hold())
    await entered.wait()
    waiter = asyncio.create_task(hold())
    await asyncio.to_thread(eventually, lambda: lock_info(client)["waiting"])
    for task in (waiter, holder):
        task.cancel()
    await asyncio.wait([waiter, holder])
    assert waiter.cancelled() and holder.cancelled()
    async with env.async_client.lock("a", wait=PATIENCE) as lock:
        assert not lock.stopped


def test_holders_share_permits_by_their_weights(client):
    with client.lock("a", permits=3, weight=2) as heavy, client.lock("a", permits=3, wait=0) as light:
        assert [holder["fence"] for holder in lock_info(client)["holders"]] == [heavy.fence, light.fence]
        with pytest.raises(KeyBusyError), client.lock("a", permits=3, wait=0):
            pytest.fail("a fourth permit")
    with pytest.raises(InvalidError, match="weight"):
        client.lock("a", permits=3, weight=4)
