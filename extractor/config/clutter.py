"""Recognises clutter: the lock, system and hidden files that programs leave among people's files.

It is skipped alike in Drive, in archive files and in local directories.
"""

import re

from extractor.config.patterns import name_key

_CLUTTER = {
    "office_lock_file": re.compile(r"~\$.*|\.~lock\..*#", re.DOTALL),
    "system_file": re.compile(r"(eh)?thumbs\.db|desktop\.ini|\.ds_store|icon\r|__macosx|\$recycle\.bin"),
    "hidden": re.compile(r"\.(?!\.?\Z).*", re.DOTALL),
}


def kind_of_clutter(name: str) -> str | None:
    """`office_lock_file`, `system_file` or `hidden` for such a file or folder, and None for any other."""
    key = name_key(name)
    return next((kind for kind, pattern in _CLUTTER.items() if pattern.fullmatch(key)), None)


def clutter_in_path(path: str) -> str | None:
    """The same for a path with slashes. All that lies in a folder of clutter is clutter."""
    return next(filter(None, map(kind_of_clutter, path.split("/"))), None)
