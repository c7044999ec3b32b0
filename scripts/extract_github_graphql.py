"""Cuts GitHub's GraphQL schema down to the fields that RoleMux asks for, for the test server.

npm pack @octokit/graphql-schema && python scripts/extract_github_graphql.py octokit-graphql-schema-*.tgz
"""

import json
import sys
import tarfile
from pathlib import Path

from graphql import build_client_schema, get_named_type, is_leaf_type, is_specified_scalar_type

OUTPUT = Path(__file__).parent.parent / "tests" / "github" / "schema.graphql"
FIELDS = {
    "Query": ["repository"],
    "Repository": ["pullRequest"],
    "PullRequest": ["reviews", "reviewThreads"],
    "PullRequestReviewConnection": ["nodes"],
    "PullRequestReview": ["authorCanPushToRepository", "fullDatabaseId"],
    "PullRequestReviewThreadConnection": ["nodes", "pageInfo"],
    "PageInfo": ["endCursor", "hasNextPage"],
    "PullRequestReviewThread": ["comments", "isResolved"],
    "PullRequestReviewCommentConnection": ["nodes"],
    "PullRequestReviewComment": ["fullDatabaseId"],
}


def is_built_in(kind):
    return is_specified_scalar_type(get_named_type(kind))


def definitions(schema):
    for type_name, names in FIELDS.items():
        lines = []
        for name in names:
            field = schema.type_map[type_name].fields[name]
            plain = {key: each.type for key, each in field.args.items() if is_built_in(each.type)}
            arguments = ", ".join(f"{key}: {kind}" for key, kind in plain.items())
            lines.append(f"  {name}{f'({arguments})' if arguments else ''}: {field.type}")
            result = get_named_type(field.type)
            if is_leaf_type(result) and not is_built_in(result):
                yield f"scalar {result}"
        yield "\n".join([f"type {type_name} {{", *lines, "}"])


def main(archive):
    with tarfile.open(archive) as package:
        manifest, introspection, licence = (
            package.extractfile(f"package/{name}").read().decode()
            for name in ("package.json", "schema.json", "LICENSE.md")
        )
    credit = (
        f"Part of GitHub's GraphQL schema, from @octokit/graphql-schema {json.loads(manifest)['version']}.\n"
        f"Written by scripts/{Path(__file__).name}.\n\n{licence}"
    )
    head = "\n".join(f"# {line}".rstrip() for line in credit.splitlines())
    schema = build_client_schema(json.loads(introspection), assume_valid=True)
    OUTPUT.write_text("\n\n".join([head, *dict.fromkeys(definitions(schema))]) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
