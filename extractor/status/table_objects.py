"""Compares the objects that readers read with the catalog that says what they should be."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject, generation_of
from extractor.publish.datasets import Published, wanted_copies
from extractor.publish.inventory import version_of
from extractor.status.problems import Problem
from extractor.store import layout
from extractor.store.catalog import Catalog

_FIX = "Run `drive-extractor process`, which puts this right. A deployment's next sweep does the same."


def is_exposed(committed: StoredObject, exposed: StoredObject | None) -> bool:
    """Whether all that is derived from the catalog has been brought up to it."""
    return bool(exposed and version_of(exposed) >= version_of(committed))


@dataclass(frozen=True)
class TableObjects:
    """The objects that readers read, listed at a time when no commit was being exposed."""

    catalog_generation: int
    objects: dict[str, StoredObject]

    @classmethod
    def find(cls, cloud: Cloud) -> "TableObjects | None":
        """List the objects. Returns None if a commit is under way, since objects then come and go."""
        pipeline = cloud.pipeline
        committed, exposed = in_parallel(pipeline.stat, [layout.CATALOG, layout.EXPOSED])
        if not (committed and is_exposed(committed, exposed)):
            return None
        checked = layout.PARSED, layout.OUTPUTS
        prefixes = *checked, layout.VIEWS, layout.SCHEMAS
        listings = in_parallel(lambda prefix: [*pipeline.list(prefix, need_md5=prefix in checked)], prefixes)
        if generation_of(pipeline.stat(layout.CATALOG)) != committed.generation:
            return None
        return cls(committed.generation, {each.name: each for listed in listings for each in listed})

    def compare_with(self, catalog: Catalog) -> Iterator[Problem]:
        """A problem for each dataset that has lost objects, or has some that do not belong to it."""
        if catalog.generation != self.catalog_generation:
            return
        tables: dict[str, Published] = defaultdict(list)
        for folder, entry, table in catalog.published():
            tables[table.dataset].append((folder, entry, table))
        in_parsed: dict[str, set[str]] = defaultdict(set)
        for name in (name for name in self.objects if name.startswith(layout.PARSED)):
            in_parsed[name.split("/")[1]].add(name)
        for name, dataset in catalog.datasets.items():
            copies = wanted_copies(catalog, name, tables[name])
            outputs = {
                each.output: catalog.folders[folder].outputs[each.output]
                for folder, _, table in tables[name]
                for each in table.slices or ()
            }
            outputs |= {copy: outputs[output] for copy, (_, output) in copies.items()}
            needed = set(outputs)
            if dataset.columns:
                needed |= (
                    {layout.view(name)} if dataset.history_of else {layout.view(name), layout.schema(name)}
                )
            lost = needed - self.objects.keys()
            lost |= {
                each for each in outputs.keys() - lost if not outputs[each].has_bytes_of(self.objects[each])
            }
            for code, names, what in (
                ("objects_lost", lost, "have gone or been replaced"),
                ("stray_objects", in_parsed[name] - copies.keys(), "do not belong there"),
            ):
                if names:
                    detail = f"{len(names):,} object(s) {what}, such as {min(names)}."
                    yield Problem(
                        kind="tables_damaged", code=code, dataset=name, detail=detail, for_operator=_FIX
                    )
