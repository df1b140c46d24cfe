"""Strict local stand-ins for Drive, Cloud Storage, Pub/Sub, BigQuery and Google's token endpoint."""

from extractor.sandbox.calls import Call
from extractor.sandbox.server import Sandbox

__all__ = ["Call", "Sandbox"]
