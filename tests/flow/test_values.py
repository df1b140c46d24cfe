"""Values whose meaning shows only beside other files."""

from decimal import Decimal as D

import pytest

from tests.flow.rig import Flow

BY_ACCOUNT = '[[dataset]]\npattern = "*"\nunique = ["account"]\n'


def order(number, *tags):
    children = "".join(f"<tag>{tag}</tag><line><n>{len(tag)}</n></line>" for tag in tags)
    return f'<orders><order id="{number}">{children}</order></orders>'.encode()


@pytest.mark.parametrize("step", [1, -1])
def test_an_xml_child_that_repeats_in_one_file_is_a_list_in_all(world, step):
    flow = Flow(world)
    for folder, content in [("a", order(1, "gift")), ("b", order(2, "late", "big")), ("c", order(3))][::step]:
        flow.run(folder, {"orders.xml": content})
        assert not flow.holds(folder)
    rows = {row["id"]: (row.get("tag"), row.get("line")) for row in flow.rows("orders")}
    assert rows == {1: (["gift"], [{"n": 4}]), 2: (["late", "big"], [{"n": 4}, {"n": 3}]), 3: (None, None)}


@pytest.mark.parametrize("step", [1, -1])
def test_a_key_keeps_its_last_zero_across_files(world, step):
    flow = Flow(world, BY_ACCOUNT)
    for folder, account in [("a", "4010.10"), ("b", "4010.1")][::step]:
        flow.run(folder, {"ledger.csv": f"name,account\n{folder},{account}\n".encode()})
    assert sorted(flow.column("ledger", "account")) == ["4010.1", "4010.10"]


def test_a_file_that_spells_accounts_as_codes_waits_beside_numbers(world):
    flow = Flow(world)
    flow.run("a", {"ledger.csv": b"name,account\nx,4010.1\ny,4020.2\n"})
    flow.run("b", {"ledger.csv": b"name,account\nv,4010.10\nw,4030.3\n"})
    assert flow.column("ledger", "account") == [D("4010.1"), D("4020.2")]
    assert "would become one number" in str(flow.report("b", "ledger.csv"))


def test_amounts_that_a_spreadsheet_has_saved_join_those_of_a_program(world):
    flow = Flow(world)
    flow.run("a", {"sales.csv": b"name,amount\nx,1019.90\ny,1024.50\n"})
    flow.run("b", {"sales.csv": b"name,amount\nv,1019.9\nw,1031.25\n"})
    assert sorted(flow.column("sales", "amount")) == [D("1019.9"), D("1019.9"), D("1024.5"), D("1031.25")]


def test_a_symbol_joins_its_code_and_another_currency_waits(world):
    flow = Flow(world)
    for folder, amount in [("a", "$5.00"), ("b", "USD 6.00"), ("c", "€7.00")]:
        flow.run(folder, {"sales.csv": f"name,amount\n{folder},{amount}\n".encode()})
    assert sorted(flow.column("sales", "amount")) == [5, 6]
    assert flow.holds("c")
    assert flow.json("schemas/sales.json")[1]["description"] == '{"currency": "USD"}'


@pytest.mark.slow
def test_a_bare_number_waits_beside_percentages_until_the_column_is_declared(world):
    flow = Flow(world)
    flow.run("a", {"rates.csv": b"name,rate\nx,15%\n"})
    flow.run("b", {"rates.jsonl": b'{"name": "y", "rate": 0.2}\n'})
    flow.run("c", {"rates.csv": b"name,rate\nz,0.25\n"})
    assert sorted(flow.column("rates", "rate")) == [D("0.15"), D("0.2")]
    assert "has percent signs in the table, but not here" in str(flow.report("c", "rates.csv"))

    declared = Flow(world, '[[dataset]]\npattern = "*"\ntypes = { rate = "decimal" }\n')
    declared.sweep()
    assert sorted(declared.column("rates", "rate")) == [D("0.15"), D("0.2"), D("0.25")]
