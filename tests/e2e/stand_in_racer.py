"""A stand-in for Claude Code in a race: `python -IS stand_in_racer.py ARGUMENT...`. It keeps no state.

A candidate writes its model's name into three files, the judge chooses `a`, and the reviewer approves.
"""

import json
import sys
from itertools import pairwise

OPTIONS = dict(pairwise(sys.argv[1:]))
MODEL = OPTIONS["--model"]


def emit(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def work():
    if '"winner"' in OPTIONS["--json-schema"]:
        return {"winner": "a", "summary": "Neater."}
    if MODEL == "reviewer":
        return {"verdict": "approved", "summary": "Fine.", "resolved": [], "findings": []}
    for name in ("job.py", "job_new.py", f"job_{MODEL}.py"):
        with open(name, "w") as file:
            file.write(f"by = {MODEL!r}\n")
    return {"status": "done", "summary": "Written."}


sys.stdin.readline()
emit("system", subtype="init", session_id=OPTIONS.get("--resume") or OPTIONS["--session-id"], model=MODEL)
emit("result", subtype="success", is_error=False, structured_output=work())
