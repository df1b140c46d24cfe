"""Shell patterns for Drive's names, in any letter case."""

import unicodedata
from fnmatch import fnmatchcase


def name_key(name: str) -> str:
    """Equal for names that Drive, or a person, would take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def name_matches(name: str, pattern: str) -> bool:
    """A name is also a pattern for itself, though it may hold brackets."""
    name, pattern = name_key(name), name_key(pattern)
    return name == pattern or fnmatchcase(name, pattern)


def path_matches(path: str, name: str, pattern: str, is_folder: bool = False) -> bool:
    """A pattern is for the name, or if it has a slash, for the path. A last slash means a subfolder."""
    if not pattern.endswith("/"):
        return name_matches(path, pattern.lstrip("/")) if "/" in pattern else name_matches(name, pattern)
    levels = path.split("/") if is_folder else path.removesuffix(name).split("/")[:-1]
    return any(
        path_matches("/".join(levels[: depth + 1]), level, pattern.rstrip("/"))
        for depth, level in enumerate(levels)
    )
