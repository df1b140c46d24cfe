"""What to tell the person who uploaded a file, by error code.

An error's own message is for the operator, and names settings and commands. These sentences name only what
can be done in Drive or in a spreadsheet program. The first sentence of each says what is wrong.
"""

from collections.abc import Sequence

NOTHING_TO_DO = "The file may well be fine. Whoever runs the import has to look into this."
_NOT_ITS_FAULT = "It could not be read, for a reason that lies with the set-up."
_SEND_AGAIN = "The file is damaged or cut short. Save or export it again, and replace it in Drive."
_SPLIT = "The file is too big to be read. Split it into smaller files, and upload those in its place."
_ENCRYPT_AGAIN = (
    "The file cannot be decrypted. Encrypt it again as you were asked to, and replace it in Drive."
)
_ALLOW_DOWNLOADS = "It may not be downloaded. In the file's sharing settings, let viewers download it."
_SHARE = "The import cannot open it. Check that it is still in the folder, and shared as the folder is."
_SAVE_AS_UTF8 = (
    'Some characters cannot be read. Save it as UTF-8 ("CSV UTF-8" in Excel), and replace it in Drive.'
)
_USUAL_HEADINGS = (
    "Its headings are not the usual ones. Make them match an earlier file's, and replace it in Drive."
)
_STRAY_CELLS = (
    "It reaches too far down or to the right. Delete stray cells beyond the table, or split it, and "
    "replace the file in Drive."
)
_USUAL_LAYOUT = "It is not laid out as usual. Check that the export worked, and replace the file in Drive."
_EXPORT_AGAIN = (
    "It is not the kind of file that is expected, as happens when a download fails. Export it again, "
    "and replace it in Drive."
)
_NO_PASSWORD = "It has a password. Save it without one, and replace it in Drive."
_PACK_PLAINLY = "It cannot be unpacked. Upload the files themselves, or one ordinary zip, in its place."
_UPLOAD = "Upload the file. If you have, check its name and its folder."

_IF_MEANT = "If it is right as it is, tell whoever runs the import."
_IS_LOST = (
    "that is usually filled is missing or empty. Put it back under its usual heading, and replace the file "
    f"in Drive. {_IF_MEANT}"
)

FOR_UPLOADER = {
    # Doubts
    "repeats": (
        "It seems to repeat a file that has been sent before, and would count twice. If it was uploaded by "
        f"mistake, take it out of the folder. {_IF_MEANT}"
    ),
    "shrinks": (
        "It has far fewer rows than the version before. Check that the export is complete, and replace the "
        f"file in Drive. {_IF_MEANT}"
    ),
    "loses_column": f"A column {_IS_LOST}",
    "unordered": (
        "A date in it, or in its name, can be read in two ways. Write it with the year first, like "
        "2026-01-31."
    ),
    "check_failed": "It breaks one of the rules for these files. Correct it, and replace the file in Drive.",
    # Its cells
    "schema_conflict": (
        "Some cells do not fit their column, like a word among numbers. Correct or empty them, and replace "
        "the file in Drive."
    ),
    "ambiguous_format": (
        "Its dates or numbers can be read in two ways. Write dates like 2026-01-31 and numbers like "
        "1234.50, and replace the file in Drive."
    ),
    "rejected_rows": (
        "Some rows do not fit: they have too many or too few cells, or a value of the wrong kind. Correct "
        "them, and replace the file in Drive."
    ),
    "uncomputed_formulas": (
        "Its formulas were saved without their results. Open it in a spreadsheet program, save it, and "
        "replace it in Drive."
    ),
    "wrong_extension": "Its name ends in the wrong extension. Export it again, and replace it in Drive.",
    "wrong_encoding": _SAVE_AS_UTF8,
    "invalid_text": _SAVE_AS_UTF8,
    "bad_delimiter": _SAVE_AS_UTF8,
    # Its layout
    "unrelated_columns": (
        "Its columns are not those of the other files of this name. Check that it is the right file and "
        "has its header row. If it is something else, give it another name."
    ),
    "no_such_column": _USUAL_HEADINGS,
    "rename_clash": _USUAL_HEADINGS,
    "unclear_header": (
        "It is not clear where its table starts. Leave one table with one header row at the top, and "
        "replace the file in Drive."
    ),
    "second_table": "It holds a second table. Save each by itself, and upload those in its place.",
    "unclear_delimiter": _USUAL_LAYOUT,
    "unclear_footer": (
        "A row may be a total, and would then count twice. Correct it if it does not add up, or delete it, "
        "and replace the file in Drive."
    ),
    "too_many_totals": "It has too many subtotals. Export it without them, and replace the file in Drive.",
    "no_such_sheet": "The usual tab is missing. Give it its usual name, and replace the file in Drive.",
    "several_tabs": "The Sheet has several tabs, and only one can be taken. Give each a Sheet of its own.",
    "sheet_too_large": _STRAY_CELLS,
    "too_many_empty_cells": _STRAY_CELLS,
    "no_data_yet": (
        "The Sheet shows only 'Loading...' or errors. Open it, and let its formulas load or correct them."
    ),
    "too_sparse": _STRAY_CELLS,
    "too_many_columns": _STRAY_CELLS,
    "row_too_long": (
        "One row is far too long, perhaps because a quotation mark is never closed. Correct it, and "
        "replace the file in Drive."
    ),
    "no_columns": _USUAL_LAYOUT,
    "no_such_field": _USUAL_LAYOUT,
    "bad_page": _USUAL_LAYOUT,
    "too_deep": _USUAL_LAYOUT,
    "wrong_widths": _USUAL_LAYOUT,
    "reader_failed": _USUAL_LAYOUT,
    "name_of_a_history": 'Its name is taken. Rename it so that it does not end in "history".',
    "pages_missing": "Some pages of the export are missing. Upload them to the same folder.",
    "pages_repeated": "Some pages of the export are there twice. Take the extra ones out of the folder.",
    # Its bytes
    "bad_json": _SEND_AGAIN,
    "bad_avro": _SEND_AGAIN,
    "bad_parquet": _SEND_AGAIN,
    "bad_workbook": _SEND_AGAIN,
    "bad_xlsx": _SEND_AGAIN,
    "bad_xml": _SEND_AGAIN,
    "damaged": _SEND_AGAIN,
    "truncated": _SEND_AGAIN,
    "truncated_or_altered": _SEND_AGAIN,
    "wrong_format": _EXPORT_AGAIN,
    "wrong_content_type": _EXPORT_AGAIN,
    "bad_html": _EXPORT_AGAIN,
    "too_large": _SPLIT,
    "too_slow": _SPLIT,
    "killed_its_process": _SPLIT,
    "expands_too_far": _SPLIT,
    "too_many_members": _SPLIT,
    "too_many_tabs": _SPLIT,
    "export_failed": _SPLIT,
    "password_protected": _NO_PASSWORD,
    "zip_password": _NO_PASSWORD,
    "zip_method": _PACK_PLAINLY,
    "nested_too_deep": _PACK_PLAINLY,
    "name_too_long": "A file in it has too long a name. Shorten that, and replace the archive in Drive.",
    "wrong_key": _ENCRYPT_AGAIN,
    "wrong_passphrase": _ENCRYPT_AGAIN,
    "hidden_recipients": _ENCRYPT_AGAIN,
    "no_integrity_check": _ENCRYPT_AGAIN,
    "not_encrypted": _ENCRYPT_AGAIN,
    "several_messages": _ENCRYPT_AGAIN,
    # The set-up
    "no_key": NOTHING_TO_DO,
    "bad_private_key": NOTHING_TO_DO,
    "gpg_missing": NOTHING_TO_DO,
    "no_such_reader": NOTHING_TO_DO,
    "no_widths": NOTHING_TO_DO,
    "checksum": NOTHING_TO_DO,
    "bad_setting": NOTHING_TO_DO,
    "source_gone": NOTHING_TO_DO,
    "file_changed": NOTHING_TO_DO,
    # Its place in Drive
    "cannotDownloadFile": _ALLOW_DOWNLOADS,
    "cannotExportFile": _ALLOW_DOWNLOADS,
    "cannotDownloadAbusiveFile": (
        "Drive has flagged it as malware or spam. Take it out, and upload a clean copy."
    ),
    "downloadQuotaExceeded": (
        "Drive allows no more downloads of it today. Upload a fresh copy in its place."
    ),
    "folder_unlistable": _SHARE,
    "notFound": _SHARE,
    "insufficientFilePermissions": _SHARE,
    "drive_refused": _SHARE,
    "bad_export": _SHARE,
    "duplicate_folder": (
        "Two folders have this name. Move the files into the older one, and delete the other."
    ),
    "too_many_items": "The folder holds too many files. Spread them over several folders.",
    "not_arrived": _UPLOAD,
    "overdue": _UPLOAD,
    "loose_file": "It lies beside the folders. Move it into the right one.",
    "shortcut": "It is only a shortcut. Put the file itself into the folder, and delete the shortcut.",
    "no_reader": (
        "Files of this kind cannot be read. Upload its table as CSV, Excel or a Sheet, or take the file out."
    ),
}


def advice_on(code: str) -> str:
    return FOR_UPLOADER.get(code, NOTHING_TO_DO)


def on_lost_columns(columns: Sequence[str]) -> str:
    """The advice on `loses_column`, with the names of the columns."""
    return f"A column ({', '.join(columns)}) {_IS_LOST}"


def what_is_wrong(code: str) -> str:
    """One short sentence on a file that has this error."""
    advice = advice_on(code)
    return _NOT_ITS_FAULT if advice == NOTHING_TO_DO else advice.partition(". ")[0] + "."
