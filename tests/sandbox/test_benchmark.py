"""The benchmarks' figures count only if their checks and their proxy can be trusted."""

import io
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests

from benchmarks.end_to_end import Batch, check_tables
from benchmarks.measure import RunFailedError
from benchmarks.mirror.cases import Case
from benchmarks.mirror.check import PREFIX, check_mirror
from benchmarks.mirror.rig import open_rig
from benchmarks.parse_inputs import CSV_ROW_BYTES


@pytest.fixture
def rig():
    with open_rig(Case("one file", {"a/b.bin": 300_000})) as rig:
        yield rig


def test_the_check_notices_missing_short_and_changed_files(rig):
    storage, data = rig.box.storage, rig.expected["a/b.bin"].content.read()
    storage.put("archival", f"{PREFIX}a/b.bin", data)
    with pytest.raises(RunFailedError, match="missing from pipeline"):
        check_mirror(storage, rig.expected)
    for wrong in (data[: 256 * 1024], data[:-1] + bytes([data[-1] ^ 1])):
        storage.put("pipeline", f"{PREFIX}a/b.bin", wrong)
        with pytest.raises(RunFailedError, match="differs"):
            check_mirror(storage, rig.expected)
    storage.put("pipeline", f"{PREFIX}a/b.bin", data)
    check_mirror(storage, rig.expected)


def test_the_proxy_answers_for_google_and_refuses_the_rest(rig):
    session = requests.Session()
    session.trust_env, session.verify, session.proxies = (
        False,
        str(rig.authority),
        {"https": rig.box.proxy_url},
    )
    assert session.get("https://storage.googleapis.com/storage/v1/b/archival").json()["name"] == "archival"
    with pytest.raises(requests.exceptions.ProxyError, match="403"):
        session.get(rig.box.origin("storage"))


def test_the_check_of_tables_notices_lost_doubled_and_untyped_rows(rig):
    def check(orders, day=date(2027, 1, 1)):
        pq.write_table(pa.table({"order_id": orders, "ordered": [day] * len(orders)}), file := io.BytesIO())
        rig.box.storage.put("pipeline", "parsed/orders.parquet", file.getvalue())
        check_tables(rig, Batch("two rows", 1, 2 * CSV_ROW_BYTES))

    check([1, 2])
    for orders in ([1], [1, 1], [1, 2, 2]):
        with pytest.raises(RunFailedError, match="of 2 orders"):
            check(orders)
    with pytest.raises(RunFailedError, match="not typed"):
        check([1, 2], "2027-01-01")
