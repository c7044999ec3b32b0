"""Cuts GitHub's OpenAPI description down to the operations that RoleMux uses, for the test server.

npm pack @octokit/openapi && python scripts/extract_github_openapi.py octokit-openapi-*.tgz
"""

import json
import re
import sys
import tarfile
from pathlib import Path

OUTPUT = Path(__file__).parent.parent / "tests" / "github" / "openapi.json"
OPERATIONS = {
    "repos/get",
    "repos/get-content",
    "repos/get-branch",
    "repos/get-branch-rules",
    "repos/get-collaborator-permission-level",
    "users/get-authenticated",
    "pulls/list",
    "pulls/get",
    "pulls/create-review",
    "pulls/create",
    "pulls/update",
    "pulls/list-reviews",
    "pulls/list-review-comments",
    "pulls/create-reply-for-review-comment",
    "checks/list-for-ref",
    "checks/list-annotations",
    "repos/get-combined-status-for-ref",
    "actions/list-workflow-runs-for-repo",
    "actions/list-jobs-for-workflow-run",
    "actions/get-job-for-workflow-run",
    "actions/download-job-logs-for-workflow-run",
    "issues/get",
    "issues/list-comments",
    "issues/create-comment",
}
ERRORS = {"basic-error", "validation-error"}
PROSE = {"description", "title", "example", "examples"}


def without_prose(node, holds_names=False):
    if isinstance(node, list):
        return [without_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    kept = (key for key in node if holds_names or not (key in PROSE or key.startswith("x-")))
    return {key: without_prose(node[key], key == "properties" and not holds_names) for key in kept}


def json_schema(message):
    return without_prose(message["content"]["application/json"]["schema"])


def operations_of(description):
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            if operation["operationId"] in OPERATIONS:
                status = min(operation["responses"])
                cut = {"method": method.upper(), "path": path, "status": int(status)}
                if "content" in operation["responses"][status]:
                    cut["reply"] = json_schema(operation["responses"][status])
                if "requestBody" in operation:
                    cut["request"] = json_schema(operation["requestBody"])
                yield operation["operationId"], cut


def schemas_behind(operations, description):
    def named_in(node):
        return set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(node)))

    found, wanted = {}, named_in(operations) | ERRORS
    while wanted:
        name = wanted.pop()
        found[name] = without_prose(description["components"]["schemas"][name])
        wanted |= named_in(found[name]) - found.keys()
    return dict(sorted(found.items()))


def main(archive):
    with tarfile.open(archive) as package:
        manifest, description, licence = (
            package.extractfile(f"package/{name}").read().decode()
            for name in ("package.json", "generated/api.github.com.json", "LICENSE")
        )
    description = json.loads(description)
    operations = dict(operations_of(description))
    subset = {
        "credit": "Part of GitHub's REST API description (github/rest-api-description, MIT, by GitHub), from "
        f"@octokit/openapi {json.loads(manifest)['version']}. Written by scripts/{Path(__file__).name}.",
        "licence": licence,
        "operations": operations,
        "components": {"schemas": schemas_behind(operations, description)},
    }
    OUTPUT.write_text(json.dumps(subset, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
