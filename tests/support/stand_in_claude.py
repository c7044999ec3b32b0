"""A cheap stand-in for Claude Code: `python -IS stand_in_claude.py FOLDER ARGUMENT...`.

The model's name is the role. It decides from its session and the working tree alone, so it may be killed
anywhere: an author writes a draft, a reviewer rejects it, the author fixes it and the reviewer approves.
FOLDER holds its sessions, a log, and the switches `hold-ROLE` and `crash-ROLE`.
"""

import fcntl
import json
import os
import re
import sys
import time
from itertools import pairwise

FOLDER, *ARGUMENTS = sys.argv[1:]
OPTIONS = dict(pairwise(ARGUMENTS))
ROLE, SESSION = OPTIONS["--model"], OPTIONS.get("--resume") or OPTIONS["--session-id"]
REQUEST = os.urandom(6).hex()


def append(path, text):
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    os.write(descriptor, text.encode())
    os.close(descriptor)


def read(path):
    if not os.path.exists(path):
        return ""
    with open(path) as file:
        return file.read()


def log(event, **fields):
    entry = {"event": event, "request": REQUEST, "role": ROLE, "session": SESSION, **fields}
    append(f"{FOLDER}/log", json.dumps(entry) + "\n")


def emit(kind, **fields):
    os.write(1, (json.dumps({"type": kind, **fields}) + "\n").encode())


def use_tool(name, path, action=lambda: None):
    call = {"type": "tool_use", "id": os.urandom(6).hex(), "name": name, "input": {"file_path": path}}
    usage = {"input_tokens": 100, "output_tokens": 20}
    emit("assistant", message={"id": call["id"], "model": ROLE, "content": [call], "usage": usage})
    action()
    emit("user", message={"content": [{"type": "tool_result", "tool_use_id": call["id"]}]})
    time.sleep(0.005)


def write_line(path, line):
    if line not in read(path):
        use_tool("Write", path, lambda: append(path, line))
        log("wrote", path=path, line=line)


def implement(scope, is_fixed):
    for path in scope:
        write_line(path, f"# draft of {path}\n")
        if is_fixed:
            write_line(path, f"# fix of {path}\n")
    return {"status": "done", "summary": "Written."}


def plan(name, is_fixed):
    """Two units that can run at the same time, and a third that continues the first one's session."""
    units = [
        {"id": unit, "objective": unit, "instructions": unit, "scope": [f"{name}_{unit}.py"], **place}
        for unit, place in {
            "left": {"context_group": "lane"},
            "right": {},
            "last": {"context_group": "lane", "depends_on": ["left", "right"]},
        }.items()
    ]
    summary = "A fixed plan." if is_fixed else "A draft plan."
    return {"status": "ready", "summary": summary, "complexity": "medium", "units": units}


def verdict(subject, prompt, is_fixed):
    summary = f"{subject} ({REQUEST})"
    if is_fixed:
        resolved = re.findall(r"^- (F\d+) \(", prompt, re.MULTILINE)
        return {"verdict": "approved", "summary": summary, "resolved": resolved, "findings": []}
    findings = [{"severity": "major", "message": "It is only a draft."}]
    return {"verdict": "changes_requested", "summary": summary, "resolved": [], "findings": findings}


def work(prompt, history):
    scope = re.findall(r"- (.+)", "".join(re.findall(r"# Scope\n((?:- .+\n?)+)", history)[-1:]))
    name = re.search(r"Build (\w+)", history)[1]
    # A reviewer judges what it was shown, so a diff that goes missing is never approved.
    shown = [f"+# {stage} of {path}\n" in history for path in scope for stage in ("draft", "fix")]
    is_fixed = {
        "planner": "# Findings" in history,
        "implementer": "# Findings" in history.rpartition("# Scope\n")[2],
        "plan-reviewer": "A fixed plan." in history,
        "code-reviewer": all(shown),
    }[ROLE]
    subject = f"{ROLE} on {'+'.join(scope) or name}, {'fixed' if is_fixed else 'draft'}"
    log("asked", subject=subject, prompt=prompt)
    use_tool("Read", "notes.txt")
    if ROLE == "implementer":
        return implement(scope, is_fixed)
    return plan(name, is_fixed) if ROLE == "planner" else verdict(subject, prompt, is_fixed)


def main():
    prompt = json.loads(sys.stdin.readline())["message"]["content"]
    saved = f"{FOLDER}/{SESSION}.session"
    if "--resume" in OPTIONS and not os.path.exists(saved):
        emit("result", is_error=True, errors=[f"No conversation found with session ID: {SESSION}"])
        sys.exit(1)
    try:
        fcntl.flock(os.open(f"{saved}.lock", os.O_RDONLY | os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        log("overlapped")
    # As an agent's shell command can, this child leaves the process group, keeps the pipes and stays on.
    os.posix_spawnp("sleep", ["sleep", "600"], os.environ, setpgroup=0)
    emit("system", subtype="init", session_id=SESSION, model=ROLE)
    append(saved, f"{prompt}\n")
    reply = work(prompt, read(saved))
    if os.path.exists(f"{FOLDER}/crash-{ROLE}"):
        sys.exit(3)
    if os.path.exists(f"{FOLDER}/hold-{ROLE}"):
        log("held")
    while os.path.exists(f"{FOLDER}/hold-{ROLE}"):
        time.sleep(0.02)
    emit("result", subtype="success", is_error=False, structured_output=reply)
    log("replied")


main()
