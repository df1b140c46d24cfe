"""Serves local-bigquery on a socket that it is handed, with DuckDB's extensions from their packages.

Usage: serve.py FILE_DESCRIPTOR, with DATA_DIR and GCS_LOCAL_ROOT set. Nothing is downloaded.
"""

import os
import socket
import sys
from importlib.resources import files

import duckdb
import uvicorn

OFFLINE = {
    "autoinstall_known_extensions": False,
    "extension_directory": f"{os.environ['DATA_DIR']}/extensions",
    "custom_extension_repository": f"{os.environ['DATA_DIR']}/no-repository",
}
stock_connect = duckdb.connect


def connect_offline(database=":memory:", config=None):
    """The emulator gives its time zone when it connects, for which DuckDB would fetch an extension."""
    connection = stock_connect(database, config=OFFLINE)
    if config:
        connection.execute("SET GLOBAL TimeZone = ?", [config["TimeZone"]])
    return connection


for name in ("ducklake", "spatial"):
    path = files(f"duckdb_extension_{name}") / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension"
    connect_offline().install_extension(str(path))
duckdb.connect = connect_offline
server = uvicorn.Server(uvicorn.Config("local_bigquery:app", log_level="warning"))
server.run([socket.socket(fileno=int(sys.argv[1]))])
