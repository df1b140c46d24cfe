"""Two weeks of twelve shops, run with nothing but the commands and what they advise.

At each look, either the table holds exactly what was sold, or `status` names the file that is to blame.
"""

import json
from decimal import Decimal

import pytest

from tests.manual.shops import DAYS, LEEDS_RENAMES_ON, SHOPS, content, file_name, sales, total

JOIN_THE_SHOPS = '[[dataset]]\npattern = "sales_{shop}_20*"\nname = "sales"\n'


class Chain:
    """The shops' parent folder, and their operator's terminal."""

    def __init__(self, terminal):
        self._terminal, self._rules, self._days = terminal, "", []
        terminal.run("mkdir drive")
        terminal.run("drive-extractor sandbox drive --env-file .env &")

    def path(self, shop, day, folder=None):
        return self._terminal.directory / f"drive/{folder or day}/{file_name(shop, day)}"

    def trade_until(self, last_day):
        """Every shop uploads its file for each day that has passed since the last call."""
        for day in DAYS[len(self._days) : DAYS.index(last_day) + 1]:
            self._days.append(day)
            for shop in SHOPS:
                self._terminal.write(self.path(shop, day), content(shop, day))

    def add_rule(self, text):
        self._rules += text
        self._terminal.write("extractor.toml", self._rules)

    def add_file_rule(self, shop, *options):
        self.add_rule("\n".join(["[[file]]", f'pattern = "sales_{shop}_*"', *options, ""]))

    def catch_up(self):
        assert self._terminal.run("SETTLE_SECONDS=0 drive-extractor monitor").code == 0
        self._terminal.run("drive-extractor process")

    def problems(self):
        """The code of each, by the folder and the path that it is about."""
        outcome = self._terminal.run("drive-extractor status --json")
        found = json.loads(outcome.screen)["problems"]
        assert outcome.code == bool(found)
        return {f"{each['folder']}/{each['path']}": each["code"] for each in found}

    def query(self, sql):
        outcome = self._terminal.run(f'drive-extractor query --json "{sql}"')
        return [tuple(row.values()) for row in json.loads(outcome.screen, parse_float=Decimal)]

    def assert_all_is_well(self):
        assert self.problems() == {}
        sold = [(shop, str(day), *sale) for shop in SHOPS for day in self._days for sale in sales(shop, day)]
        assert sorted(self.query("SELECT shop, date, receipt, item, net_amount FROM sales")) == sorted(sold)


def about(shop, day, folder=None):
    return f"{folder or day}/{file_name(shop, day)}"


@pytest.mark.slow
def test_after_two_weeks_of_mistakes_the_total_is_the_truth(terminal):
    chain = Chain(terminal)

    # The date in each name settles the order of day and month. Only Essen's encoding needs a rule.
    chain.add_rule(JOIN_THE_SHOPS)
    chain.trade_until(DAYS[0])
    chain.catch_up()
    assert chain.problems() == {about("essen", DAYS[0]): "wrong_encoding"}
    chain.add_file_rule("essen", 'encoding = "cp1252"')

    # Faro sends a file twice, and Genoa puts one into the wrong folder. Neither needs a person.
    chain.trade_until(DAYS[3])
    sent = chain.path("faro", DAYS[1])
    sent.with_stem(f"{sent.stem} (1)").write_bytes(sent.read_bytes())
    misplaced = chain.path("genoa", DAYS[3]).rename(chain.path("genoa", DAYS[3], folder=DAYS[2]))
    chain.catch_up()
    chain.assert_all_is_well()

    # Genoa's file is moved. Derby writes TBD, Faro sends an old file again, Leeds renames a column,
    # and Lyon misses a day.
    misplaced.rename(chain.path("genoa", DAYS[3]))
    chain.trade_until(DAYS[9])
    unfinished, amount = chain.path("derby", DAYS[4]), str(sales("derby", DAYS[4])[1].amount)
    unfinished.write_bytes(unfinished.read_bytes().replace(f",{amount}\n".encode(), b",TBD\n"))
    resent = chain.path("faro", DAYS[4], folder=DAYS[5])
    resent.write_bytes(content("faro", DAYS[4]))
    chain.path("lyon", DAYS[6]).unlink()
    chain.add_rule('[[expect]]\nfiles = ["sales_lyon_*", "sales_oslo_*"]\nwithin = "1s"\n')
    chain.catch_up()
    terminal.run("sleep 1")
    assert chain.problems() == {
        about("derby", DAYS[4]): "schema_conflict",
        about("faro", DAYS[4], folder=DAYS[5]): "repeats",
        **{about("leeds", day): "loses_column" for day in DAYS[:10] if day >= LEEDS_RENAMES_ON},
        f"{DAYS[6]}/sales_lyon_*": "not_arrived",
    }

    # Everyone does as `status` says.
    unfinished.write_bytes(content("derby", DAYS[4]))
    resent.unlink()
    chain.add_file_rule("leeds", 'rename = { "amount" = "net_amount" }')
    chain.path("lyon", DAYS[6]).write_bytes(content("lyon", DAYS[6]))
    chain.trade_until(DAYS[-1])
    chain.catch_up()
    chain.assert_all_is_well()
    truth = sum(total(sales(shop, day)) for shop in SHOPS for day in DAYS)
    assert chain.query("SELECT sum(net_amount) FROM sales") == [(truth,)]
