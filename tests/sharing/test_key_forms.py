"""What counts as a secret, and what only looks like one."""

import json

import pytest

from rolemux.credentials import STRUCK, Secrets
from rolemux.gitstore.env_files import secrets_in_env_files

RANDOM = "Zq8xT3mK9vLp2Wd7Rn4Hs6Yb1Fc5Gj0UaE7iOo3P"
BODY = "MIIEvQ" + RANDOM
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{RANDOM}\nAbc9==\n-----END RSA PRIVATE KEY-----"
strike = Secrets({}).strike


@pytest.mark.parametrize(
    "key",
    [
        *(start + RANDOM for start in ("ghp_", "github_pat_", "glpat-", "sk-", "sk-proj-", "sk-ant-api03-")),
        *(start + RANDOM for start in ("xoxb-12-", "sk_live_", "npm_", "pypi-AgE", "hf_", "xai-")),
        "AIza" + RANDOM[:35],
        "AKIA" + RANDOM[:16].upper(),
        f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
        PEM,
        PEM.replace("-----\n", "-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n", 1),
        PEM.replace("\n", '\\n" +\n    "'),
        PEM.replace("\n", "\n    12\t"),
    ],
)
def test_a_key_goes_and_the_words_around_it_stay(key):
    assert strike(f"Use {key}, then stop.") == f"Use {STRUCK}, then stop."
    assert strike(json.dumps(f"Use\n{key}\nthen")) == json.dumps(f"Use\n{STRUCK}\nthen")


@pytest.mark.parametrize("password", ["hunter2", "swordfish", "p@ss:w0rd", "a%2Fb#c"])
def test_a_url_loses_only_its_password(password):
    assert strike(f"psql pg://me:{password}@db/app") == f"psql pg://me:{STRUCK}@db/app"


def test_a_private_key_that_is_cut_short_does_not_take_the_rest_along():
    assert strike(f"-----BEGIN PRIVATE KEY-----\n{BODY}\nIt ends here.") == f"{STRUCK}\nIt ends here."


@pytest.mark.parametrize(
    "text",
    [
        '<div class="sk-loading-spinner-wrapper-2">',
        "It starts with -----BEGIN PRIVATE KEY----- and ends with -----END PRIVATE KEY-----. Parse it.",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
        f"task-{RANDOM} npm_package_dependencies_left_pad_2 hf_hub_download_with_progress_bar2",
        "ghp_" + "x" * 36,
        "pg://user:password@db pg://postgres:postgres@db https://me:${TOKEN}@host https://me:$TOKEN@host",
        "http://localhost:3000?to=a@b.c docker://alpine:3.8@sha256:0a ssh://git@host:22/a",
        "Authorization: Bearer your-access-token-goes-here",
        f"pg://me:{STRUCK}@db",
    ],
)
def test_ordinary_text_stays(text):
    assert strike(text) == text


def test_only_the_secrets_of_ignored_env_files_are_known(project):
    project.commit({".gitignore": ".env\n.env.local\nprivate/\n", ".env.example": "API_KEY=dev-key-123\n"})
    settings = "MODE=development\nPORT=3000\nAPI_KEY=dev-key-123\nAUTH_URL=http://localhost:3000/login\n"
    project.write(".env", f"{settings}export DB_PASSWORD='blue horse 7' # ours\nSHOP={RANDOM}\n")
    project.write("src/.env.local", "DATABASE_URL=pg://me:in-a-url-9@db\r\n".encode("utf-16"))
    project.write("private/.env", "MYSQL_PWD=deep-down-1\nnot a setting\n")

    assert secrets_in_env_files(project.root) == {
        "blue horse 7": "DB_PASSWORD",
        RANDOM: "SHOP",
        "in-a-url-9": "DATABASE_URL",
        "deep-down-1": "MYSQL_PWD",
    }
