"""CONFIG_OBJECT: the rules reach warm functions from a bucket."""

import os
import tempfile
from unittest import mock

import pytest

from extractor.sandbox.functions import isolated_environment
from tests.flow.rig import Flow, notification, sheet

NAME = "config/extractor.toml"
AS_TEXT = b'[[env.prod.dataset]]\ntypes = { amount = "string" }'


@pytest.fixture
def flow(world):
    world.storage.create_bucket("source")
    world.storage.put("source", NAME, b"[env.prod]")
    flow = Flow(world, EXTRACTOR_CONFIG=None, EXTRACTOR_ENV="prod", CONFIG_OBJECT=f"gs://source/{NAME}")
    flow.run("day", {"sales.csv": sheet("n,amount", "1,20")})
    # An instance keeps its environment, and reads it again with each edit.
    with mock.patch.dict(os.environ, isolated_environment(world.env(**flow.settings)), clear=True):
        yield flow


@pytest.mark.slow
def test_warm_functions_follow_an_edit_and_its_undoing(flow, world):
    for config, amount in ((AS_TEXT, "20"), (b"[env.prod]", 20)):
        world.storage.put("source", NAME, config)
        flow.sweep()
        assert flow.column("sales", "amount") == [amount]


def test_an_edit_between_a_job_and_its_delivery_mixes_no_types(flow, world):
    flow.commit("next", {"sales.csv": sheet("n,amount", "2,30")})
    jobs = flow.queue("next")
    world.storage.put("source", NAME, AS_TEXT)
    flow.deliver(*jobs)
    assert flow.column("sales", "amount") == ["20", "30"]


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda storage: storage.delete("source", NAME), "config_unreadable"),
        (lambda storage: storage.delete_bucket("source"), "config_unreadable"),
        (lambda storage: storage.deny("source", "storage.objects.get"), "config_unreadable"),
        (lambda storage: storage.put("source", NAME, b"[[dataset"), "bad_setting"),
    ],
    ids=["missing", "no bucket", "denied", "broken"],
)
def test_rules_that_cannot_be_read_change_nothing_and_keep_the_message(flow, world, damage, code):
    flow.commit("next", {"sales.csv": sheet("n,amount", "2,30")})
    damage(world.storage)
    world.storage.history.clear()

    reply = flow.preprocess.post(json=notification("next"))

    assert (reply["error"]["code"], world.storage.history) == (code, []) and reply["http"] >= 500
    assert "extractor.toml" in reply["error"]["message"] and "PARENT" not in reply["error"]["message"]
    assert "objectUser" not in reply["error"]["message"], "No function may be able to change the rules."
    assert tempfile.gettempdir() not in reply["error"]["message"]
