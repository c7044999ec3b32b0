"""Words from the command line."""

import locale
import re


def from_the_locale(text: str) -> str:
    """An argument's text. Arguments are read as UTF-8, so one that is not is read again by the locale."""
    if not re.search("[\udc80-\udcff]", text):
        return text
    return text.encode(errors="surrogateescape").decode(locale.getencoding(), "replace")
