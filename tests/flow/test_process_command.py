import json

from tests.flow.rig import Flow


def test_process_takes_each_folder_in_turn_and_says_each_thing_once(world):
    flow = Flow(world)
    assert "No folder is mirrored" in world.command("process").stdout
    for day, count in (("d1", "1"), ("d2", "oops"), ("d3", "3")):
        flow.commit(day, {"stock.csv": f"Stock list\n\nitem,count\nbolt,{count}\n".encode()})
    first = world.command("process")
    assert (first.returncode, first.stdout.count("Left out line 1")) == (1, 1)
    assert all(text in first.stdout for text in ("2 done, 1 failed", "'oops'", "extractor.toml"))
    replies = json.loads(world.command("process", "--json").stdout)
    assert [reply["status"] for reply in replies] == ["skipped", "failed", "skipped"]
