"""More deliveries of one job at a time than a file has tries."""

from extractor.parse.worker import MAX_TRIES
from tests.flow.rig import csv
from tests.harness import on


def test_deliveries_that_are_only_slow_do_not_get_a_healthy_file_failed(flow):
    """Each is overtaken by the next before it has stored its rows, until no try is left."""
    flow.commit("day", {"orders.csv": csv(1)})
    (job,) = flow.queue("day")
    endings = []

    def overtake(_):
        reply = flow.parse.post(json=job.envelope())
        endings.append((reply["status"], reply["http"], flow.holds("day")))

    flow.faults.before(on("upload", "outputs/"), overtake, MAX_TRIES)
    flow.deliver(job)
    assert endings[0] == ("in_progress", 409, {})
    assert flow.column("orders") == [1] and flow.is_parsed("day")
