"""The demo's scripted model: every reply and edit that it makes is written out here."""

import re
import time
from pathlib import Path

from tests.support.model_server import After, Call, Fail, ModelServer, Reply

CANNOT = "A scripted model cannot act on feedback, so nothing has changed. Try scripts/demo --live."
CONFIG = """\
pxpipe = false

[providers.scripted]
kind = "openai"
base_url = "{url}/v1"

[profiles]
planner = {{ provider = "scripted", model = "planner" }}
implementer = {{ provider = "scripted", model = "coder" }}
reviewer = {{ provider = "scripted", model = "reviewer" }}
"""

BY_PARTS = """\
    dollars, _, cents = text.partition(".")
    return int(dollars) * 100 + int(cents or 0)
"""
BY_FLOAT = '    return int(float(text.removeprefix("$").replace(",", "")) * 100)\n'
BY_DIGITS = """\
    dollars, _, cents = text.removeprefix("$").replace(",", "").partition(".")
    if len(cents) > 2:
        raise ValueError(f"{text} has a fraction of a cent")
    return int(dollars) * 100 + int(cents.ljust(2, "0"))
"""
LAST_TEST = "    def test_formatting(self):\n"
NEW_TEST = """\
    def test_no_cent_is_lost_to_rounding(self):
        self.assertEqual([parse_amount("19.99"), parse_amount("4.5")], [1999, 450])

"""
LOSING_CENTS = "    return [cents // people] * people\n"
KEEPING_CENTS = """\
    share, spare = divmod(cents, people)
    return [share + 1] * spare + [share] * (people - spare)
"""
TOTAL = '    print(f"Total: {format_amount(sum(shares))}")\n'
FINDING = {
    "severity": "major",
    "path": "splitbill/money.py",
    "line": 5,
    "message": "A float loses cents: 19.99 becomes 1998. Parse the digits, and test that amount.",
}


def unit(name, objective, minutes, after=()):
    return {
        "id": name,
        "objective": objective,
        "instructions": f"Keep the signatures in splitbill/{name}.py.",
        "scope": [f"splitbill/{name}.py", f"tests/test_{name}.py"],
        "depends_on": after,
        "context_group": name,
        "estimated_minutes": minutes,
        "checks": [f"python3 -m unittest tests.test_{name}"],
    }


def plan(summary):
    units = [
        unit("money", "Read amounts with a dollar sign and commas.", 4),
        unit("shares", "Give the spare cents to the first people.", 2),
        unit("cli", "Print the total under the shares.", 2, after=["money", "shares"]),
    ]
    return Reply({"status": "ready", "summary": summary, "complexity": "medium", "units": units})


def done(summary, disputed=()):
    disputes = [{"id": name, "reason": CANNOT} for name in disputed]
    return Reply({"status": "done", "summary": summary, "disputed": disputes})


def verdict(summary, *findings, resolved=()):
    judgement = "changes_requested" if findings else "approved"
    return Reply({"verdict": judgement, "summary": summary, "resolved": resolved, "findings": findings})


def rewrite(path, old, new):
    """Reads a file and writes it back changed, through the tools that RoleMux gives a model."""
    text = (Path(__file__).parent / "demo_project" / path).read_text()
    return [
        Call("read_file", {"path": path}),
        Call("write_file", {"path": path, "content": text.replace(old, new)}),
    ]


class DemoModel(ModelServer):
    def __init__(self, pause):
        """`pause` is the seconds that each reply takes, so that a person can follow."""
        super().__init__()
        self.pause = pause
        self.config = CONFIG.format(url=self.url)
        self.script("planner", plan("Mend the parser and the split side by side, then print the total."))
        self.unit(
            "money",
            *rewrite("splitbill/money.py", BY_PARTS, BY_FLOAT),
            done("Amounts may have a dollar sign and commas."),
            *rewrite("splitbill/money.py", BY_PARTS, BY_DIGITS),
            *rewrite("tests/test_money.py", LAST_TEST, NEW_TEST + LAST_TEST),
            done("Amounts are parsed digit by digit, with a test for 19.99."),
            verdicts=[
                verdict("The tests pass, but a float turns 19.99 into 1998 cents.", FINDING),
                verdict("19.99 is now 1999 cents, and tested.", resolved=["F1"]),
            ],
        )
        self.unit(
            "shares",
            *rewrite("splitbill/shares.py", LOSING_CENTS, KEEPING_CENTS),
            done("The first people pay the spare cents."),
            verdicts=[verdict("The shares always add up to the total.")],
        )
        self.unit(
            "cli",
            *rewrite("splitbill/cli.py", "    return 0\n", TOTAL + "    return 0\n"),
            done("The total follows the shares."),
            verdicts=[verdict("The total is the sum of what is printed.")],
        )
        self.script("reviewer", verdict("The three units fit together."), when="# Integration")
        self.script("reviewer", verdict("money and shares touch different files, so they can run at once."))

    def unit(self, name, *work, verdicts):
        self.script("coder", *work, when=f"# Unit: {name}")
        self.script("reviewer", *verdicts, when=f"# Unit: {name}")

    def take(self, request):
        step = super().take(request)
        return After(lambda: time.sleep(self.pause), self.excuse(request) if isinstance(step, Fail) else step)

    def excuse(self, request):
        """Only a person's request for changes leads off the script."""
        findings = sorted(set(re.findall(r"\bF\d+\b", str(request.body["messages"][-1]))))
        if request.model == "planner":
            return plan(f"Draft {len(self.asked('planner'))}. {CANNOT}")
        return done(CANNOT, findings) if request.model == "coder" else verdict(CANNOT, resolved=findings)
