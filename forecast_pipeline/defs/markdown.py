"""Markdown for metadata, in which users' text stays text."""

import re


def escaped(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>#|~&$])", r"\\\1", " ".join(str(text).split()))
