"""Credentials that have no form of their own, and are known by where they stand."""

import json

import pytest

from rolemux.credentials import Secrets
from tests.support.scripted import approve

GIVEN = [
    *("PGPASSWORD={} psql", "SHOP_API_KEY='{}' pytest", "login --password {} now", "cli --token={}"),
    *("curl -s -u bob:{} localhost", "jdbc:pg://h/db?user=a&password={}&ssl=1", "https://h/v1?api_key={}"),
]
ORDINARY = [
    *("SECRET_KEY=not-a-secret pytest", "TOKEN=$OAUTH2_TOKEN", "API_KEY=b64decode(raw)", "TOKEN=100000000"),
    *(
        "--token /run/v1/token",
        "/reset?password=${password1}",
        "docker run -u 1000:10001000",
        "--password x1",
    ),
]


def test_only_the_value_is_struck():
    for text in GIVEN:
        assert Secrets({}).strike(text.format("Summer-2o24")) == text.format("[key removed]")
    for text in ORDINARY:
        assert Secrets({}).strike(text) == text


def test_a_check_runs_as_typed_and_travels_without_its_password(author, remote):
    check = "PGPASSWORD=Summer-2o24 sh -c 'test ${#PGPASSWORD} = 11'"
    author.at_gate("Log in with --password Summer-2o24", "--check", check)

    assert author.rolemux("push").exit_code == 0
    received = remote.git("cat-file", "--batch-all-objects", "--batch")
    assert "PGPASSWORD=[key removed]" in received and "2o24" not in received


@pytest.mark.parametrize("indent", [None, 2])
def test_a_review_leaves_out_the_key_of_a_service_account(author, indent):
    key = "-----BEGIN PRIVATE" + " KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----\n"
    author.write("shop.json", json.dumps({"type": "service_account", "private_key": key}, indent=indent))
    author.write("a.py", "a = 2\n")
    author.reviewer.will(approve())

    gate = author.rolemux("review")

    assert "shop.json" in gate.advisories["LEFT_OUT"] and gate.changed_files == ["a.py"]
    assert "MIIEvQ" not in author.reviewer.last_request.prompt
