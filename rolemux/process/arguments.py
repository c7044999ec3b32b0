"""Words from the command line."""

import locale
import re


def from_the_locale(text: str) -> str:
    """Arguments are read as UTF-8, which keeps paths exact. Prose that was not UTF-8 is in the locale's."""
    if not re.search("[\udc80-\udcff]", text):
        return text
    return text.encode(errors="surrogateescape").decode(locale.getencoding(), "replace")
