"""The contract on GitHub's fake, with each request and answer checked against GitHub's own description.

The fake sends only some of an answer's fields, so a missing one is allowed, but an unknown one is not.
`make forge` runs these, and names the description in GITHUB_OPENAPI.
"""

import json
import os
import re
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft4Validator

from core.forges import github, shapes
from tests.fakes.forges import FakeGitHub
from tests.forges.contract import *  # noqa: F403


@cache
def description():
    return json.loads(Path(os.environ["GITHUB_OPENAPI"]).read_text())


def resolved(node):
    while "$ref" in node:
        path, node = node["$ref"].split("/")[1:], description()
        for key in path:
            node = node[key]
    return node


@cache
def operation(method, path):
    paths = {re.sub(r"\{.*?\}", "{}", name): each for name, each in description()["paths"].items()}
    return paths[re.sub(r"\{.*?\}", "{}", path)][method.lower()]


def strict(schema, whole):
    """Turns OpenAPI's schema into JSON Schema that allows no unknown field."""
    schema = dict(resolved(schema))
    if "properties" in schema:
        schema["properties"] = {name: strict(each, whole) for name, each in schema["properties"].items()}
        schema["additionalProperties"] = False
    if "items" in schema:
        schema["items"] = strict(schema["items"], whole)
    for key in ("oneOf", "anyOf", "allOf"):
        if key in schema:
            schema["allOf" if key == "allOf" else "anyOf"] = [strict(each, whole) for each in schema.pop(key)]
    if not whole:
        schema.pop("required", None)
    return {"anyOf": [{"type": "null"}, schema]} if schema.get("nullable") else schema


def validate(value, holder, whole):
    Draft4Validator(strict(resolved(holder)["content"]["application/json"]["schema"], whole)).validate(value)


def check(call):
    described = operation(call.route.method, call.route.path)
    parameters = {each["name"]: each for each in map(resolved, described.get("parameters", []))}
    for name, value in call.query.items():
        assert parameters[name]["in"] == "query"
        Draft4Validator(resolved(parameters[name]["schema"])).validate(
            int(value) if value.isdigit() else value
        )
    if call.body:
        validate(call.body, described["requestBody"], whole=True)
    if call.status not in (304, 401, 404):  # Any call can give these, though few say so.
        response = described["responses"][str(call.status)]
        if call.answer:
            validate(json.loads(call.answer), response, whole=False)


@pytest.fixture
async def site(tmp_path):
    async with FakeGitHub(tmp_path / "forge") as site:
        site.page_size = 3
        yield site
    assert site.violations == []
    for call in site.calls:
        check(call)


async def test_the_check_sees_a_wrong_field(site, forge):
    await forge.check_token()
    (call := site.calls.pop()).answer = '{"login": "bot", "nickname": "b"}'
    with pytest.raises(Exception, match="nickname"):
        check(call)


@pytest.mark.parametrize(
    ("path", "shape", "within"),
    [
        ("", github._Repository, None),
        ("/pulls", shapes.PullRequest, None),
        ("/pulls/{}", shapes.PullRequest, None),
        ("/pulls/{}/reviews", shapes.Verdict, None),
        ("/pulls/{}/comments", github._LineRemark, None),
        ("/issues/{}/comments", shapes.Remark, None),
        ("/commits/{}/status", github._Status, "statuses"),
        ("/commits/{}/check-runs", github._Run, "check_runs"),
        ("/collaborators/{}/permission", shapes.Permission, None),
        ("/rules/branches/{}", github._Rule, None),
        ("/actions/runs", github._WorkflowRun, "workflow_runs"),
    ],
)
def test_githubs_own_examples_are_read(path, shape, within):
    content = operation("GET", "/repos/{}/{}" + path)["responses"]["200"]["content"]["application/json"]
    for example in content["examples"].values():
        value = resolved(example)["value"]
        value = value[within] if within else value
        assert [shape.model_validate(each) for each in (value if isinstance(value, list) else [value])]
