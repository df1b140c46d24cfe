from datetime import date
from decimal import Decimal as D

import pytest

from tests.tables.files import refusal, run

ORDER = (
    '<order id="{0}"><zip>0123{0}</zip><day>2026-01-0{0}</day><price currency="EUR">{0}.50</price></order>'
)
ORDERS = ORDER.format(1) + ORDER.format(2)
ROWS = [
    {"id": n, "zip": f"0123{n}", "day": date(2026, 1, n), "price": {"currency": "EUR", "value": D(f"{n}.5")}}
    for n in (1, 2)
]
FORMS = {
    "plain": f"<orders>{ORDERS}</orders>",
    "indented": f"<a>{ORDERS}</a>".replace("><", ">\r\n  <").replace(">01231<", ">\n    01231\n  <"),
    "mark, blank line and declaration": f'\ufeff\n<?xml version="1.0"?><!-- c --><a>{ORDERS}</a>',
    "namespaces": f'<s:Envelope xmlns:s="urn:s"><s:Body><a xmlns="urn:a">{ORDERS}</a></s:Body></s:Envelope>',
    "cdata and comments": f"<a>{ORDERS}</a>".replace("01231", "<![CDATA[01]]><!-- c -->2&#51;<?x?>1"),
    "own entity": f'<!DOCTYPE a [<!ENTITY e "EUR">]><a>{ORDERS.replace("EUR", "&e;")}</a>',
    "dtd elsewhere": f'<!DOCTYPE a SYSTEM "missing.dtd"><a>{ORDERS}</a>',
    "utf-16": f'<?xml version="1.0" encoding="UTF-16"?><a>{ORDERS}</a>'.encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"data_field": "order"}])
def test_everyday_forms(form, options):
    parsed = run(FORMS[form], "t.XML", **options)
    assert (parsed.result.reader, parsed.rows, parsed.result.notes) == ("xml", ROWS, [])


def test_the_encoding_is_the_declared_one_or_the_rules():
    text = "<rows><row><a>Grüße €</a></row></rows>"
    declared = f'<?xml version="1.0" encoding="windows-1252"?>{text}'.encode("cp1252")
    assert run(declared, "t.xml").rows == [{"a": "Grüße €"}]
    assert run(text.encode("cp1252"), "t.xml", encoding="cp1252").rows == [{"a": "Grüße €"}]
    assert "set `encoding`" in refusal(text.encode("cp1252"), "t.xml").message


@pytest.mark.parametrize("parent", ["orders", "OrderList", "ArrayOfOrder"])
def test_a_day_with_one_order_gives_the_same_columns(parent):
    lines = "<lines><line><sku>a</sku></line><line><sku>b</sku></line></lines>"
    text = f"<export><by>x</by><{parent}><order><id>1</id>{lines}</order></{parent}></export>"
    parsed = run(text, "t.xml")
    assert parsed.rows == [{"id": 1, "lines": {"line": [{"sku": "a"}, {"sku": "b"}]}}]
    assert "left out: export.by (1)" in parsed.notes
    one_line = run(text.replace("<line><sku>b</sku></line>", ""), "t.xml")
    assert one_line.rows == [{"id": 1, "lines": {"line": [{"sku": "a"}]}}]


def test_a_child_has_one_shape_in_all_rows():
    text = '<a><b><tag>x</tag><w>1</w><e/></b><b><tag>y</tag><tag>z</tag><w unit="kg">2</w></b></a>'
    assert run(text, "t.xml").rows == [
        {"tag": ["x"], "w": {"unit": None, "value": 1}, "e": None},
        {"tag": ["y", "z"], "w": {"unit": "kg", "value": 2}, "e": None},
    ]


def test_a_child_that_first_repeats_late_is_a_list_from_the_start():
    rows = f"<b><tag>x</tag><pad>{'p' * 500}</pad></b>" * 5000 + "<b><tag>y</tag><tag>z</tag></b>"
    parsed = run(f"<a>{rows}</a>", "t.xml", metadata_columns=["row"])
    assert (parsed.values["tag"][0], parsed.values["tag"][-1]) == (["x"], ["y", "z"])
    assert parsed.values["_row"] == list(range(1, 5002))


def test_nothing_is_lost_where_names_clash_or_text_is_mixed():
    row = '<b id="1" value="v"><id>2</id><note>see <i>this</i> now</note>own</b>'
    first = run(f"<a>{row}{row}</a>", "t.xml", data_field="b").rows[0]
    assert (first["id_attribute"], first["id"], first["value"]) == (1, 2, "v")
    assert (first["note"], first["text"][-3:]) == ({"i": "this", "value": "see this now"}, "own")


def test_a_database_dump():
    row = '<row><field name="id">{}</field><field name="note" xsi:nil="true"/></row>'
    text = f'<resultset xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">{row.format(7)}</resultset>'
    assert run(text, "t.xml").rows == [{"id": 7, "note": None}]


TWO_TABLES = '<shop><customer n="a"/><customer n="b"/><g><sale n="1"/></g><g><sale n="2"/></g></shop>'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "not xml",
        b"\x89PNG\0\0",
        "<config><host>a</host><port>1</port></config>",
        "<config><host>a & b</config>",
        '<configuration><logger name="a" level="x"/><logger name="b" level="y & z"/></configuration>',
        "<project><dependencies><dependency><id>a</id></dependency></dependencies></project>",
        '<app><add key="host" value="a"/><add key="port" value="1"></app>',
        '<properties><entry key="host">a</entry><entry key="port">1</entry></properties>',
        '<svg xmlns="http://www.w3.org/2000/svg"><path d="M0 0"/><path d="M1 1"/></svg>',
        "<html><body><p class=a>Not found<br><p class=b>Try again</body></html>",
        "<doc><p>One <b>word</b> more.</p><p>And <b>so</b> on.</p></doc>",
        "<a>" + ("<b>" + "<c>" * 20 + "x" + "</c>" * 20 + "</b>") * 2 + "</a>",
        TWO_TABLES,
    ],
)
def test_a_file_with_no_one_table_is_passed_through_with_the_reason(text):
    parsed = run(text, "t.xml")
    assert (parsed.result.passed_through, "set `data_field`" in parsed.notes) == (True, True)


def test_settings_are_read_if_a_rule_names_them_and_pairs_of_data_need_no_rule():
    pairs = '<{0} name="a" value="1"/><{0} name="b" value="2"/>'
    assert run(f"<config>{pairs.format('add')}</config>", "t.xml", data_field="add").values["value"] == [1, 2]
    assert run(f"<day>{pairs.format('metric')}</day>", "t.xml").values["value"] == [1, 2]


def test_a_rule_that_asks_for_a_table_gets_one_or_a_failure():
    assert "shop.customer, shop.g" in refusal(TWO_TABLES, "t.xml", reader="xml").detail
    assert run(TWO_TABLES, "t.xml", data_field="shop/g/sale").values == {"n": [1, 2]}
    assert refusal("<error><why>quota</why></error>", "t.xml", data_field="sale").code == "no_such_field"
    assert run("<a><on>today</on><sales/></a>", "t.xml", data_field="sales.sale").result.tables == []


def test_a_second_table_beyond_the_start_is_not_dropped():
    text = "<a>" + f'<b n="{"x" * 200}"/>' * 6000 + '<c n="1"/>' * 20_000 + "</a>"
    assert refusal(text, "t.xml").code == "unclear_rows"


@pytest.mark.parametrize("text", [FORMS["plain"][:-9], FORMS["plain"].replace("01231", "secret & co")])
def test_a_damaged_table_fails(text):
    error = refusal(text, "t.xml")
    assert (error.code, "line 1" in error.message, "secret" in error.message) == ("bad_xml", True, False)


def test_entities_neither_read_other_files_nor_fill_the_memory(tmp_path):
    (other := tmp_path / "other.txt").write_text("private")
    rows = "<a><b><c>&e9;</c></b><b><c>1</c></b></a>"
    growing = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    (dtd := tmp_path / "other.dtd").write_text('<!ENTITY e9 "private">')
    for doctype in (
        f'[<!ENTITY e9 SYSTEM "{other.as_uri()}">]',
        f'SYSTEM "{dtd.as_uri()}"',
        f'[<!ENTITY % p SYSTEM "{dtd.as_uri()}"> %p;]',
        f"[{growing}]",
    ):
        error = refusal(f"<!DOCTYPE a {doctype}>{rows}", "t.xml", data_field="b")
        assert (error.code, "private" in error.detail) == ("bad_xml", False)
