"""Who is let in, what the SQL box can do, and that names and cells stay text."""

import re
from pathlib import Path

import pytest

from extractor.base.errors import ExtractorError
from extractor.cli.ui import directory_console
from extractor.console.app import create_app, open_site
from extractor.console.state import Console
from extractor.interface.review import sql
from extractor.interface.review.workspace import Workspace
from extractor.sandbox import Sandbox
from extractor.status.hooks import check_and_notify
from extractor.store import layout
from tests.console.bench import amounts, workbook

OWN = "http://127.0.0.1:8123"
MARKUP = "<script>alert(1)</script>"


class Visitor:
    def __init__(self, bench):
        console = Console(bench.workspace)
        console.patience = None
        app, self.token = create_app(console, 8123)
        app.config.update(TESTING=True, SERVER_NAME="127.0.0.1:8123")
        self.client = app.test_client()
        self.get, self.post = self.client.get, self.client.post

    def enter(self):
        assert self.get(f"/?token={self.token}").location == f"{OWN}/"
        return self

    def form_of(self, url):
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.get(url).text))


def page_of(bench, name, view=""):
    return f"/files/{bench.items[name].id}{view}?folder=shop"


def test_only_the_token_opens_it_and_only_on_loopback(bench):
    visitor = Visitor(bench)

    for url in ("/", "/?token=wrong", "/?token=é", "/sql?sql=select+1", "/no-such-page"):
        assert (visitor.get(url).status_code, "pipeline" in visitor.get(url).text) == (401, False)
    assert visitor.get(f"/?token={visitor.token}", headers={"Host": "other.example:8123"}).status_code == 400
    page = visitor.enter().get("/")
    assert page.status_code == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert visitor.get("/", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    with open_site(Console(bench.workspace)).server as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"


@pytest.mark.slow
def test_a_decision_needs_the_consoles_own_form_and_the_version_that_was_shown(bench):
    bench.send({"a.csv": amounts(20)})
    bench.send({"a.csv": amounts(3)})
    visitor, url = Visitor(bench).enter(), page_of(bench, "a.csv", "/accept")
    form = visitor.form_of(url)

    assert visitor.post(url, data=form | {"form_token": ""}).status_code == 403
    assert visitor.post(url, data=form, headers={"Origin": "http://other.example"}).status_code == 403
    bench.send({"a.csv": amounts(2)})
    assert "has changed meanwhile" in visitor.post(url, data=form, follow_redirects=True).text
    assert bench.rows("SELECT count(*) FROM a") == [(20,)]


@pytest.mark.slow
def test_a_reader_sees_every_page_and_names_and_cells_stay_text(bench):
    name, rows = '<b>"x.xlsx', [[MARKUP, "n"], *([f"{MARKUP}{n}", n * n] for n in range(20))]
    bench.send({name: workbook(**{"<b>": rows, "other": rows})})
    bench.send({name: workbook(**{"<b>": rows[:3], "other": rows})})
    bench.allow_only_reading()
    visitor, dataset = Visitor(bench).enter(), bench.known(name).datasets[0]
    views = [page_of(bench, name, view) for view in ("", "/comparison", "/history", "/accept", "/ignore")]
    trials = [page_of(bench, name, view) + f"&try.drop_rows={MARKUP}1&row=2" for view in ("", "/rule")]
    others = ["/", f"/arrivals?q={MARKUP}", "/arrivals", "/calendar", "/tables", f"/tables/{dataset}"]

    for url in [*views, *trials, *others, f"/sql?sql=FROM {dataset}", f"/sql?sql=FROM `{MARKUP}`"]:
        page = visitor.get(url)
        assert page.status_code == 200, url
        assert not re.search("<script>|<b>", page.text), url
    assert "&lt;script&gt;" in visitor.get(views[0]).text
    refusal = visitor.post(views[3], data=visitor.form_of(views[3]), follow_redirects=True)
    assert "That did not work" in refusal.text and bench.known(name).state == "held"


def test_against_a_deployment_a_rule_is_saved_and_not_applied(bench):
    bench.send({"towns.csv": "town;n\nKöln;1\n".encode("cp1252")})
    check_and_notify(bench.cloud, "sweep")
    visitor, url = Visitor(bench).enter(), page_of(bench, "towns.csv", "/rule") + "&try.encoding=cp1252"
    form = visitor.form_of(url)

    assert "terraform apply" in visitor.post(url, data=form, follow_redirects=True).text
    assert "cp1252" in Path("extractor.toml").read_text()
    assert "Look for new files" not in visitor.get("/").text
    assert visitor.post("/sync", data=form).status_code == 400
    assert bench.known("towns.csv").state == "held"


def test_a_sandboxs_workspace_takes_only_rules_from_a_deployments_settings(bench, monkeypatch):
    monkeypatch.setenv("NOTIFY_URL", bench.box.webhook_url)
    Path("extractor.toml").write_text('bigquery_dataset = "p.d"\n[[dataset]]\nname = "ours"\n')

    settings = Workspace.apart_from_any_deployment(**bench.box.env()).pipeline.settings

    assert (settings.notify_url, settings.bigquery_dataset, settings.dataset[0].name) == (None, None, "ours")


def test_a_directory_is_read_at_once_after_a_console_was_killed_and_by_one_console_only(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    directory, buckets = tmp_path / "files", tmp_path / "buckets"
    (directory / "shop").mkdir(parents=True)
    (directory / "shop/a.csv").write_text(amounts(2))
    with Sandbox(directory, buckets) as box:
        box.storage.put("pipeline", layout.lease("shop"), b"", {"seconds": "120", "execution_id": "killed"})

    with directory_console(directory, buckets) as console:
        console.finish_actions()
        assert [each.rows for each in console.pipeline.tables()] == [2]
        with pytest.raises(ExtractorError, match="Another console"), directory_console(directory, buckets):
            pass


def test_the_sql_box_reads_no_local_file_and_writes_nothing(bench, tmp_path):
    bench.send({"a.csv": amounts(3)})
    (tmp_path / "own.csv").write_text("secret\n1\n")
    refused = [
        f"FROM '{tmp_path}/own.csv'",
        "FROM read_text('own.csv')",
        "FROM glob('*')",
        "FROM query('FROM read_csv(''own.csv'')')",
        f"FROM read_text('view://../..{tmp_path}/own.csv')",
        "COPY a TO 'out.csv'",
        "SELECT 1; CREATE TABLE t AS FROM a",
        "ATTACH 'out.db'",
        "SET enable_external_access = true",
        "EXPLAIN ANALYZE COPY a TO 'out.csv'",
        "FROM enable_logging(storage = 'file', storage_path = 'out')",
    ]

    for text in refused:
        try:
            result = sql.select(bench.cloud, text)
        except ExtractorError:
            continue
        assert result.rows == [], text
    assert [path.name for path in tmp_path.iterdir()] == ["own.csv"]
    assert sql.select(bench.cloud, "SELECT sum(amount), INTERVAL 1 DAY IS NULL FROM a").rows == [
        ["4.5", "false"]
    ]


def test_a_query_is_cut_short_in_rows_and_in_time(bench, monkeypatch):
    result = sql.select(bench.cloud, "FROM range(1000000000000)")
    monkeypatch.setattr(sql, "QUERY_SECONDS", 0.1)

    assert (len(result.rows), result.has_more) == (sql.MAX_ROWS, True)
    with pytest.raises(ExtractorError, match="stopped after"):
        sql.select(bench.cloud, "SELECT sum(hash(range)) FROM range(1000000000000)")


def test_the_sql_box_shows_any_type_and_blames_time_only_when_it_has_run_out(bench):
    assert sql.select(bench.cloud, "SELECT map([1], [2]), union_value(a := 3)").rows == [["[(1, 2)]", "3"]]
    with pytest.raises(ExtractorError, match="not found"):
        sql.select(bench.cloud, "SELECT interruptions FROM range(1)")


def test_a_downloaded_csv_runs_no_formula(bench):
    bench.send({"a.csv": "note,n\n=1+1,-2\n"})

    text = Visitor(bench).enter().get("/tables/a/rows.csv").text

    assert text.splitlines()[1].startswith("'=1+1,-2,")
