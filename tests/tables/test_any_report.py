"""Generated reports and plain tables: each is read rightly or refused, and few are refused."""

import random

import pytest

from extractor.tables.failures import ParseError
from tests.tables.files import sifted

NAMES = ["pen", "ink", "pad", "Total Wine", "All Saints", "desk", "lamp", "Net Solutions", "tape", "glue"]
SUBTOTALS = ["Subtotal,", "{} total,", "Total {},", "{},Total", "{},", "{},Subtotal"]


def amounts(dice, width):
    """In cents."""
    return [dice.randint(-500, 90_000) for _ in range(width)]


def line(label, cents):
    return ",".join([label, *(f"{each / 100:.2f}" for each in cents)])


def report(dice):
    """Groups of rows with their totals, in a random style. Each line comes with whether it is data."""
    width, style, is_on_top = dice.randint(1, 3), dice.choice(SUBTOTALS), dice.random() < 0.3
    lines, sums = [], []
    for group in dice.sample(["North", "South", "East", "West", "Online"], dice.randint(2, 5)):
        rows = {name: amounts(dice, width) for name in dice.sample(NAMES, dice.randint(2, 6))}
        sums.append([sum(column) for column in zip(*rows.values(), strict=True)])
        data = [(line(f"{group},{name}", cents), True) for name, cents in rows.items()]
        total = [(line(style.format(group), sums[-1]), False)]
        lines += (total + data if is_on_top else data + total) + [("", False)] * (dice.random() < 0.2)
    label = dice.choice(["Total,", "Grand total,", ","])
    grand = [(line(label, map(sum, zip(*sums, strict=True))), False)] * (dice.random() < 0.7)
    lines = grand + lines if dice.random() < 0.3 else lines + grand
    notes = [("", False), ("Source: the tills", False)] * (dice.random() < 0.5)
    return [("area,item," + ",".join("abc"[:width]), False), *lines, *notes]


def plain_table(dice):
    """Data alone, with empty cells, names that hold `Total`, and round numbers that add up by chance."""
    width, step, empty = dice.randint(1, 3), dice.choice([1, 100, 5000]), dice.choice([0, 0.05, 0.3])
    lines = [("area,item," + ",".join("abc"[:width]), False)]
    for _ in range(dice.randint(3, 60)):
        name = "" if dice.random() < empty else dice.choice(NAMES)
        cents = [each // step * step for each in amounts(dice, width)]
        lines.append((line(f"{dice.choice(['North', 'South'])},{name}", cents), True))
    return lines


@pytest.mark.slow
@pytest.mark.parametrize(("make", "most_refused"), [(report, 3), (plain_table, 12)])
def test_no_total_is_loaded_and_no_data_is_left_out(make, most_refused):
    refused = []
    for seed in range(150):
        lines = make(random.Random(seed))
        try:
            numbers, _ = sifted("".join(f"{text}\n" for text, _ in lines))
        except ParseError as error:
            refused.append((seed, error.detail))
            continue
        assert numbers == [number for number, (_, is_data) in enumerate(lines, 1) if is_data], seed
    assert len(refused) <= most_refused, refused
