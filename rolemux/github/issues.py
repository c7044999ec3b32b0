"""Reads an issue with its comments."""

from rolemux.config.schema import Config
from rolemux.credentials import Secrets
from rolemux.errors import RoleMuxError
from rolemux.github.access import find_numbered, find_token
from rolemux.github.api import Api, GitHubError
from rolemux.github.comments import Post
from rolemux.github.markdown import as_shown
from rolemux.gitstore.repository import Repository
from rolemux.tasks.inputs import Issue


class _Issue(Post, kw_only=True):
    title: str
    comments: int = 0
    pull_request: object = None


def read_issue(repo: Repository, config: Config, typed: str) -> tuple[Issue, str]:
    """The issue that a number or a URL names, and its text: the title, the description and the comments."""
    target, number = find_numbered(repo, config, typed, "--issue")
    api = Api(target, find_token(target), Secrets({}))
    github_issue = api.github.get_repo(target.repository).get_issue(number)
    # Before the issue is fetched, or the address of its comments would come from the reply.
    comment_pages = github_issue.get_comments()
    try:
        issue = api.read(github_issue, _Issue)
    except GitHubError as error:
        if error.status not in (404, 410):
            raise
        message = f"{target.repository} has no issue {number} that the token can see. Check the number."
        raise RoleMuxError("USAGE", message) from None
    if issue.pull_request is not None:
        raise RoleMuxError("USAGE", f"{number} is a pull request. To review it: rolemux review --pr {number}")
    posts: list[Post] = [issue]
    if issue.comments:
        posts += [comment for comment in api.read_all(comment_pages, Post) if not comment.is_by_a_bot]
    parts = [issue.title]
    for post in posts:
        if post.body:
            parts.append(f"{post.author or 'Somebody'} wrote:\n{as_shown(post.body)}")
    return Issue(target.host, target.repository, number), "\n\n".join(parts)
