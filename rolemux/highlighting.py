"""A diff or a gate's report as lines, each with "bold", a colour or "", for whatever draws them."""

from collections.abc import Iterator

Lines = Iterator[tuple[str, str]]
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def diff_lines(patch: str) -> Lines:
    for line in patch.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if line.startswith(("diff ", "index ", "--- ", "+++ ")):
            yield line, "bold"
        else:
            yield line, _DIFF_COLOURS.get(line[:1], "")


def report_lines(report: str) -> Lines:
    """Markdown without its fences, so that the commands in it can be copied."""
    fence = ""
    for line in report.splitlines():
        if fence and line == fence:
            fence = ""
        elif fence:
            yield f"  {line}", "cyan" if line.startswith("git diff ") else ""
        elif line.startswith("```"):
            fence = "`" * line.count("`")
        elif line.startswith("**"):
            yield line.replace("**", ""), "yellow"
        elif line.startswith("#"):
            yield line.lstrip("# "), "bold"
        else:
            yield line.replace("\\<", "<").replace("\\![", "!["), ""
