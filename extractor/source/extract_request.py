"""The parameters of `extract`, as a caller, the monitor or a continuation sends them. See docs/extract.md."""

from pydantic import AwareDatetime, Field

from extractor.base.triggers import Parameters


class ExtractRequest(Parameters):
    target_child_folder: str | None = Field(None, min_length=1, max_length=4096)
    dry_run: bool = False
    refresh: bool = False
    file: str | None = Field(None, min_length=1, max_length=4096)
    hop: int = Field(0, ge=0)
    """How many continuations have led to this run."""
    triggered_at: AwareDatetime | None = None
    """The first trigger's time, so that `today` stays one day from hop to hop."""
