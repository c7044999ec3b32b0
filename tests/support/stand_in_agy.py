"""A stand-in for Antigravity's `agy`, written from its documented headless protocol and hooks.

Where the real one is reported to be lax, so is this: plan mode writes, and an unknown conversation starts a
new one. $STAND_IN_QUIRKS adds `signed_out`, `no_hooks`, `no_tool_hooks`, `no_auto_approve`,
`summarises` or `timeout`.
"""

import argparse
import itertools
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from stand_in_model import Conversation, ModelError, has_quirk, run_command, write_file

MODELS = {"scripted-model": "Scripted", "scripted-model-high": "Scripted (High)"}
STATUSES = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}
step_numbers = itertools.count()


def parse_flags():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("command", nargs="?", choices=["models"])
    parser.add_argument("--version", action="version", version="1.5.7")
    parser.add_argument("--input-format", choices=["stream-json"])
    parser.add_argument("--output-format", choices=["stream-json"])
    parser.add_argument("--mode", choices=["accept-edits", "auto", "plan"])
    parser.add_argument("--add-dir", action="append", default=[])
    for name in ("--model", "--effort", "--conversation", "--json-schema"):
        parser.add_argument(name)
    return parser.parse_args()


def emit(event, payload, **more):
    print(json.dumps({"event": event, event: payload, **more}), flush=True)


def refuse(error, exit_code=1):
    emit("result", {"conversation_id": "", "status": "ERROR", "response": "", "error": error})
    sys.exit(exit_code)


def hooks_for(flags, event):
    folders = [] if has_quirk("no_hooks") else dict.fromkeys([Path.cwd(), *map(Path, flags.add_dir)])
    for folder in folders:
        plugins = [
            manifest.with_name("hooks.json") for manifest in folder.glob(".agents/plugins/*/plugin.json")
        ]
        for file in (*folder.glob(".agents/hooks.json"), *plugins):
            for hook in json.loads(file.read_text()).values():
                yield from hook.get(event, [])


def hook_verdicts(flags, name, arguments):
    for group in hooks_for(flags, "PreToolUse"):
        if group["matcher"] in ("*", name) and not has_quirk("no_tool_hooks"):
            call = json.dumps({"toolCall": {"name": name, "args": arguments}})
            for hook in group["hooks"]:
                yield json.loads(subprocess.check_output(hook["command"], shell=True, input=call, text=True))


def use_tool(flags, name, given, denied):
    if name == "write_file":
        name, given = "write_to_file", {"TargetFile": given["path"], "CodeContent": given["content"]}
    elif name == "bash":
        name, given = "run_command", {"CommandLine": given["command"], "Cwd": str(Path.cwd())}
    step = {"step_index": next(step_numbers), "step_type": "tool", "tool_name": name}
    info = {"name": name, "parameters": given}
    emit("step_update", {**step, "state": "ACTIVE", "tool_info": info})
    verdicts = {}
    for verdict in hook_verdicts(flags, name, given):
        verdicts[verdict["decision"]] = verdict.get("reason")
        given = given | verdict.get("overwrite", {})
    if "deny" in verdicts:
        info["error"] = {"type": "TOOL_ERROR", "message": verdicts["deny"]}
    elif name == "run_command" and ("auto_approve" not in verdicts or has_quirk("no_auto_approve")):
        denied.append({"action": "command"})
        info["error"] = {"type": "TOOL_ERROR", "message": "It needs approval."}
    elif name == "run_command":
        info["output"] = run_command(given["CommandLine"], given["Cwd"])
    elif name == "write_to_file":
        info["output"] = write_file(given["TargetFile"], given["CodeContent"])
    emit("step_update", {**step, "state": "DONE", "tool_info": info})
    return json.dumps(info)


def answer(flags, conversation):
    denied, total = [], Counter()
    while True:
        for hook in hooks_for(flags, "PreInvocation"):
            subprocess.run(hook["command"], shell=True, input=b"{}", check=True)
        text, calls, response = conversation.ask(flags.model, effort=flags.effort)
        counts = response["usage"]
        usage = {"input_tokens": counts["prompt_tokens"] - 30, "cache_read_tokens": 30}
        usage |= {"output_tokens": counts["completion_tokens"], "thinking_tokens": 5}
        if has_quirk("summarises") and not calls:
            usage["input_tokens"] = 1
        total.update(usage)
        step = {"step_index": next(step_numbers), "step_type": "agent_response"}
        emit("step_update", {**step, "state": "ACTIVE", "text_delta": text or ""})
        emit("step_update", {**step, "state": "DONE", "usage": usage})
        for name, given in calls:
            conversation.add("tool", use_tool(flags, name, given, denied))
        if not calls:
            return {"response": f"{text}\n", "usage": total, "denied_actions": denied}


def run_turn(flags):
    prompt = json.loads(sys.stdin.readline())["message"]["content"]
    if prompt.startswith("/"):
        refuse("A slash command is unavailable with --input-format stream-json", 2)
    if flags.model not in MODELS or flags.effort not in (None, "low", "high"):
        refuse(f'invalid model selection (--model "{flags.model}" --effort "{flags.effort}")')
    conversation = Conversation(flags.conversation)
    emit("init", {"cwd": str(Path.cwd()), "model": flags.model}, conversation_id=conversation.id)
    conversation.add("user", prompt)
    try:
        result = answer(flags, conversation)
    except ModelError as error:
        status = STATUSES.get(error.status, "INTERNAL")
        report = {"short_error": f"{status} (code {error.status}): {error}", "status": status}
        print("AGY_ERROR:", json.dumps(report | {"error_code": error.status}), file=sys.stderr)
        refuse(str(error), 3)
    if has_quirk("timeout"):
        result["finished_reason"] = "print_timeout"
    if flags.json_schema and json.loads(Path(flags.json_schema).read_text())["type"] == "object":
        fenced = f"```json\n{result['response']}```"
        result |= {"response": fenced, "structured_output": json.loads(result["response"])}
    emit("result", {"conversation_id": conversation.id, "status": "SUCCESS", **result})


if __name__ == "__main__":
    flags = parse_flags()
    if has_quirk("signed_out"):
        sys.exit("Please sign in" if flags.command else "authentication required")
    if flags.command:
        print("Fetching models...", *map("\t".join, MODELS.items()), sep="\n")
    else:
        run_turn(flags)
