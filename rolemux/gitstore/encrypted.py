"""Files that git-crypt keeps encrypted in git, and plain in an unlocked checkout."""

from rolemux.gitstore.git import git, run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import SUBMODULE, Entry, read_blob, write_blob

_HEADER = b"\0GITCRYPT\0"


def is_encrypted(data: bytes) -> bool:
    return data.startswith(_HEADER)


def decrypt(checkout: Repository, data: bytes) -> bytes:
    """Empty if the checkout has no key for it. It asks no `.gitattributes`, which a task can change."""
    for key in sorted(checkout.git_dir.glob("git-crypt/keys/*")):
        done = run_git(checkout.root, "crypt", "smudge", f"--key-file={key}", stdin=data)
        if done.returncode == 0:
            return done.stdout
    return b""


def keep_encrypted(repo: Repository, old: Entry | None, new: Entry | None) -> Entry | None:
    """The entry `new`, encrypted with the key of `old` if it has lost its filter.

    A task can edit `.gitattributes`, and the plain text would then be stored, shown to models and pushed.
    """
    if not (old and new) or SUBMODULE in (old.mode, new.mode):
        return new
    before, after = read_blob(repo, old.id), read_blob(repo, new.id)
    if not is_encrypted(before) or is_encrypted(after):
        return new
    for key in sorted(repo.git_dir.glob("git-crypt/keys/*")):
        cleaning = ("crypt", "clean", f"--key-file={key}")
        plain = run_git(repo.root, "crypt", "smudge", f"--key-file={key}", stdin=before).stdout
        # The same text and key always give the same bytes, which tells the right key from the others.
        if run_git(repo.root, *cleaning, stdin=plain).stdout == before:
            return Entry(new.mode, write_blob(repo, git(repo.root, *cleaning, stdin=after)).id)
    return new
