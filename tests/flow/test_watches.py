import hashlib
import json

import pytest

from tests.flow.rig import Flow, csv, notification

WATCHES = """
[[watch]]
process = "billing"
files = "^invoice"
topic = "projects/sandbox/topics/billing"

[[watch]]
process = "audit"
topic = "projects/sandbox/topics/audit"

[[watch]]
process = "noted only"
"""


@pytest.fixture
def flow(world):
    for topic in ("billing", "audit"):
        world.box.pubsub.create_topic(topic)
    return Flow(world, WATCHES)


def heard(flow, topic):
    messages = [message.json() for message in flow.pubsub.messages(f"projects/sandbox/topics/{topic}")]
    return [(message["batch_id"], [file["path"] for file in message["files"]]) for message in messages]


def test_each_watch_hears_once_of_the_new_files_that_match(flow):
    batch = flow.commit("day", {"invoices.csv": csv(1), "other.csv": csv(2)})
    flow.queue("day")
    flow.queue("day")
    assert heard(flow, "billing") == [(batch, ["invoices.csv"])]
    assert heard(flow, "audit") == [(batch, ["invoices.csv", "other.csv"])]
    message = flow.pubsub.messages("projects/sandbox/topics/billing")[0].json()
    (file,) = message["files"]
    assert (message["process"], message["source_drive"]) == ("billing", "my-drive")
    assert (file["size"], file["md5"]) == (len(csv(1)), hashlib.md5(csv(1)).hexdigest())
    assert file["created_time"] == flow.world.committed("day")["files"][0]["created_time"]


def test_batches_whose_notification_was_overtaken_are_announced_in_order(flow):
    first = flow.commit("day", {"a.csv": csv(1)})
    flow.queue("day")
    second, third = flow.commit("day", {"invoice.csv": csv(2)}), flow.commit("day", {"a.csv": csv(3)})
    flow.queue("day")
    assert heard(flow, "audit") == [(first, ["a.csv"]), (second, ["invoice.csv"]), (third, ["a.csv"])]
    assert heard(flow, "billing") == [(second, ["invoice.csv"])]


def test_a_broken_topic_holds_up_nothing_else_and_loses_nothing(flow):
    batch = flow.commit("day", {"invoice.csv": csv(1)})
    flow.pubsub.denied.add("projects/sandbox/topics/billing")
    reply = flow.preprocess.post(json=notification("day"))
    assert reply["http"] == 502 and "pubsub.publisher" in reply["error"]["message"]
    flow.deliver(*flow.take_messages())
    assert flow.is_parsed("day") and heard(flow, "audit") and not heard(flow, "billing")
    flow.pubsub.denied.clear()
    flow.queue("day")
    assert heard(flow, "billing") == [(batch, ["invoice.csv"])]


@pytest.mark.slow
@pytest.mark.parametrize("corrected", ['topic = "projects/sandbox/topics/billing"', ""])
def test_a_mistyped_topic_repeats_nothing_for_the_others_and_shows_in_status(flow, world, corrected):
    right = 'topic = "projects/sandbox/topics/billing"'
    flow, batches = Flow(world, WATCHES.replace(right, right.replace("billing", "biling"))), []
    for number, folder in enumerate(("day", "day", "night")):
        batches.append(
            (flow.commit(folder, {f"invoice_{number}.csv": csv(number)}), [f"invoice_{number}.csv"])
        )
        flow.sweep()
    flow.sweep()
    assert (heard(flow, "audit"), heard(flow, "billing")) == (batches, [])
    (problem,) = json.loads(world.command("status", "--json", **flow.settings).stdout)["problems"]
    assert (problem["kind"], problem["path"]) == ("watch_failing", "billing")
    assert "3 batch(es)" in problem["detail"] and "topics/biling" in problem["for_operator"]

    flow = Flow(world, WATCHES.replace(right, corrected))
    for _ in range(2):
        flow.sweep()
    of_day = [each for each in heard(flow, "billing") if each != batches[2]]
    assert (len(heard(flow, "billing")), of_day) == ((3, batches[:2]) if corrected else (0, []))
    assert heard(flow, "audit") == batches and world.command("status", **flow.settings).returncode == 0


def test_what_an_earlier_release_has_announced_is_not_announced_again(flow):
    first = flow.commit("day", {"a.csv": csv(1)})
    flow.storage.put("pipeline", "status/day/.announced", b"", {"execution_id": first})
    second = flow.commit("day", {"b.csv": csv(2)})
    flow.sweep()
    assert heard(flow, "audit") == [(second, ["b.csv"])]
