"""Puts statements through ZetaSQL, Google's analyser for BigQuery's SQL, which checks names and types.

Usage: analyse.py FILE, where each line has a statement that the sandbox ran and the tables that it names.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from zetasql.api import Analyzer, CatalogBuilder, TableBuilder, TypeFactory
from zetasql.core.exceptions import ServerError
from zetasql.types import (
    AnalyzerOptions,
    LanguageFeature,
    LanguageOptions,
    ProductMode,
    TypeKind,
    ZetaSQLBuiltinFunctionOptions,
)

KINDS = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "BOOLEAN": "BOOL"}
EXPECTED_VERBS = {"ALTER", "ASSERT", "BEGIN", "COMMIT", "CREATE", "DELETE", "INSERT", "SELECT", "UPDATE"}
SAMPLE = {"t": [{"name": "n", "type": "INTEGER"}, {"name": "f", "type": "FLOAT"}]}
MUST_BE_REFUSED = [
    "INSERT INTO `t` (n) SELECT 'text'",
    "SELECT missing FROM `t`",
    "SELECT ROW_NUMBER() OVER (PARTITION BY f ORDER BY n) FROM `t`",
    "ALTER TABLE `t` ALTER COLUMN n SET DATA TYPE STRING",
]

LANGUAGE = LanguageOptions.maximum_features()
LANGUAGE.product_mode = ProductMode.PRODUCT_EXTERNAL
LANGUAGE.enabled_language_features += [
    LanguageFeature.FEATURE_ALTER_COLUMN_SET_DATA_TYPE,
    LanguageFeature.FEATURE_DISALLOW_GROUP_BY_FLOAT,
]


def type_of(field):
    if field.get("fields"):
        kind = TypeFactory.create_struct_type([(each["name"], type_of(each)) for each in field["fields"]])
    else:
        kind = simple(field["type"])
    return TypeFactory.create_array_type(kind) if field.get("mode") == "REPEATED" else kind


def simple(name):
    return TypeFactory.create_simple_type(TypeKind[f"TYPE_{KINDS.get(name, name)}"])


def parameter_type(name):
    if name.startswith(("value", "claim")) or name.endswith("digest"):
        return simple("STRING")
    return simple("BOOLEAN" if name.startswith("is_") else "INTEGER")


def refusal(sql, tables):
    catalog = CatalogBuilder("bigquery")
    catalog.with_builtin_functions(ZetaSQLBuiltinFunctionOptions(language_options=LANGUAGE))
    for name, fields in tables.items():
        table = TableBuilder(name)
        for field in fields:
            table.add_column(field["name"], type_of(field))
        catalog.add_table(table.build())
    options = AnalyzerOptions(
        language_options=LANGUAGE,
        query_parameters=[
            AnalyzerOptions.QueryParameter(name=name, type=parameter_type(name))
            for name in set(re.findall(r"(?<!@)@(\w+)", sql))
        ],
        system_variables=[AnalyzerOptions.SystemVariable(name_path=["row_count"], type=simple("INTEGER"))],
    )
    try:
        Analyzer(options, catalog.build()).analyze_statement(sql)
    except ServerError as error:
        return str(error)
    return None


def main():
    # Turns and digests make statements differ that are otherwise the same.
    lines = {re.sub(r"\d{16}_(staging_\w{4})?\w*(?=[`\"])", r"\1", line): line for line in read_lines()}
    statements = [json.loads(line) for line in lines.values()]
    problems = [f"{each['sql']}\n  {why}" for each in statements if (why := refusal(**each))]
    problems += [f"{sql}\n  was not refused" for sql in MUST_BE_REFUSED if not refusal(sql, SAMPLE)]
    verbs = Counter(each["sql"].split()[0] for each in statements)
    problems += [f"No {verb} was recorded." for verb in EXPECTED_VERBS - verbs.keys()]
    print(f"ZetaSQL analysed {len(statements)} statements: {dict(verbs)}")
    sys.exit("\n".join(problems) or None)


def read_lines():
    """The analyser takes no scripts, so a variable becomes a null of its type, and DECLARE a SELECT."""
    variables = {}
    for line in Path(sys.argv[1]).read_text().splitlines():
        recorded = json.loads(line)
        if declared := re.fullmatch(r"DECLARE (\w+) (\w+) DEFAULT (.*)", recorded["sql"]):
            name, kind, value = declared.groups()
            variables[name] = f"CAST(NULL AS {kind})"
            recorded["sql"] = f"SELECT [{name}, {value}]"
        for name, value in variables.items():
            recorded["sql"] = recorded["sql"].replace(name, value)
        yield json.dumps(recorded)


main()
