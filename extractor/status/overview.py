"""Reads, side by side, the few objects and listings that say how every folder stands."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from extractor.base.threads import Pool
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.monitor.memory import Memory, read_memory
from extractor.status.stops import Stop, list_stops
from extractor.status.uncatalogued import stops_in_manifests
from extractor.store import layout
from extractor.store.catalog import Catalog, Folder
from extractor.store.commits import Marker, list_markers, read_manifest
from extractor.store.leases import list_leases
from extractor.store.manifest import Manifest


@dataclass(frozen=True)
class Overview:
    """What the buckets say of all folders at one moment.

    `stops` is keyed by object name, and the other mappings by a folder's stored name.
    """

    cloud: Cloud
    time: datetime
    catalog: Catalog
    memory: Memory
    markers: dict[str, Marker]
    parsed: dict[str, str | None]
    """The batch that each `.parsed` names."""
    leases: dict[str, StoredObject]
    bound_ids: dict[str, str]
    """The Drive ID of each folder that a run has started on."""
    stops: dict[str, Stop]
    _manifests: dict[tuple[str, str], Manifest] = field(default_factory=dict)

    @classmethod
    def read(cls, cloud: Cloud) -> Self:
        archive, pipeline = cloud.archive, cloud.pipeline
        with Pool(6) as pool:
            memory, leases = pool.submit(read_memory, pipeline), pool.submit(list_leases, pipeline)
            markers, stops = pool.submit(list_markers, archive), pool.submit(list_stops, pipeline)
            parsed = pool.submit(lambda: [*pipeline.list(layout.STATUS, layout.parsed_marker("*"))])
            bindings = pool.submit(lambda: [*archive.list(layout.FOLDERS, need_md5=False)])
            catalog = Catalog.read(pipeline)
        by_folder = {marker.folder: marker for marker in markers.result()}
        return cls(
            cloud=cloud,
            time=datetime.now(UTC),
            catalog=catalog,
            memory=memory.result(),
            markers=by_folder,
            parsed={each.name.split("/")[1]: each.metadata.get("execution_id") for each in parsed.result()},
            leases=leases.result(),
            bound_ids={
                each.metadata["folder"]: each.name.removeprefix(layout.FOLDERS)
                for each in sorted(bindings.result(), key=lambda each: each.created)
            },
            stops=({} if catalog.generation else stops_in_manifests(archive, by_folder)) | stops.result(),
        )

    def catalogued(self, folder: str) -> Folder | None:
        """The folder as the catalog has it, unless a later batch is still on its way there."""
        found, marker = self.catalog.folders.get(folder), self.markers.get(folder)
        return None if found and marker and not found.covers(marker) else found

    def manifest(self, folder: str, execution_id: str) -> Manifest:
        """Return a run's manifest, which is read at most once."""
        if (folder, execution_id) not in self._manifests:
            self._manifests[folder, execution_id] = read_manifest(self.cloud.archive, folder, execution_id)
        return self._manifests[folder, execution_id]
