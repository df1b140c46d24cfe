"""Tells totals from data, by evidence: a total is marked as one, and it restates other rows.

`marks` and `fitting` gather the two halves of the evidence, and `_VERDICTS` weighs one against the other.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Literal, get_args

from extractor.tables.readers.finder.fitting import Fit, Fitting, Piece
from extractor.tables.readers.finder.marks import Mark, Suspect
from extractor.tables.readers.finder.sums import Lanes, Sums

Verdict = Literal["total", "data", "unclear"]

# fmt: off
_VERDICTS: dict[Mark, tuple[Verdict, ...]] = {
    #             telling    slight   repeat   loose      no
    "misplaced": ("total",   "total", "total", "total",   "total"),
    "certain":   ("total",   "total", "total", "total",   "unclear"),
    "likely":    ("total",   "total", "data",  "unclear", "data"),
    "possible":  ("total",   "data",  "data",  "data",    "data"),
    "result":    ("unclear", "data",  "data",  "unclear", "data"),
    "blank":     ("total",   "data",  "data",  "data",    "data"),
    "faint":     ("unclear", "data",  "data",  "data",    "data"),
    "none":      ("unclear", "data",  "data",  "data",    "data"),
}
# fmt: on


def verdicts_on(pieces: Sequence[Piece], lanes: Lanes) -> dict[Suspect, Verdict]:
    """What each suspect is."""
    while True:
        fitting = Fitting(pieces, lanes)
        verdicts = {
            each: _VERDICTS[each.mark][get_args(Fit).index(fit)] for each, fit in fitting.fits.items()
        }
        verdicts |= _by_their_peers(pieces, fitting, verdicts)
        verdicts |= _by_their_table(pieces, fitting, verdicts)
        by_chance = {each for each, fit in fitting.fits.items() if fit != "no" and verdicts[each] == "data"}
        if not by_chance:
            return verdicts | dict.fromkeys(_below_the_grand_total(pieces, fitting, verdicts), "unclear")
        # These took the place of other rows, and so may have hidden the sums from a true total.
        pieces = [Piece(each.sums) if each.suspect in by_chance else each for each in pieces]


def _by_their_peers(
    pieces: Sequence[Piece], fitting: Fitting, verdicts: Mapping[Suspect, Verdict]
) -> dict[Suspect, Verdict]:
    """Judge the rows of one label, or of none, together, since data has such labels and empty cells too.

    If all of several add up, they are totals. If no more than half do, those are in doubt.
    """
    peers: dict[str, list[Suspect]] = defaultdict(list)
    for piece in pieces:
        if piece.suspect and piece.suspect.mark in ("likely", "blank") and any(piece.sums.figures):
            peers[piece.suspect.name if piece.suspect.is_labelled else ""].append(piece.suspect)
    swayed: dict[Suspect, Verdict] = {}
    for group in peers.values():
        fits = [fitting.fits[each] for each in group]
        if fits.count("telling") + fits.count("slight") > 1 and "no" not in fits:
            swayed |= dict.fromkeys(group, "total")
        elif 2 * fits.count("no") >= len(fits):
            ends = {pieces[0].suspect, pieces[-1].suspect} & fitting.whole
            swayed |= {each: "unclear" for each in group if verdicts[each] == "total" and each not in ends}
    return swayed


def _by_their_table(
    pieces: Sequence[Piece], fitting: Fitting, verdicts: Mapping[Suspect, Verdict]
) -> dict[Suspect, Verdict]:
    """Judge the weakly marked rows by their company and their place.

    Where other labelled rows are totals, any fit is enough, and a label with no fit is in doubt. A
    label is also enough below a table's only row.
    """
    has_totals = any(each.is_labelled and verdict == "total" for each, verdict in verdicts.items())
    has_blanks = sum(each.mark == "blank" and verdict == "data" for each, verdict in verdicts.items()) > 1
    marks = {"likely", "possible", "result"} | (set() if has_blanks else {"blank"})
    swayed: dict[Suspect, Verdict] = {}
    for piece in pieces:
        if not (suspect := piece.suspect) or suspect.mark not in marks or verdicts[suspect] == "total":
            continue
        fit, has_company = fitting.fits[suspect], has_totals and suspect.mark != "blank"
        is_unexplained = any(piece.sums.figures) and suspect not in fitting.counted
        if fit != "no" and (has_company or (suspect.is_labelled and len(pieces) == 2)):
            swayed[suspect] = "total"
        elif is_unexplained and (
            (has_company and suspect.is_labelled) or _is_placed_like_a_total(piece, suspect, pieces)
        ):
            swayed[suspect] = "unclear"
    return swayed


def _is_placed_like_a_total(piece: Piece, suspect: Suspect, pieces: Sequence[Piece]) -> bool:
    """Whether a row at an end of the table is large enough to be a stale or a partial total.

    A bare `Total` must be nearly two average rows, and a longer label also a fifth of the table. A row with
    no label must be nearly all of it, unless it stands apart.
    """
    if suspect.mark not in ("likely", "blank") or not (
        piece is pieces[-1] or (piece is pieces[0] and suspect.is_bare)
    ):
        return False
    if (others := reduce(Sums.plus, (each.sums for each in pieces)).minus(piece.sums)).rows < 2:
        return False
    least = max(1.8 / others.rows, 0 if suspect.is_bare else 0.2) if suspect.is_labelled else 0.9
    pairs = zip(piece.sums.figures, others.figures, strict=True)
    large = [own / total >= least for own, total in pairs if own and total]
    return 2 * sum(large) >= max(len(large), 1) or not (suspect.is_labelled or pieces[-2].sums.rows)


def _below_the_grand_total(
    pieces: Sequence[Piece], fitting: Fitting, verdicts: Mapping[Suspect, Verdict]
) -> list[Suspect]:
    """The last rows, if the total of all others stands above them, as it does above `Last year`."""
    below: list[Suspect] = []
    for piece in reversed(pieces):
        if piece.suspect and verdicts[piece.suspect] == "total":
            if piece.suspect in fitting.whole and piece.suspect.is_bare:
                return below
        elif any(piece.sums.figures):
            if not piece.suspect or piece.suspect in fitting.counted:
                break
            below.append(piece.suspect)
    return []
