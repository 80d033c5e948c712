import asyncio
import gc
import gzip
import json
import queue
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import httpx
import httpx2
import openai
import pytest
from support import PATIENCE, eventually

import onelane.httpx
import onelane.httpx2
from onelane import InvalidError, KeyBusyError, NotFoundError, TooLargeError

MESSAGES = [{"role": "user", "content": "x" * 400}]
JSON, EVENTS = ({"content-type": kind} for kind in ("application/json", "text/event-stream"))
URL = "http://127.0.0.1/"


def event(data):
    return f"event: {data.get('type', 'message')}\r\ndata: {json.dumps(data)}\r\n\r\n".encode()


USAGE = {"input_tokens": 30, "cache_creation_input_tokens": 5, "cache_read_input_tokens": 900, "output_tokens": 1}
OPENING = event({"type": "message_start", "message": {"usage": USAGE}})
DELTAS = b"".join(event({"type": "message_delta", "delta": {}, "usage": {"output_tokens": n}}) for n in (5, 12))


@pytest.fixture
def gate(client):
    budgets = dict.fromkeys(["input_tokens", "output_tokens", "tokens"], "100000/1h")
    client.update_gate(concurrency=1, budgets=budgets)
    return client.gate()


def budgets(client, figure, key="a"):
    return [budget[figure] for budget in client.get_gate_key(key)["budgets"]]


class Upstream(BaseHTTPRequestHandler):
    """Answers with what the test puts in its queue: a status and headers, chunks, and None."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(self.headers)
        status, headers = self.server.script.get(timeout=PATIENCE)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        while chunk := self.server.script.get(timeout=PATIENCE):
            self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as server:
        server.script, server.seen, server.url = queue.Queue(), [], f"http://127.0.0.1:{server.server_port}"
        server.play = lambda *steps: [server.script.put(step) for step in steps]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Costless:
    def cost(self, body, path):
        return {}

    def used(self, document, before):
        return None


def mocked(gate, answer, **options):
    return httpx.Client(transport=onelane.httpx.GateTransport(gate, httpx.MockTransport(answer), **options))


def test_a_pass_is_renewed_and_settled_once_though_answers_are_lost(gate, client, proxied, proxy, clock):
    lost = set()
    proxy.rule = lambda path, _: None if path in lost else lost.add(path) or "drop"
    with proxied.gate().acquire("a", cost={"input_tokens": 50, "tokens": 7}, lease=60) as turn:
        clock.skip(10)
        eventually(lambda: "/v1/gates/default/renew" in lost)
        clock.outlast(turn)
        assert budgets(client, "reserved") == [50, 0, 7]
        with pytest.raises(InvalidError, match=r"used\.tokens"):
            turn.use({"tokens": -1})
        turn.use({"input_tokens": 10})
    assert budgets(client, "used") == [10, 0, 7]
    with pytest.raises(InvalidError):
        turn.use({"tokens": 1})


def test_a_pool_goes_around_a_held_or_paused_key(gate, client):
    client.update_gate_keys("b", paused=True)
    with gate.acquire(["a", "b"]) as turn:
        assert turn.key == "a"
        turn.hold("10m")
    with pytest.raises(KeyBusyError), gate.acquire(["a", "b"], wait="20ms"):
        pytest.fail("it passed")
    with pytest.raises(TooLargeError, match=r"cost\.tokens"), gate.acquire("a", cost={"tokens": 10**6}):
        pytest.fail("it passed")
    assert sorted(key["waits_for"] for key in client.gate_keys()) == ["hold", "paused"]
    client.clear_hold("a")
    client.update_gate(mode="throttle", concurrency=None, budgets=None)
    with gate.acquire("a") as turn:
        assert (turn.fence, turn.stopped) == (0, False)
    client.delete_gate("default", force=True)
    with pytest.raises(NotFoundError):
        client.get_gate()


def test_a_pool_takes_its_preferred_key_until_the_service_says_that_it_is_spent(gate, client):
    def echo(request):
        return httpx.Response(200, text=request.headers["account"])

    options = {"meter": Costless(), "prefer": lambda _, body: body["to"], "headers": lambda key: {"account": key}}
    http = mocked(gate, echo, key=["a", "b"], **options)
    assert "".join(http.post(URL, json={"to": key}).text for key in "aaaabbbb") == "aaaabbbb"
    with gate.acquire(["a", "b"], prefer="a") as turn:
        turn.remaining({"tokens": 4})
    with gate.acquire(["a", "b"], prefer="a", cost={"tokens": 5}) as turn:
        assert (budgets(client, "used"), turn.key) == ([0, 0, 99_996], "b")


def test_gates_are_listed_by_name(client):
    assert list(client.gates()) == []
    made = [client.update_gate(name, concurrency=1) for name in ("llm.a", "llm.b", "mail")]
    assert (list(client.gates()), list(client.gates("llm."))) == (made, made[:2])


async def test_with_no_meter_a_budget_of_tokens_refuses_requests_and_another_is_warned_of(gate, client, clock, caplog):
    sent = []

    def answer(request):
        sent.append(request)
        return httpx.Response(200)

    client.update_gate(budgets={"images": "9/1h", "requests": "9/1h"})
    http = mocked(gate, answer, key=lambda request, _: request.url.path[-1])
    for key in "ab":
        http.get(URL + key)
    assert caplog.text.count("not charged to the budget images") == 1

    client.update_gate_keys(["a", "c"], budgets={"requests": "9/1h", "tokens": "9/1h"})
    for key, later in [("c", 0), ("c", 0), ("a", 6)]:
        clock.skip(later)
        with pytest.raises(InvalidError, match=r"^meter: .*budget tokens of gate default"):
            http.get(URL + key)
    transport = onelane.httpx.AsyncGateTransport(gate, httpx.MockTransport(answer), key="c")
    with pytest.raises(InvalidError, match=r"^meter"):
        await httpx.AsyncClient(transport=transport).get(URL)
    assert (len(sent), budgets(client, "used", "c")) == (2, [0, 0])
    client.update_gate_keys("a", mode="off")
    http.get(URL + "a")


def test_a_call_that_runs_no_model_is_not_charged_the_usage_that_it_fetches(gate, client):
    stored = {"usage": {"input_tokens": 900, "output_tokens": 70}}
    http = mocked(gate, lambda _: httpx.Response(200, json=stored), key="a", meter="openai")
    http.get(URL + "v1/batches/1")
    http.post(URL + "v1/responses/1/cancel", json={})
    assert budgets(client, "used") == [0, 0, 0]


def test_openai_gives_back_none_of_the_max_tokens(gate, client):
    answer = {"usage": {"prompt_tokens": 9, "completion_tokens": 4}}
    http = mocked(gate, lambda _: httpx.Response(200, json=answer), key="a", meter="openai")
    http.post(URL, json={"max_tokens": 500})
    assert budgets(client, "used") == [9, 4, 500]


def test_anthropic_keeps_its_pass_until_the_stream_ends(gate, client, upstream):
    http = httpx2.Client(transport=onelane.httpx2.GateTransport(gate, key="a", meter="anthropic"))
    with anthropic.Anthropic(base_url=upstream.url, api_key="k", http_client=http) as llm:
        upstream.play((200, EVENTS), OPENING)
        stream = llm.messages.create(model="m", max_tokens=500, messages=MESSAGES, stream=True)
        assert budgets(client, "reserved") == [104, 500, 604]
        upstream.play(*(bytes([byte]) for byte in DELTAS), None)
        assert len(list(stream)) == 3
        assert budgets(client, "used") == [35, 12, 47]

        upstream.play((200, EVENTS), OPENING)
        with llm.messages.create(model="m", max_tokens=500, messages=MESSAGES, stream=True) as stream:
            next(stream)
        upstream.play(None)
        assert budgets(client, "used") == [35 + 35, 12 + 500, 47 + 604]


async def test_openai_retries_a_429_on_another_account_of_the_pool(gate, client, upstream):
    transport = onelane.httpx.AsyncGateTransport(
        gate, key=lambda _, body: body["model"].split("+"), meter="openai", headers=lambda key: {"authorization": key}
    )
    usage = {"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13}
    upstream.play((429, {"x-ratelimit-reset-tokens": "6m", "x-ratelimit-remaining-tokens": "0"}), None)
    upstream.play(
        (200, JSON | {"content-encoding": "gzip"}), gzip.compress(json.dumps({"usage": usage}).encode()), None
    )
    http = httpx.AsyncClient(transport=transport)
    async with openai.AsyncOpenAI(base_url=upstream.url, api_key="k", http_client=http) as llm:
        assert (await llm.chat.completions.create(model="a+b", messages=MESSAGES)).usage.total_tokens == 13
    refused, served = (headers["authorization"] for headers in upstream.seen)
    assert [budgets(client, "used", key) for key in (refused, served)] == [[0, 0, 0], [9, 4, 13]]
    assert client.get_gate_key(refused)["status"] == "held"


async def test_a_cancelled_call_keeps_nothing_and_one_that_waited_pays_nothing(gate, client, upstream):
    transport = onelane.httpx2.AsyncGateTransport(gate, key="a", meter="anthropic")
    async with httpx2.AsyncClient(transport=transport, timeout=PATIENCE) as http:
        upstream.play((200, EVENTS))
        calls = [asyncio.create_task(http.post(upstream.url, json={"max_tokens": 3})) for _ in range(2)]
        await asyncio.to_thread(eventually, lambda: upstream.seen and client.get_gate_key("a")["backlog"])
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)
    upstream.play(None)
    async with gate.acquire("a", wait=PATIENCE):
        eventually(lambda: budgets(client, "used") == [1, 3, 4])


def test_each_way_of_asking_for_a_pause_holds_the_key(gate, client):
    client.update_gate(budgets=None)
    date = {"date": "Tue, 01 Jan 2030 00:00:00 GMT"}
    for number, (status, headers, minutes) in enumerate(
        [
            (429, {"retry-after": "600"}, 10),
            (529, {"retry-after-ms": "300000", "retry-after": "600"}, 5),
            (503, {"retry-after": "Tue, 01 Jan 2030 00:07:00 GMT"} | date, 7),
            (429, {"anthropic-ratelimit-input-tokens-reset": "2030-01-01T00:04:00Z"} | date, 4),
            (429, {"x-ratelimit-reset-requests": "1h", "x-ratelimit-reset-tokens": "3m"}, 3),
            (429, {"retry-after": "86400"}, 15),
            (429, {}, 2),
            (500, {"retry-after": "600"}, 0),
        ]
    ):
        answer = httpx.Response(status, headers=headers, json={"error": {"details": [{"retryDelay": "120s"}]}})
        began = datetime.now(UTC)
        assert mocked(gate, lambda _, answer=answer: answer, key=str(number)).get(URL).json() == answer.json()
        until = datetime.fromisoformat(client.get_gate_key(str(number)).get("until", began.isoformat()))
        assert (until - began).total_seconds() // 60 == minutes, headers


class OwnMeter:
    def cost(self, body, path):
        return {"tokens": 9}

    def used(self, document, before):
        return {"tokens": before.get("tokens", 0) + document["spent"]}


def test_chunks_of_gemini_an_image_and_a_meter_of_ones_own_are_counted(gate, client):
    def chunk(count, reason=None):
        usage = {"promptTokenCount": 7, "candidatesTokenCount": count, "thoughtsTokenCount": 3}
        return {"candidates": [{"finishReason": reason}], "usageMetadata": usage}

    for key, meter, headers, content, want in [
        ("whole", "gemini", JSON, json.dumps([chunk(1), chunk(2, "STOP")]), [7, 5, 12]),
        ("cut", "gemini", EVENTS, event(chunk(1)), [7, 1024, 2624]),
        ("own", OwnMeter(), {"content-type": "application/x-ndjson"}, '{"spent": 1}\n{"spent": 2}', [0, 0, 3]),
    ]:
        answer = httpx.Response(200, headers=headers, content=content)
        http = mocked(gate, lambda _, answer=answer: answer, key=key, meter=meter)
        http.post(URL, json={"contents": [{"inlineData": {"data": "A" * 10**6}}]})
        assert budgets(client, "used", key) == want
    with pytest.raises(InvalidError, match="meter"):
        mocked(gate, print, key="a", meter="claude")


def test_a_response_that_fails_or_is_dropped_gives_up_its_pass(gate, client):
    def fail(_):
        raise httpx.ReadError("reset")

    client.update_gate(budgets=None)
    with pytest.raises(httpx.ReadError):
        mocked(gate, fail, key="a").get(URL)
    http = mocked(gate, lambda _: httpx.Response(200, content=map(fail, "a")), key="a", wait=0)
    broken = http.send(http.build_request("GET", URL), stream=True)
    with pytest.raises(httpx.ReadError):
        broken.read()
    dropped = http.send(http.build_request("GET", URL), stream=True)
    assert client.get_gate_key("a")["running"] == 1
    del dropped
    gc.collect()
    eventually(lambda: "running" not in client.get_gate_key("a"))
