"""Mail to uploaders."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from extractor.cloud import mail
from tests.harness import on
from tests.status.desk import BAD, BROKEN, GOOD, Desk, workbook
from tests.unwrap.wrapping import PASSPHRASE, encrypted

ANN, BOB = "ann@sandbox.example", "bob@sandbox.example"
TYPES = '[[dataset]]\npattern = "sales*"\ntypes = { amount = "integer" }\n'


class Office(Desk):
    """A deployment with mail, whose files come from named people."""

    def __init__(self, world, mailbox, config=TYPES, **settings):
        super().__init__(world, config, **({"NOTIFY_URL": None} | settings))
        self.mailbox, self._seen = mailbox, len(mailbox.messages)

    def upload(self, person, folder, name, content, *, person_name="A. Person"):
        parent = self.drive_folder(folder) or self.world.folder(folder)
        item = next((each for each in parent.children.values() if each.name == name), None)
        if item:
            self.world.drive.update(item, content=content)
        item = item or self.world.drive.add_file(parent, name, content)
        item.modifier_name, item.modifier_email = person_name, person
        return item

    def send(self, person, folder, name, content, **more):
        item = self.upload(person, folder, name, content, **more)
        self.run(folder)
        return item

    def post(self):
        """The recipient and the text of each message since the last call."""
        messages = self.mailbox.messages[self._seen :]
        self._seen += len(messages)
        return [(each["To"], each.get_content().replace("\r\n", "\n")) for each in messages]

    def notes(self):
        """What `status` says of mail, where it has no mail settings."""
        return [each["mail"] for each in self.status(SMTP_URL=None, MAIL_TO=None)["problems"]]


@pytest.fixture
def mailbox(world):
    return world.box.open_mailbox()


@pytest.fixture
def office(world, mailbox):
    return Office(world, mailbox)


@pytest.mark.slow
def test_an_uploader_is_told_once_for_each_code_and_once_when_it_is_over(office, world):
    item = office.send(ANN, "day", "sales.csv", BAD)
    ((address, text),) = office.post()
    assert address == ANN and item.id in text and 'row 3, column amount: "SECRETWORD"' in text
    assert not any(word in text for word in ("`", "drive-extractor", "max_rejected", "declared"))
    assert not [each for each in world.storage.containing(b"SECRETWORD") if each.name.startswith("state/")]
    assert office.notes() == [f"Mail went to {ANN}."]

    office.sweep()
    office.send(ANN, "day", "sales.csv", BAD + b"5,50\n")
    assert office.post() == []
    office.send(ANN, "day", "sales.csv", b"n,amount\n1,\xff\xfe\x80\n")
    assert len(office.post()) == 1
    office.send(ANN, "day", "sales.csv", GOOD)
    office.sweep()
    assert ['"day" has now been taken in' in text for _, text in office.post()] == [True]


@pytest.mark.slow
def test_a_burst_is_one_message_for_each_person_with_only_their_own_cells(office):
    rows = [["n", "amount"], *([n, f"ANN{n}"] for n in range(30))]
    office.upload(ANN, "north", "sales.xlsx", workbook({"March": rows}))
    office.upload(ANN, "east", "events.json", BROKEN)
    office.upload(BOB, "south", "sales.csv", BAD)
    for folder in ("north", "east", "south"):
        office.commit(folder)
    for folder in ("north", "east", "south"):
        office.deliver(*office.queue(folder))

    (_, to_ann), (_, to_bob) = sorted(office.post())
    assert to_ann.count("tab March, row") == 20 and "10 more" in to_ann and "events.json" in to_ann
    assert "SECRETWORD" not in to_ann and "ANN" not in to_bob and "north" not in to_bob


@pytest.mark.slow
def test_a_correction_by_another_person_goes_to_them_alone_and_both_hear_that_it_is_over(office):
    office.send(ANN, "day", "sales.csv", BAD)
    office.post()
    office.send(BOB, "day", "sales.csv", b"n,amount\n3,30\n4,BOBSWORD\n")
    assert [(address, "BOBSWORD" in text) for address, text in office.post()] == [(BOB, True)]

    assert office.command("ignore", "day").returncode == 0
    assert [(address, "set aside" in text) for address, text in office.post()] == [(ANN, True), (BOB, True)]


def test_cells_are_left_out_if_the_report_is_already_of_another_version(office, world):
    office.mailbox.refusals[ANN] = "451 Later"
    office.send(ANN, "day", "sales.csv", BAD)
    report = office.report("day", "sales.csv")
    later = json.dumps(report | {"source_generation": report["source_generation"] + 1})
    world.storage.put("pipeline", "reports/day/sales.csv.json", later.encode())
    office.mailbox.refusals.clear()
    office.command("monitor")

    assert ["SECRETWORD" in text for _, text in office.post()] == [False]


@pytest.mark.slow
@pytest.mark.parametrize(("first", "is_named"), [(ANN, True), (BOB, False)])
def test_a_repeated_file_is_named_only_to_its_own_uploader(office, first, is_named):
    orders = b"n,day\n1,2026-03-03\n"
    office.send(first, "north", "orders.csv", orders)
    office.send(ANN, "south", "orders.csv", orders)

    assert [(address, "north" in text) for address, text in office.post()] == [(ANN, is_named)]


def test_nobody_is_told_who_is_not_allowed_or_cannot_help(world, mailbox):
    office = Office(world, mailbox, TYPES + '[[dataset]]\npattern = "w*"\nreader = "nowhere:read"')
    office.upload("eve@sandbox.example.test", "day", "a.json", BROKEN, person_name=f"<{ANN}>")
    office.upload(None, "day", "b.json", BROKEN, person_name=ANN)
    office.send(ANN, "day", "w.csv", GOOD)

    assert office.post() == []
    assert office.notes() == [
        "Nobody was told: MAIL_TO does not allow eve@sandbox.example.test.",
        "Nobody was told: Drive gives no address for its uploader.",
        None,
    ]
    assert "Nobody was told: MAIL_TO" in office.screen(columns=300)


@pytest.mark.slow
def test_an_uploader_gets_the_sentence_of_a_check_unless_it_could_not_be_made(world, mailbox):
    checks = '"Amounts are under 15" = "amount < 15"\n"Mistyped" = "amuont > 0"'
    office = Office(world, mailbox, f"[[dataset]]\n[dataset.checks]\n{checks}")
    office.send(BOB, "day", "stock.csv", b"n,amount\n1,1\n")
    office.send(ANN, "day", "sales.csv", GOOD)

    ((address, text),) = office.post()
    assert address == ANN and "Mistyped" not in text
    assert '- row 3, column amount: "20" (Amounts are under 15)' in text


def test_an_uploader_is_told_each_row_that_may_be_a_total(office):
    office.send(ANN, "day", "costs.csv", b"item,n\na,1\nb,2\nSubtotal,17\nc,4\nd,5\nSubtotal,99\n")

    ((_, text),) = office.post()
    assert "Please look at:\n- row 4\n- row 7\n" in text


def test_the_cells_of_an_encrypted_file_are_placed_and_not_quoted(world, mailbox):
    office = Office(world, mailbox, GPG_PASSPHRASE=PASSPHRASE)
    office.send(ANN, "day", "sales.csv.gpg", encrypted(BAD))

    ((_, text),) = office.post()
    assert "row 3, column amount" in text and "SECRETWORD" not in text


@pytest.mark.slow
def test_problems_from_before_mail_send_none_and_those_of_its_first_run_do(world, mailbox):
    Office(world, mailbox, SMTP_URL=None).send(ANN, "old", "sales.csv", BAD)
    office = Office(world, mailbox)
    office.upload(BOB, "new", "events.json", BROKEN)
    office.command("sync")
    assert [address for address, _ in office.post()] == [BOB]
    assert "Nobody was told: it is from before mail was set up." in office.notes()

    office.send(ANN, "old", "sales.csv", GOOD)
    assert office.post() == []


@pytest.mark.slow
def test_a_rebuilt_pipeline_bucket_sends_nothing_again(office):
    with office.hours_ago(2):
        office.upload(ANN, "day", "sales.csv", BAD)
        Office(office.world, office.mailbox, SMTP_URL=None).run("day")
    office.lose("")
    office.sweep()
    office.sweep()

    assert (office.post(), len(office.problems())) == ([], 1)


@pytest.mark.slow
def test_a_missing_file_is_chased(world, mailbox):
    expect = f'[[expect]]\nfiles = "stock*"\nwithin = "0s"\nremind = ["{BOB}", "eve@elsewhere.test"]'
    office = Office(world, mailbox, expect)
    office.sweep()
    office.send(ANN, "day", "sales.csv", GOOD)
    office.sweep()
    assert [(address, '"stock*" is expected' in text) for address, text in office.post()] == [(BOB, True)]

    office.send(ANN, "day", "stock.csv", GOOD)
    assert [(address, "no longer missing" in text) for address, text in office.post()] == [(BOB, True)]


def test_names_and_cells_stay_out_of_the_headers(office):
    name = "x\r\nBcc: eve@elsewhere.test\r\n.\r\n=?utf-8?q?=0A?= é"
    office.send(ANN, "day", f"sales {name}.csv", b'n,amount\n1,1\n2,"a\n.\nb"\n', person_name=name)

    (message,) = office.mailbox.messages
    assert "elsewhere" not in str(message.items()) and message["Auto-Submitted"]
    assert not [line for line in message.get_content().splitlines() if line.startswith(("Bcc", "."))]


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["busy", "slow"])
def test_a_server_in_trouble_holds_nothing_up_and_loses_nothing(office, monkeypatch, trouble):
    if trouble == "slow":
        monkeypatch.setattr(mail, "REPLY_SECONDS", 0.2)
        office.mailbox.delay = 600
    office.mailbox.refusals[ANN] = "451 Later"
    office.upload(ANN, "day", "stock.csv", GOOD)
    office.send(ANN, "day", "sales.csv", BAD)
    assert office.column("stock") == [1, 2] and ("mail_failed", "") in office.problems()

    monkeypatch.undo()
    office.mailbox.delay, office.mailbox.refusals = 0, {}
    office.sweep()
    office.sweep()
    assert (len(office.post()), len(office.problems())) == (1, 1)


def test_an_address_that_is_refused_holds_no_other_up(office):
    office.mailbox.refusals[ANN] = "550 No such user"
    office.upload(ANN, "day", "a.json", BROKEN)
    office.send(BOB, "day", "b.json", BROKEN)

    assert [address for address, _ in office.post()] == [BOB]
    assert office.notes() == [f"Nobody was told: the mail server refuses {ANN}.", f"Mail went to {BOB}."]


@pytest.mark.slow
def test_checks_at_once_send_one_message(office, world):
    office.mailbox.refusals[ANN] = "451 Later"
    office.send(ANN, "day", "sales.csv", BAD)
    office.mailbox.refusals.clear()
    offices = [Office(world, office.mailbox) for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: each.preprocess(sweep=True), offices))

    assert len(office.post()) == 1


@pytest.mark.slow
def test_a_file_that_is_held_while_another_run_is_sending_is_told_by_that_run(office, world):
    office.upload(ANN, "first", "sales.csv", BAD)
    other, sent = Office(world, office.mailbox), []

    def meanwhile(_):
        if office.mailbox.messages and not sent:
            sent.append(True)
            other.send(BOB, "second", "events.json", BROKEN)

    world.faults.before(on("upload", "state/notices/"), meanwhile, times=None)
    office.run("first")
    assert [address for address, _ in office.post()] == [ANN, BOB]


def test_an_erased_file_leaves_nothing_in_the_logbook(office, world):
    item = office.send(ANN, "day", "sales.csv", BAD)
    assert item.id.encode() in world.storage.read("pipeline", "state/notices/ledger.json")
    world.drive.delete(item)
    assert office.command("erase", "day", "sales.csv", "--yes").returncode == 0

    logbook = world.storage.read("pipeline", "state/notices/ledger.json").decode()
    assert not any(text in logbook for text in (item.id, ANN, "sales"))
    assert world.storage.containing(b"SECRETWORD") == []
