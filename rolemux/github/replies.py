"""Answers the comments that a fix has dealt with, each thread once."""

from rolemux.github.comments import Post
from rolemux.github.markdown import block, inert
from rolemux.github.pulls import OWN_MARK, Pull, Pulls
from rolemux.tasks.digests import digest
from rolemux.tasks.mending import Reply
from rolemux.tasks.task import Task
from rolemux.text import one_line

# Within GitHub's 65,536 characters for a comment.
_MOST_CHARACTERS = 60_000


def post_reply(pulls: Pulls, pull: Pull, task: Task, reply: Reply) -> None:
    """Posts a reply, unless it is there already, as after a kill. A hidden key tells."""
    assert task.following
    key = f"<!-- {digest([task.id, task.home, reply.thread])[:16]} -->"
    github_pull = pulls.github_pull(pull.number)
    if reply.thread is None:
        pages = pulls.api.read_all(pulls.github_repo.get_issue(pull.number).get_comments(), Post)
    else:
        pages = pulls.api.read_all(github_pull.get_review_comments(), Post)
    if any(key in (post.body or "") for post in pages):
        return
    text = f"{key}\n{_text(reply, task.following.commit or '')}"
    if (thread := reply.thread) is None:
        pulls.say(pull, text)
    else:
        pulls.api.send_once(lambda: github_pull.create_review_comment_reply(thread, f"{OWN_MARK}\n{text}"))


def _text(reply: Reply, commit: str) -> str:
    """It is posted under the person's account, so it says that RoleMux wrote it."""
    paragraphs = []
    for finding in reply.findings:
        answer = f"Addressed in {commit[:12]}."
        if finding.dispute:
            answer = f"Not changed, for this reason:\n{block(finding.dispute)}"
        if reply.thread is None or len(reply.findings) > 1:
            answer = f"To {inert(one_line(finding.message, 120))}\n{answer}"
        paragraphs.append(answer)
    said = "\n\n".join(paragraphs)[:_MOST_CHARACTERS]
    return f"{said}\n\n_From RoleMux. A model did the work, and a person approved it._"
