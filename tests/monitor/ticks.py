"""The `monitor` function as Cloud Scheduler calls it, on a clock that the test moves."""

import json
from datetime import UTC, datetime, timedelta

from tests.harness import push

MEMORY = "state/monitor/memory.json"
MINUTE, HOUR, DAY = 60, 3600, 86400


class Monitor:
    def __init__(self, world, queued=False, **settings):
        """With `queued`, messages wait in EXTRACT_TOPIC until `deliver` is called."""
        self.world, self.topic, self._delivered = world, None, 0
        if queued:
            self.topic = settings["EXTRACT_TOPIC"] = world.box.pubsub.create_topic("extract")
        # Ahead of the real clock, which would otherwise set the pace.
        self.time = datetime.now(UTC) + timedelta(minutes=10)
        self.settings = settings
        self.restart()

    def restart(self, **settings):
        self.settings |= settings
        self.function = self.world.function("monitor", **self.settings)

    def tick(self, after=5 * MINUTE):
        self.time += timedelta(seconds=after)
        return self.at(self.time)

    def at(self, time):
        self.function.app.config["CLOCK"] = lambda: max(time, datetime.now(UTC))
        return self.function.post()

    def states(self, after=5 * MINUTE):
        return {name: folder["state"] for name, folder in self.folders(after).items()}

    def folders(self, after=5 * MINUTE):
        reply = self.tick(after)
        assert (reply["status"], reply["http"]) == ("success", 200), reply
        return {folder["name"]: folder for folder in reply["folders"]}

    def settle(self):
        """One tick to see, and one to take."""
        self.tick()
        return self.folders()

    @property
    def messages(self):
        return [message.json() for message in self.world.box.pubsub.messages(self.topic)]

    def deliver(self, **settings):
        """The replies of `extract` to the messages that have not been delivered yet."""
        extract = self.world.function("extract", **(self.settings | settings))
        waiting, self._delivered = self.messages[self._delivered :], len(self.messages)
        return [extract.post(json=push(message)) for message in waiting]


def commits(world, folder):
    name = f"status/{folder}/.success"
    return sum(change[0] == "write" and change[1:3] == ("archival", name) for change in world.storage.history)


def hold_lease(world, folder, seconds):
    """The lease of a run that is alive, or with negative `seconds`, of one that has died."""
    now = datetime.now(UTC)
    holder = {"execution_id": "00000000-0000-4000-8000-000000000000", "folder_id": folder.id}
    times = {"started_at": now.isoformat(), "expires_at": (now + timedelta(seconds=seconds)).isoformat()}
    world.storage.put("pipeline", f"state/leases/{folder.name}", b"", holder | times)


def register(world, *arguments, **settings):
    result = world.command("batches", *arguments, "--json", **settings)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["folders"]
