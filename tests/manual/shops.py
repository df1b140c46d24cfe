"""Twelve shops: what each has really sold, and the file that it makes of that."""

import io
import random
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import openpyxl

SHOPS = (
    *("austin", "berlin", "cork", "derby", "essen", "faro"),
    *("genoa", "hull", "leeds", "lyon", "new_york", "oslo"),
)
DAYS = [date(2026, 3, day) for day in range(2, 16)]
LEEDS_RENAMES_ON = date(2026, 3, 9)


class Sale(NamedTuple):
    receipt: str
    item: str
    amount: Decimal


def sales(shop, day):
    chance, items = random.Random(f"{shop} {day}"), ["Tea", "Café crème", "Beans, 1 kg", "Grinder"]
    cents = [chance.randint(100, 250_000) for _ in range(chance.randint(4, 8))]
    return [Sale(f"{chance.randrange(10**5):06}", chance.choice(items), Decimal(it) / 100) for it in cents]


def total(sold):
    return sum(sale.amount for sale in sold)


def file_name(shop, day):
    return f"sales_{shop}_{day}.{'xlsx' if shop == 'oslo' else 'csv'}"


def content(shop, day):
    sold = sales(shop, day)
    amount = "Amount" if shop == "leeds" and day >= LEEDS_RENAMES_ON else "Net Amount"
    header = ["Date", "Receipt", "Item", amount]
    if shop in ("berlin", "essen"):
        return _german(header, day, sold).encode("cp1252" if shop == "essen" else "utf-8-sig")
    if shop == "oslo":
        return _workbook([[f"Sales of {day:%A}"], [], header, *_with_subtotals(day, sold)])
    written = {"austin": f"{day.month}/{day.day}/{day.year}", "hull": f"{day:%d/%m/%Y}"}.get(shop, day)
    rows = _with_subtotals(written, sold) if shop == "cork" else [[written, *sale] for sale in sold]
    cells = ((f'"{cell}"' if "," in str(cell) else str(cell) for cell in row) for row in [header, *rows])
    return "".join(",".join(row) + "\n" for row in cells).encode()


def _german(header, day, sold):
    marks = str.maketrans(",.", ".,")
    rows = ([f"{day:%d.%m.%Y}", it.receipt, it.item, f"{it.amount:,.2f}".translate(marks)] for it in sold)
    return "".join(";".join(row) + "\r\n" for row in [header, *rows])


def _with_subtotals(day, sold):
    rows = []
    for shift in (sold[:2], sold[2:]):
        rows += [*([day, *sale] for sale in shift), ["", "", "Subtotal", total(shift)]]
    return [*rows, ["Total", "", "", total(sold)]]


def _workbook(rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([cell or None for cell in row])
    book.save(saved)
    return saved.getvalue()
