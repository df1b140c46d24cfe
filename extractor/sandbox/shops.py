"""The console's sample: three weeks of made-up files from two shops, and then some usual mistakes."""

import random
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from extractor.sandbox.drive.items import Item
from extractor.sandbox.drive.tree import SandboxDrive

DOMAIN = "shop.example"
RULES = """\
# Each shop has a folder, and sends the day's sales to it.
[[dataset]]
pattern = "sales*"
name = "sales"
unique = ["order"]

[dataset.checks]
"Quantities are between 1 and 100" = "quantity BETWEEN 1 AND 100"
"""

_DAYS = 21
_SUNDAY = 6
_FORGOTTEN_DAY = -6
_PRICES = {
    "Espresso beans, 1 kg": 18.5,
    "Filter papers": 3.2,
    "Hand grinder": 42.0,
    "Milk jug": 12.9,
    "Green tea, 250 g": 7.45,
    "Travel mug": 16.0,
    "Gift card": 25.0,
}
_SUPPLIERS = """\
Supplier;Town;Country;Owed
Rösterei am Fluss;Köln;DE;1.249,90
Papeterie du Marché;Orléans;FR;310,00
Tea Traders;Leeds;GB;86,40
Cerámica del Sur;Málaga;ES;2.020,15
"""


class Shops:
    """Fills Drive with the files that are as they should be."""

    def __init__(self, drive: SandboxDrive) -> None:
        self._drive, self._dice = drive, random.Random(0)
        self._orders = 10_000
        days = (datetime.now(UTC).date() - timedelta(back) for back in range(_DAYS, 0, -1))
        *self._days, self._last_day = (day for day in days if day.weekday() != _SUNDAY)
        self._folders = {name: drive.add_folder(name) for name in ("North shop", "South shop", "Warehouse")}
        self._sent: dict[tuple[str, date], str] = {}
        for day in self._days:
            self._send_sales("North shop", day, self._sales(day))
            if day != self._days[_FORGOTTEN_DAY]:
                self._send_sales("South shop", day, self._sales(day))
        self._stock = self._add("Warehouse", "stock.csv", _stock(40).encode(), self._days[-1])

    def make_mistakes(self) -> None:
        """Send words among amounts, a day twice, half an export, and a file in Windows' encoding."""
        day, rows = self._last_day, self._sales(self._last_day).splitlines(keepends=True)
        for at, word in ((6, "TBD"), (11, "see note"), (24, "TBD")):
            rows[at] = f"{rows[at].rpartition(',')[0]},{word}\n"
        self._send_sales("North shop", day, "".join(rows))
        self._send_sales("South shop", day, self._sales(day))

        earlier = self._days[-2]
        again = self._sent["South shop", earlier] + self._sale(earlier)
        self._add("South shop", f"sales {earlier} FINAL.csv", again.encode(), day)
        self._drive.update(self._stock, content=_stock(9).encode())
        self._add("Warehouse", "suppliers.csv", _SUPPLIERS.encode("cp1252"), day)

    def _sales(self, day: date) -> str:
        rows = "".join(self._sale(day) for _ in range(self._dice.randrange(28, 60)))
        return f"Daily sales,,,,\n,,,,\nOrder,Day,Item,Quantity,Amount\n{rows}"

    def _sale(self, day: date) -> str:
        self._orders += 1
        item, quantity = self._dice.choice(list(_PRICES)), self._dice.randrange(1, 5)
        return f'{self._orders},{day},"{item}",{quantity},{quantity * _PRICES[item]:.2f}\n'

    def _send_sales(self, shop: str, day: date, text: str) -> None:
        self._sent[shop, day] = text
        self._add(shop, f"sales {day}.csv", text.encode(), day)

    def _add(self, folder: str, name: str, content: bytes, day: date) -> Item:
        details: dict[str, Any] = {
            "modified_time": datetime.combine(day, time(18, 30), UTC),
            "modifier_name": folder,
            "modifier_email": f"{folder.split()[0].lower()}@{DOMAIN}",
        }
        return self._drive.add_file(self._folders[folder], name, content, **details)


def _stock(count: int) -> str:
    dice = random.Random(1)
    rows = (
        f"00-{1100 + 7 * at},{dice.randrange(200)},{dice.randrange(100, 4000) / 100:.2f}\n"
        for at in range(count)
    )
    return "SKU,On hand,Unit cost\n" + "".join(rows)
