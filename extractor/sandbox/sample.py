"""The demo's Drive folder: made-up data, saved the way that people save it."""

import gzip
import random
from datetime import date, datetime, timedelta

from extractor.sandbox.drive.items import Item
from extractor.sandbox.drive.tree import SandboxDrive

FOLDER = "operations_2026_03_14"
NEXT_FOLDER = "operations_2026_03_15"
SCANS = 20_000

# From a German Excel: a byte order mark, a title, semicolons, decimal commas, and blank rows.
_ORDERS = """\ufeffOrders, week 11;;;;;
;;;;;
Order No.;Customer ID;Country;Order Date;Net Amount;Paid
1001;00042;DE;13.03.2026;1.249,90;TRUE
1002;00007;NA;13.03.2026;19,99;FALSE
;;;;;
1003;00815;FR;14.03.2026;n/a;FALSE
1004;00042;DE;14.03.2026;310,00;TRUE
""".replace("\n", "\r\n")

_CORRECTED = _ORDERS.replace("19,99", "119,90")
# The next day's file holds only what has changed, and comes from another program.
_CHANGES = """Order No.,Customer ID,Country,Order Date,Net Amount,Paid
1003,00815,FR,2026-03-14,75.50,true
1005,00007,NA,2026-03-15,20.00,false
"""

RULES = [{"pattern": "orders*", "mode": "merge", "primary_key": ["Order No."]}]


def send_again(drive: SandboxDrive, folder: Item) -> str:
    """Trash the orders and upload them corrected, under the name that a browser gives. Returns that name."""
    (orders,) = (item for item in folder.children.values() if item.name.startswith("Orders"))
    drive.update(orders, trashed=True)
    return drive.add_file(folder, "Orders 2026-03-14 (1).CSV", _CORRECTED.encode()).name


def unpack_scans(drive: SandboxDrive, folder: Item) -> str:
    """Upload the scans once more, unpacked, beside the file that counts. Returns the new file's path."""
    (scanners,) = (item for item in folder.children.values() if item.name == "scanners")
    return f"scanners/{drive.add_file(scanners, 'scans.csv', _scans(SCANS)).name}"


def add_next_day(drive: SandboxDrive) -> None:
    drive.add_file(drive.add_folder(NEXT_FOLDER), "orders 2026-03-15.csv", _CHANGES.encode())


def add_sample(drive: SandboxDrive) -> Item:
    """Make the first day's folder, and return it."""
    folder = drive.add_folder(FOLDER)
    drive.add_file(folder, "Orders 2026-03-14.CSV", _ORDERS.encode())
    drive.add_sheet(
        folder,
        "Warehouse",
        {
            "Stock": [
                ["SKU", "On hand", "Unit cost", "Counted"],
                ["00-1172", 140, 3.25, date(2026, 3, 12)],
                ["00-2040", 0, 18.5, date(2026, 3, 13)],
            ],
            "Sites": [["Site", "Postcode", "Open"], ["Dresden", "01067", True], ["Nice", "06000", False]],
        },
    )
    drive.add_file(drive.add_folder("scanners", folder), "scans.csv.gz", gzip.compress(_scans(SCANS)))
    drive.add_file(folder, "~$Budget.xlsx", b"lock")
    drive.add_native(folder, "Handover notes", "document")
    return folder


def _scans(count: int) -> bytes:
    dice, start = random.Random(0), datetime.fromisoformat("2026-03-14T06:00:00Z")
    rows = (
        f"{start + timedelta(seconds=2 * row):%FT%TZ},"
        f"{dice.randrange(10**21, 10**22)},{dice.randrange(50, 9000)}\n"
        for row in range(count)
    )
    return ("scanned_at,parcel_id,grams\n" + "".join(rows)).encode()
