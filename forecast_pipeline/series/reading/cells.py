"""What a text cell looks like. These patterns only classify; `numbers` and `dates` convert."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = (
    *(
        "",
        "-",
        "--",
        "---",
        "–",
        "—",
        "?",
        ".",
        "..",
        "...",
        "na",
        "n/a",
        "n.a.",
        "n/e",
        "nan",
        "nat",
        "<na>",
    ),
    *("null", "none", "nil", "missing", "\\n", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!"),
    *("#name?", "#null!", "unavailable", "unknown"),
)
CURRENCY = "[$€£¥₹]"
NUMBER = (
    rf"[-+−(]?{CURRENCY}? ?[-−]?[.,]?\d[\d.,'’ ]*(?:e[-+]?\d+)? ?(?:%|{CURRENCY})?[)-]?|[-+]?inf(?:inity)?"
)

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
WEEK = r"(?:w|wk|week|kw|cw)[-_. ]?"
_DATES = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:[ t_,:].*)?",
    r"\d{4}[-/.]\d{1,2}[-/.]\d(?:[ t_,].*)?",
    r"\d{1,2} \d{1,2} \d{4}(?: .*)?|\d{4} \d{1,2} \d{1,2}(?: .*)?",
    r"\d{8}[ t_:-]\d.*",
    r"\d{4}(?:[-/]| ?-?[qmw])\d{1,2}|\d{1,2}[-/]\d{4}|q\d[- /]?\d{4}",
    rf"\d{{4}}[-/_ ]*{WEEK}\d\d?|{WEEK}\d\d?[-/., ]+\d{{4}}",
    r"\d{4}年.*",
    rf"(?:\d{{1,4}}(?:st|nd|rd|th)?[-/. ]*)?{_MONTH}[-/., ]*\d.*|\d{{4}}[-/ ]?{_MONTH}",
)
DATE = f"(?:{WEEKDAY})?(?:{'|'.join(_DATES)})"
CLOCK = r"(?:\d{1,2}:\d\d|\d{1,2}\.\d\d\.\d\d|\d{1,2} ?[ap]m).*"


def looks_like(cells: pd.Series, pattern: str) -> np.ndarray:
    # Arrow's own call costs a fraction of pandas' on the small samples that are matched here.
    return np.array(pc.match_substring_regex(pa.array(cells.array), f"(?i)^(?:{pattern})$"), dtype=bool)


def is_missing(cells: pd.Series) -> np.ndarray:
    return np.array(pc.is_in(pc.ascii_lower(pa.array(cells.array)), pa.array(MISSING)), dtype=bool)


def plain(cells: pd.Series) -> pd.Series:
    """Full-width digits and no-break spaces as their plain forms."""
    is_ascii = pc.all(pc.string_is_ascii(pa.array(cells.array)), min_count=0).as_py()
    return cells if is_ascii else cells.str.normalize("NFKC")


def mostly(cells: pd.Series, pattern: str) -> bool:
    """Whether most of the cells that are not missing look like `pattern`."""
    present = ~is_missing(cells)
    return bool(present.any() and looks_like(plain(cells), pattern)[present].mean() >= 0.5)
