"""Publishing, and pushing to a real function."""

import base64
import json
import textwrap

import pytest
import requests

from extractor.base.errors import SettingsError
from extractor.sandbox.functions import serve_function


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("function") / "main.py"
    path.write_text(
        textwrap.dedent("""
        def receive(request):
            succeeds_on = int(request.json["message"].get("attributes", {}).get("succeeds_on", 1))
            return request.json, 200 if request.json["deliveryAttempt"] >= succeeds_on else 409
        """)
    )
    return path


@pytest.fixture(scope="module")
def function(source):
    with serve_function("receive", {}, source) as function:
        yield function


def publish(box, topic, *messages):
    return requests.post(f"{box.origin('pubsub')}/v1/{topic}:publish", json={"messages": messages})


def test_publishing_is_checked(box):
    topic, message = box.pubsub.create_topic("extract"), {"data": base64.b64encode(b'{"a": 1}').decode()}
    assert publish(box, topic, message).json() == {"messageIds": ["1"]}
    for bad in ({}, {"data": "not base64"}, {"attributes": {"hop": 1}}):
        assert publish(box, topic, message, bad).status_code == 400
    assert publish(box, f"{topic}-missing", message).status_code == 404
    box.pubsub.denied.add(topic)
    assert publish(box, topic, message).status_code == 403
    assert [each.json() for each in box.pubsub.messages(topic)] == [{"a": 1}]


def test_a_message_comes_again_until_acknowledged_or_dead(box, function):
    topic = box.pubsub.create_topic("extract")
    subscription = box.pubsub.subscribe(topic, function.url, max_attempts=3, min_backoff=0.001)
    publish(box, topic, {"attributes": {"succeeds_on": "2"}}, {"attributes": {"succeeds_on": "9"}})
    box.pubsub.wait_until_idle()
    outcomes = sorted((each.message.id, each.attempt, each.status) for each in subscription.deliveries)
    assert outcomes == [("1", 1, 409), ("1", 2, 200), ("2", 1, 409), ("2", 2, 409), ("2", 3, 409)]
    assert [message.id for message in subscription.dead_letters] == ["2"]


def test_messages_come_twice_and_out_of_order(box, function):
    topic = box.pubsub.create_topic("extract")
    subscription = box.pubsub.subscribe(
        topic, function.url, duplicate_rate=1, shuffle_seconds=0.2, concurrency=1
    )
    publish(box, topic, *[{"data": "e30="}] * 10)
    box.pubsub.wait_until_idle()
    order = [int(each.message.id) for each in subscription.deliveries]
    assert order != sorted(order) == sorted([*range(1, 11)] * 2)


def test_a_write_under_the_prefix_is_announced(box, function):
    topic = box.pubsub.create_topic("markers")
    subscription = box.pubsub.subscribe(topic, function.url)
    box.storage.notify("archival", topic)
    box.storage.put("archival", "raw/day/a.csv", b"")
    box.storage.put("archival", "status/day/.success", b"", {"execution_id": "1"})
    box.pubsub.wait_until_idle()
    [message] = [json.loads(each.body)["message"] for each in subscription.deliveries]
    assert message["attributes"]["objectId"] == "status/day/.success"
    assert json.loads(base64.b64decode(message["data"]))["metadata"] == {"execution_id": "1"}


def test_pushes_stay_on_loopback(box):
    with pytest.raises(ValueError, match="loopback"):
        box.pubsub.subscribe(box.pubsub.create_topic("extract"), "https://function.invalid")


def test_a_function_that_cannot_start_says_why(source):
    with pytest.raises(SettingsError, match="absent"), serve_function("absent", {}, source):
        pass
