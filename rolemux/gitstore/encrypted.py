"""Files that git-crypt keeps encrypted in git, and plain in an unlocked checkout."""

from rolemux.gitstore.git import run_git
from rolemux.gitstore.repository import Repository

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
