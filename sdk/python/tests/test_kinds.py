import enum
import math
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal, NotRequired, Required, TypedDict
from uuid import UUID

import pydantic
import pytest

from onelane import Client, InvalidError, Kind


class Unit(enum.Enum):
    BOX = "box"


class Extra(TypedDict):
    note: str
    day: NotRequired[date]


@dataclass(frozen=True)
class Line:
    price: Decimal
    unit: Unit
    parts: list["Line"] = field(default_factory=list)


@dataclass
class Order:
    id: UUID
    at: datetime | None
    lines: tuple[Line, ...]
    extra: dict[str, Extra]
    mode: Literal["fast", "slow"] = "fast"
    weight: float = 1
    anything: Any = None


class Model(pydantic.BaseModel):
    user: str = pydantic.Field(alias="userName")
    at: datetime | None = None
    score: float = 0
    secret: pydantic.SecretStr | None = None
    anything: Any = None


ORDER = Kind("order", Order, key=lambda order: str(order.id), queue="orders", max_attempts=3)
MODEL = Kind("model", Model, key=lambda model: model.user)
LINE = Line(Decimal("1.10"), Unit.BOX, [Line(Decimal(2), Unit.BOX)])
SAMPLE = Order(UUID(int=7), datetime.now(UTC), (LINE,), {"a": {"note": "n", "day": date(2030, 1, 2)}})


@pytest.mark.parametrize(("kind", "payload"), [(ORDER, SAMPLE), (MODEL, Model(userName="ada", at=datetime.now(UTC)))])
def test_a_payload_reaches_its_handler_as_it_was(env, kind, payload):
    seen = []
    job = env.run(kind, payload, lambda job: seen.append(job.payload))
    assert seen == env.enqueued(kind) == [payload]
    assert job["key"] in (str(SAMPLE.id), "ada")


def test_a_kind_gives_its_queue_and_options_unless_the_call_does(client):
    plain, changed = client.enqueue(ORDER, SAMPLE), client.enqueue(ORDER, SAMPLE, max_attempts=9, key="other")
    client.worker({ORDER: lambda job: [job.queue, job.key, job.max_attempts]}, drain=True).run()
    assert client.result(plain.id) == ["orders", str(SAMPLE.id), 3]
    assert client.result(changed.id) == ["orders", "other", 9]


@pytest.mark.parametrize(
    ("kind", "payload", "path"),
    [
        (ORDER, {"id": 1}, "payload"),
        (ORDER, replace(SAMPLE, id="7"), "payload.id"),
        (ORDER, replace(SAMPLE, weight=True), "payload.weight"),
        (ORDER, replace(SAMPLE, weight=math.nan), "payload.weight"),
        (ORDER, replace(SAMPLE, mode="other"), "payload.mode"),
        (ORDER, replace(SAMPLE, anything={1}), "payload.anything"),
        (ORDER, replace(SAMPLE, lines=(replace(LINE, unit="box"),)), "payload.lines[0].unit"),
        (ORDER, replace(SAMPLE, extra={"a": {}}), "payload.extra.a.note"),
        (ORDER, replace(SAMPLE, extra={"a": {"note": "", "typo": 1}}), "payload.extra.a.typo"),
        (ORDER, replace(SAMPLE, extra={"a": {"note": "", "day": datetime.now(UTC)}}), "payload.extra.a.day"),
        (Kind("k", str | UUID), UUID(int=1), "payload"),
        (Kind("k", int, key=lambda n: n), 1, "key"),
        (MODEL, Model(userName="a", score=math.nan), "payload.score"),
        (MODEL, Model(userName="a", anything=[math.inf]), "payload.anything"),
        (MODEL, Model(userName="a", secret="hunter2"), "payload.secret"),
    ],
)
def test_a_payload_that_would_not_come_back_is_refused(kind, payload, path):
    with pytest.raises(InvalidError) as refusal:
        Client("http://127.0.0.1:1").enqueue(kind, payload)
    assert refusal.value.field.startswith(path)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("kind", "path"), [(ORDER, "payload.id"), (MODEL, "payload.userName")])
def test_a_stored_payload_that_does_not_fit_fails_at_once(env, kind, path):
    job = env.client.enqueue(kind.name, {"other": 1})
    env.work({kind: pytest.fail})
    stored = env.client.get_job(job.id)
    assert (stored["state"], stored["errors"][0]["code"]) == ("failed", "bad_payload")
    assert stored["errors"][0]["message"].startswith(path)


@pytest.mark.parametrize(
    "hint",
    [
        set[int],
        bytes,
        dict[int, str],
        list[Line | complex],
        "Line",
        Literal[Unit.BOX],
        enum.Enum("Size", {"A4": (210, 297)}),
    ],
)
def test_a_type_that_json_cannot_carry_is_refused_with_its_kind(hint):
    with pytest.raises(InvalidError, match=r"^payload: needs the type"):
        Kind("k", hint)


def test_a_field_from_a_newer_producer_is_ignored():
    assert Kind("k", Line).decode({"price": "2", "unit": "box", "colour": "red"}) == Line(Decimal(2), Unit.BOX)


def test_a_typed_dict_with_postponed_annotations_knows_its_optional_keys():
    class Note(TypedDict):
        text: "str"
        day: "NotRequired[date]"

    class Patch(TypedDict, total=False):
        id: "Required[int]"

    assert Kind("k", Note).decode({"text": "a"}) == {"text": "a"}
    with pytest.raises(InvalidError, match="missing"):
        Kind("k", Patch).decode({})
