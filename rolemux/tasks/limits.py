"""Sizes that RoleMux refuses to exceed. Each lies well above real use."""

from rolemux.errors import RoleMuxError

TEXT_BYTES = 256 * 1024
REPLY_BYTES = 1024 * 1024
PROMPT_DIFF_BYTES = 400 * 1024
CONVENTIONS_BYTES = 64 * 1024
CHECK_FAILURES_IN_A_ROW = 5
QUOTE_CHARACTERS = 64_000
MOST_ATTACHMENTS = 20
# As base64 that is 5 MB, the least that a vendor allows.
IMAGE_BYTES = 3_750_000
INPUT_BYTES = 16 << 20
FILE_BYTES = 100 << 20
DIFFED_FILE_BYTES = 4 << 20
CHANGED_FILES = 20_000
CHANGED_NAMES_BYTES = 1 << 20
DEEPEST_PATH = 200
OUT_OF_SCOPE_PATHS = 200
NAMES_IN_A_RESULT = 1_000
ROWS_IN_A_RESULT = 10_000


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def bounded_text(text: str, what: str) -> str:
    """A person's task, answer, note or feedback, trimmed; refused when empty or too large."""
    if not text.strip():
        raise RoleMuxError("USAGE", f"The {what} is empty. Give it some text and run the command again.")
    if size_of(text) > TEXT_BYTES:
        raise RoleMuxError(
            "TOO_LARGE",
            f"The {what} has {size_of(text):,} bytes, and the limit is {TEXT_BYTES:,}. Put the bulk into a "
            "file in the repository and name that file instead.",
        )
    if "\0" in text:
        raise RoleMuxError("USAGE", f"The {what} holds NUL bytes. Save it as UTF-8 text and try again.")
    return text.strip()
