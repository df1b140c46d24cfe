"""Finds the table in a sheet or a delimited file: its header, and the rows below it that are data.

    header = header.find_header(first_rows, rule)
    blocks = body.data_rows(blocks, table, header)

The header:

- `top_rows` says of each of the first rows whether it looks like a title, names, units or data.
- `header` picks the header among them, and `placeholders` refuses a sheet that has not loaded yet.

The rows below it, which `body` takes block by block:

- `searches` finds the few rows of a block that stand out. All others are data, and cost little.
- `notes` tells headings and notes from data, and `second_tables` finds the start of another table.
- `protected` knows the rows that the rule says are data, however they look.

A total is a row that looks like one and repeats the sums of other rows, or that the file calls one outright:

- `candidates` finds the rows that are worth examining, and `labels` knows the words for a total.
- `marks` says how strongly such a row is marked.
- `outline` reduces the table to those rows and the `sums` of the rows between them.
- `restating` finds the rows whose sums each candidate repeats.
- `totals` weighs the mark against the sums, and gives the verdict. `closing` judges a table's last rows.

`left_out` lists the rows that are not data, and `unclear` words the failure where the evidence is split.

The words that these modules share:

- A *block* is some thousands of consecutive rows, held as columns of text. See `blocks`.
- A row's *number* is the one that a spreadsheet shows, from 1. An *index* or a *position* counts from 0.
- A *value* is a cell that is not words, such as a number or a date. A *figure* is one that can be summed.
- A *typed* column mostly holds values. The *profile* says which those are. See `text_rows.DataProfile`.
- A *ragged* row has more or fewer fields than the table has columns.
- A *caption* is a row such as `Source:,Billing`, and a *heading* is a single cell above a group of rows.
- A *candidate* is a row that may be a total, and its *mark* is how much it looks like one.
- A row *restates* other rows if its figures are their sums, or their differences.
"""
