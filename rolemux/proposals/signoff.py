"""Whether a project asks its contributors to sign their commits off."""

import re

from rolemux.proposals.mentions import ci_files
from rolemux.proposals.project import Folder, Project

_OWN_FILE = r"(?i)^(\.github/dco\.ya?ml|dco(\.(md|txt))?)$"
_GUIDE = r"(?i)^(\.github/|docs?/)?(contributing|pull_request_template|agents)(\.\w+)?$"
_IN_CI = re.compile(r"(?im)^[^#\n]*(uses: *\S*\bdco\b|\bdco[-_]check|check[-_]dco|grep.*signed-off-by)")
_ASKS = re.compile(r"(?i)signed-off-by|--signoff|git commit (-\w+ )*(?-i:-a?s)|certificate of origin|\bDCO\b")
_DENIES = re.compile(
    r"(?i)(\bnot|n't|\bno longer) (requir|need|use|ask)|\bno need\b|\boptional\b|\bunnecessary\b"
    r"|\b(do not|don't|never) (add|include)\b|\bno (cla or )?(dco|sign-?off) (is )?(requir|need)"
)


def asks_for_signoff(project: Project) -> str | None:
    """The file that asks, if one does."""
    root = Folder(project, "")
    for path in root.files(_GUIDE):
        sentences = re.split(r"(?<=[.!?]) ", " ".join(root.text(path).split()))
        about_it = list(filter(_ASKS.search, sentences))
        if about_it and not _DENIES.search(about_it[0]):
            return path
    for path in ci_files(project):
        if _IN_CI.search(root.text(path)):
            return path
    return next(iter(root.files(_OWN_FILE)), None)
