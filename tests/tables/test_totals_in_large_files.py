"""Totals are found however many blocks a file is read in."""

import pytest

from tests.tables.files import run, sifted

ROWS = 60_000
LARGE = "".join(f"shop {number % 7},{number % 100}.25,{'x' * 150}\n" for number in range(ROWS))
SUM = ROWS * 49.75


@pytest.mark.parametrize(
    ("above", "below", "totals"),
    [
        ("", f"Total,{SUM},\n\nSource: the tills,,\n", 1),
        (f"Total,{SUM},\n", "", 1),
        ("", f"Subtotal,{SUM},\n{LARGE}Subtotal,{SUM},\nTotal,{2 * SUM},\n", 3),
    ],
    ids=["below", "above", "between"],
)
def test_totals_are_found_across_blocks(above, below, totals):
    numbers, left_out = sifted(f"shop,n,note\n{above}{LARGE}{below}")
    assert (len(numbers), left_out.counts["total"]) == (ROWS * (2 if totals == 3 else 1), totals)


def test_a_firm_that_waited_for_the_rows_below_it_keeps_its_place():
    numbers, _ = sifted(f"shop,n,note\nTotal,5.25,x\n{LARGE}")
    assert numbers == list(range(2, ROWS + 3))


def test_subtotals_with_no_label_are_found_in_blocks_that_were_already_given():
    numbers, left_out = sifted(f"shop,n,note\n{LARGE},{SUM},\n{LARGE},{SUM},\n")
    assert (len(numbers), [row.row for row in left_out.rows]) == (2 * ROWS, [ROWS + 2, 2 * ROWS + 3])


@pytest.mark.slow
@pytest.mark.parametrize("shift", range(3))
@pytest.mark.parametrize("is_on_top", [False, True])
def test_a_subtotal_at_the_edge_of_a_block_is_found(shift, is_on_top):
    note = "x" * 1000
    groups = ([f"g{n},a,{n}.25,{note}", f"g{n},b,7.50,{note}", f"g{n},,{n + 7}.75,"] for n in range(4500))
    rows = [row for group in groups for row in (group[::-1] if is_on_top else group)]
    text = "\n".join([f"area,item,n,{'y' * (1 + 1000 * shift)}", *rows])
    assert sifted(text)[1].counts == {"total": 4500}


def test_a_large_rollup_may_spell_null():
    rows = "".join(
        f"{area},i{n},1.25\n" + f"{area},NULL,25000.00\n" * (n == 19_999)
        for area in "EW"
        for n in range(20_000)
    )
    assert sifted("area,item,n\n" + rows)[1].counts == {"total": 2}


def test_each_entry_twice_in_a_ledger_is_no_subtotal():
    rows = "".join(f"e{n},rent,{n}.25\ne{n},,{n}.25\n" for n in range(3000))
    assert run("entry,memo,n\n" + rows).table.rows_written == 6000


def test_the_list_is_bounded_and_the_count_is_whole():
    text = "area,shop,n\n" + "".join(f"A{n},a,{n}\nA{n},b,7\nA{n},Total,{n + 7}\n" for n in range(300))
    numbers, left_out = sifted(text)
    assert (len(numbers), len(left_out.rows), left_out.counts) == (600, 100, {"total": 300})
    assert "and 290 more" in run(text).notes


def test_a_label_is_found_in_a_column_of_long_texts():
    rows = "".join(f"{n},2026-01-15,{'long words ' * 30},1.25\n" for n in range(400))
    assert sifted(f"id,day,text,n\n{rows}400,2026-01-15,Subtotal,500.00\n{rows}")[1].counts == {"total": 1}
