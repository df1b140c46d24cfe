"""Makes small files awkward, reads them, and prints what each one cost. `test_fuzz` runs it as a process.

python -m tests.tables.fuzzing FILE_NAME FIRST_SEED LAST_SEED
"""

import io
import json
import random
import re
import sys
import time
import zipfile
from pathlib import Path

from extractor.base.errors import DataError
from tests.tables.files import old_workbook, read, workbook

PUMPED_BYTES = 100_000
START_OF_A_TAB = b"\x09\x08\x10\x00"
REPORT = (
    'Sales report,,,\n\nday,shop,amount,share\n,,EUR,\nNorth:,,,\n2026-01-15,"Lee, Ann","$1,219.90",15%\n'
    "2026-01-16,Bo,(5.00),8%\nSubtotal,,1214.90,\n1/17/26,Cy,7.25,1%\n,,7.25,\nTotal,,1222.15,\n\n"
    "Source: the tills\n"
)
SAMPLES = {
    "t.csv": REPORT.encode(),
    "t.tsv": b'id\tnote\tn\n1\t"a \\"b\\" c"\t2.5\n2\t="007"\t3\n3\t"two\nlines"\t4\n',
    "t.txt": b"name;n;at\nAnn;1,5;09:30\nBo;2,25;10:15\nSumme;3,75;\n",
    "t.prn": "id  town   n    \n--- ------ -----\n1   Bern   12.50\n2   Zürich  3.00\n".encode(),
    "page.xls": b"<html><table><tr><th>name<th colspan=2>n<tr>"
    b"<td rowspan=2>a.b<td>1<td>3<tr><td>2<br>x</table>",
    "old.xls": b'<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">'
    b'<Worksheet Name="a"><Table><Row><Cell><Data Type="String">n</Data></Cell></Row>'
    b'<Row Index="3" Span="1">'
    b'<Cell Index="2" MergeDown="1"><Data Type="Number">1.5</Data></Cell></Row>'
    b"</Table></Worksheet></Workbook>",
    "t.xlsx": workbook(["shop", "n"], ["a", 1.5], ["b", 2], [], ["Total", "=SUM(B2:B3)"]),
    "binary.xls": old_workbook(
        {(0, 0): "shop", (0, 1): "n", (1, 0): "a", (1, 1): 1.2345, (2, 1): 2, (2, 2): 3}
    ),
    "t.json": b'// page 1\n[{"id": 1, "tags": ["a", "b"], "at": {"day": "2026-01-15", "n": 1.5}}, {"id": 2}]',
    "t.jsonl": b'{"id": 1, "m": [[1.5], [2]], "s": "a\\u00e9"}\n{"id": 2, "o": {"k": null}, "s": "007"}\n',
    "t.xml": b'<rows><row id="1"><zip>01067</zip><tag>a</tag><tag>b</tag></row>'
    b'<row id="2"><n>1.5</n></row></rows>',
}
OPTIONS = {"t.prn": {"widths": [4, 7, 5]}, "t.xlsx": {"require_formula_results": False}}


def pumped(data, dice):
    """With one piece repeated many times, which is what makes a pattern backtrack or a loop quadratic."""
    start = dice.randrange(len(data))
    piece = data[start : start + dice.choice([1, 1, 2, 5, 20, 60])]
    return data[:start] + piece * (PUMPED_BYTES // len(piece)) + data[start:]


def with_a_line_repeated(data, dice):
    lines = data.splitlines(keepends=True)
    start = dice.randrange(len(lines))
    piece = b"".join(lines[start : start + dice.randint(1, 3)])
    return b"".join([*lines[:start], piece * (PUMPED_BYTES // len(piece)), *lines[start:]])


def with_a_large_number(data, dice):
    numbers = list(re.finditer(rb"\d+", data))
    if not numbers:
        return data
    found = dice.choice(numbers)
    return data[: found.start()] + b"9" * dice.choice([4, 6, 9, 20, 5000]) + data[found.end() :]


def with_a_piece_replaced(data, dice):
    start, other = dice.randrange(len(data)), dice.randrange(len(data))
    return data[:start] + data[other : other + dice.randint(1, 8)] + data[start + dice.randint(0, 8) :]


def mutated(data, dice):
    for _ in range(dice.randint(0, 2)):
        data = dice.choice([with_a_large_number, with_a_piece_replaced])(data, dice)
    return dice.choice([pumped, pumped, with_a_line_repeated, with_a_large_number])(data, dice)


def with_a_part_mutated(book, dice):
    source = zipfile.ZipFile(io.BytesIO(book))
    chosen = dice.choice([name for name in source.namelist() if re.search("sheet1|workbook|styles", name)])
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, mutated(source.read(name), dice) if name == chosen else source.read(name))
    return buffer.getvalue()


def with_numbers_overwritten(book, dice):
    """A binary file keeps its length, so that its parts are still found. Sizes and places become extreme."""
    data = bytearray(book)
    for _ in range(dice.randint(1, 3)):
        # Most of the file is padding or styles, so the cells and the container's own tables are aimed at.
        cells = book.rindex(START_OF_A_TAB)
        start, end = dice.choice([(24, 80), (cells - 100, cells + 600), (len(book) - 1024, len(book) - 200)])
        at = dice.choice([at for at in range(start, end) if any(book[at - 2 : at + 2])])
        number = dice.choice([b"\xff\xff", b"\xff\xff\xff\x7f", b"\xff\xff\xff\x00", b"\x00\x00", b"\x01"])
        data[at : at + len(number)] = number
    return bytes(data)


def awkward(name, seed):
    mutate = {"t.xlsx": with_a_part_mutated, "binary.xls": with_numbers_overwritten}.get(name, mutated)
    return mutate(SAMPLES[name], random.Random(seed))


def main(name, first_seed, last_seed):
    for seed in range(int(first_seed), int(last_seed) + 1):
        data, start = awkward(name, seed), time.process_time()
        try:
            read(data, name, **OPTIONS.get(name, {}))
            outcome = "read"
        except DataError:
            outcome = "refused"
        except Exception as error:
            outcome = repr(error)[:200]
        # `getrusage` would also count the memory of the process that started this one.
        peak_mib = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024
        cost = {"seed": seed, "outcome": outcome, "seconds": time.process_time() - start, "mib": peak_mib}
        print(json.dumps(cost), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
