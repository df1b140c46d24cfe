"""What terraform/ deploys, read from its own files.

Run with a zip's path, this fails unless that zip holds exactly the files that the tests deploy.
"""

import sys
import zipfile
from pathlib import Path

import hcl2

ROOT = Path(__file__).parent.parent.parent


def _blocks(kind):
    options = hcl2.SerializationOptions(strip_string_quotes=True, with_comments=False, explicit_blocks=False)
    files = (
        hcl2.loads(path.read_text(), serialization_options=options) for path in ROOT.glob("terraform/*.tf")
    )
    return {name: value for file in files for block in file.get(kind, []) for name, value in block.items()}


LOCALS, VARIABLES = _blocks("locals"), _blocks("variable")
FUNCTIONS = LOCALS["functions"]


def environment_names(function):
    return {*LOCALS["shared_environment"], *FUNCTIONS[function]["environment"]}


def memory_mib(function):
    return int(FUNCTIONS[function]["memory"].removesuffix("Gi")) * 1024


def uploaded(root=ROOT):
    """The functions' source, by path."""
    paths = (path for pattern in LOCALS["source_patterns"] for path in root.glob(pattern))
    files = {path.relative_to(root).as_posix(): path for path in paths}
    excluded = tuple(LOCALS["source_excluded"])
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(excluded)}


def compare(zip_path):
    with zipfile.ZipFile(zip_path) as archive:
        zipped = {name: archive.read(name) for name in archive.namelist()}
    if different := sorted({name for name, _ in zipped.items() ^ uploaded().items()}):
        sys.exit(f"Terraform's zip differs from what the tests deploy, in: {', '.join(different)}")
    print(f"Terraform's zip holds the {len(zipped)} files that the tests deploy, byte for byte.")


if __name__ == "__main__":
    compare(sys.argv[1])
