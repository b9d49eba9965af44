"""Markdown for metadata, in which users' text stays text."""

import re


def escaped(text: object) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
