"""Files that a program acts on by itself, which reach the checkout only once they are approved."""

import os
from collections.abc import Collection

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_worktrees import hooks_folder
from rolemux.tasks.scope import Scope

_GIT = (
    *(".gitattributes", ".gitmodules", ".lfsconfig", ".githooks/**", ".husky/**", ".huskyrc*"),
    *(".pre-commit-config.y*ml", "lefthook*.*", ".lefthook*.*", ".lefthook*/**", ".overcommit.yml"),
    *(".lintstagedrc*", "lint-staged.config.*"),
)
_ROLEMUX = (".rolemux.toml", ".rolemux/**", ".worktreeinclude", "mrx.config.y*ml", "REVIEW.md")
_AGENTS = (
    *(
        "AGENTS*.md",
        "CLAUDE*.md",
        "GEMINI.md",
        ".mcp.json",
        "opencode.json*",
        ".cursorrules",
        ".geminiignore",
    ),
    *(".claude/**", ".codex/**", ".gemini/**", ".agent/**", ".agents/**", ".opencode/**", ".cursor/**"),
    *(".github/hooks/**", ".github/copilot*", ".github/copilot/**", ".github/instructions/**"),
)
_EDITORS_AND_SHELLS = (
    *(".vscode/**", ".idea/**", ".zed/**", ".devcontainer/**", "*.code-workspace", ".helix/**"),
    *(".exrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".dir-locals.el"),
    *(".envrc*", ".autoenv*", "mise*.toml", ".mise*.toml", ".mise/**", ".config/mise*", ".config/mise/**"),
)
_ANYWHERE = tuple(f"**/{name}" for name in (*_GIT, *_ROLEMUX, *_AGENTS, *_EDITORS_AND_SHELLS))


def withheld(repo: Repository, paths: Collection[str]) -> set[str]:
    """Those of `paths` that git, RoleMux, an agent, an editor or a shell would act on in this checkout."""
    if not paths:
        return set()
    entries = list(_ANYWHERE)
    hooks = hooks_folder(repo)
    if hooks.is_relative_to(repo.root) and hooks != repo.root:
        entries.append(hooks.relative_to(repo.root).as_posix())
    # A hook or a settings file may be a link to an ordinary file of the project.
    for link in (*hooks.glob("*"), *repo.root.glob(".*"), *repo.root.glob("*.md")):
        if link.is_symlink():
            name = os.path.relpath(link, repo.root)
            if link.parent == hooks or Scope(_ANYWHERE, ignore_case=True).covers(name):
                entries.append(os.path.relpath(os.path.realpath(link), repo.root))
    acted_on = Scope(tuple(entries), ignore_case=True)
    return {path for path in paths if acted_on.covers(path)}
