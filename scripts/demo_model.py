"""The demo's scripted model: every reply, edit and command of it is written out here."""

import re
import time

from tests.support.model_server import After, Call, ModelServer, Reply, Say, Shell

TESTS = "python3 -m unittest"
TASK = "Fix the failing tests"
FEEDBACK = "Also refuse to split between nobody"
STEERING = "Test a split of one cent too"
CANNOT = f'This model is scripted. It knows only "{TASK}", "{STEERING}" and "{FEEDBACK}".'
CONFIG = """\
pxpipe = false

[providers.scripted]
kind = "openai"
base_url = "{url}/v1"

[profiles]
planner = {{ provider = "scripted", model = "planner" }}
implementer = {{ provider = "scripted", model = "implementer" }}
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
ROUNDING_TEST = """\
    def test_no_cent_is_lost_to_rounding(self):
        self.assertEqual([parse_amount("19.99"), parse_amount("4.5")], [1999, 450])

"""
LOSING_CENTS = "    return [cents // people] * people\n"
KEEPING_CENTS = """\
    share, spare = divmod(cents, people)
    return [share + 1] * spare + [share] * (people - spare)
"""
REFUSING = """\
    if people < 1:
        raise ValueError("somebody has to pay")
"""
REFUSAL_TEST = """\
    def test_somebody_has_to_pay(self):
        self.assertRaises(ValueError, split_evenly, 900, 0)

"""
ONE_CENT_TEST = """\
    def test_one_cent(self):
        self.assertEqual(split_evenly(1, 3), [1, 0, 0])

"""
FINDING = {
    "severity": "major",
    "path": "splitbill/money.py",
    "line": 5,
    "message": "A float turns 19.99 into 1998 cents.",
    "repro": "python3 -m splitbill 19.99 payer | grep -F 19.99",
}
TITLE = "Read receipt amounts and lose no cent"
AMOUNTS, SPARE = "Amounts may have a dollar sign and commas.", "The first people pay the spare cents."


def unit(name, objective):
    return {
        "id": name,
        "objective": objective,
        "instructions": f"Keep the signatures in splitbill/{name}.py.",
        "scope": [f"splitbill/{name}.py", f"tests/test_{name}.py"],
        "context_group": name,
        "estimated_minutes": 2,
        "checks": [f"{TESTS} tests.test_{name}"],
    }


def edit(path, old, new):
    return Call("edit_file", {"path": path, "old_text": old, "new_text": new})


def insert(path, text, before):
    return edit(path, before, text + before)


def done(summary, **more):
    return Reply({"status": "done", "summary": summary, **more})


PLAN = {
    "status": "ready",
    "title": TITLE,
    "summary": "Mend the parser and the split side by side.",
    "complexity": "medium",
    "units": [
        unit("money", "Read amounts with a dollar sign and commas."),
        unit("shares", "Give the spare cents to the first people."),
    ],
}
MONEY = edit("splitbill/money.py", BY_PARTS, BY_FLOAT)
SHARES = edit("splitbill/shares.py", LOSING_CENTS, KEEPING_CENTS)
ONE_CENT = insert("tests/test_shares.py", ONE_CENT_TEST, before="    def test_no_cent_is_lost(")
# The implementer's turns, each under the words of the prompt that ask for it. The first that fits is played.
TURNS = {
    FEEDBACK: [
        insert("splitbill/shares.py", REFUSING, before="    share, spare ="),
        insert("tests/test_shares.py", REFUSAL_TEST, before="    def test_no_cent_is_lost("),
        Shell(TESTS),
        done("A split between nobody is refused."),
    ],
    FINDING["message"]: [
        edit("splitbill/money.py", BY_FLOAT, BY_DIGITS),
        insert("tests/test_money.py", ROUNDING_TEST, before="    def test_formatting("),
        Shell("python3 -m splitbill 19.99 payer"),
        done("Amounts are parsed digit by digit."),
    ],
    "# Unit: money": [MONEY, Shell(f"{TESTS} tests.test_money"), done(AMOUNTS)],
    "# Unit: shares": [SHARES, Shell(f"{TESTS} tests.test_shares"), done(SPARE)],
    TASK: [MONEY, SHARES, Shell(TESTS), done(f"{AMOUNTS}\n{SPARE}", title=TITLE)],
}
# The reviewer's reasons to approve, in the same way.
APPROVALS = {
    "# Plan\n": "The units touch different files, so they can run at once.",
    "# Integration": "The two units fit together.",
    "+    if people < 1": "The refusal is tested.",
    "+    if len(cents) > 2": "19.99 is now 1999 cents, and tested.",
    "+    share, spare": "The shares add up to the total.",
}


def findings_in(prompt):
    return re.findall(r"^- (F\d+) \(", prompt, re.MULTILINE)


def planning(prompt):
    is_known = TASK in prompt and "# A person's feedback" not in prompt
    return [Reply(PLAN if is_known else {"status": "needs_input", "question": CANNOT})]


def cue_in(prompt):
    return next((cue for cue in TURNS if cue.lower() in prompt.lower()), None)


def implementing(prompt):
    if cue := cue_in(prompt):
        return TURNS[cue]
    if findings := findings_in(prompt):
        return [done(CANNOT, disputed=[{"id": name, "reason": CANNOT} for name in findings])]
    return [Reply({"status": "needs_input", "question": CANNOT})]


def reviewing(prompt):
    if f"+{BY_FLOAT}" in prompt:
        return [Reply({"verdict": "changes_requested", "summary": "A cent is lost.", "findings": [FINDING]})]
    summary = next((reason for cue, reason in APPROVALS.items() if cue in prompt), CANNOT)
    return [Reply({"verdict": "approved", "summary": summary, "resolved": findings_in(prompt)})]


ROLES = {"planner": planning, "implementer": implementing, "reviewer": reviewing}


def steers(message):
    return message["role"] == "user" and STEERING.lower() in message["content"].lower()


def obeys(message):
    return "test_one_cent" in str(message.get("tool_calls"))


def without_steering(messages):
    """The conversation as it would have gone unsteered, so that its turn can carry on."""
    kept = []
    for message in messages:
        only_steers = steers(message) and not cue_in(message["content"])
        if not (only_steers or obeys(message)):
            kept.append(message)
    return kept


class DemoModel(ModelServer):
    """A reply depends only on its request, so a command can be interrupted or repeated."""

    def __init__(self, pause):
        """`pause` is the seconds that each reply takes, so that a person can follow."""
        super().__init__()
        self.before_replying = lambda: time.sleep(pause)

    def config(self):
        return CONFIG.format(url=self.url)

    def models(self):
        return list(ROLES)

    def take(self, request):
        self.requests.append(request)
        messages = request.body["messages"]
        if "You answer a person's question" in request.text:
            return After(self.before_replying, Say(CANNOT))
        if request.model == "implementer":
            if any(map(steers, messages)) and not any(map(obeys, messages)):
                return After(self.before_replying, ONE_CENT)
            messages = without_steering(messages)
        prompt, played = "", 0
        for message in messages:
            if message["role"] == "user":
                prompt, played = message["content"], 0
            played += message["role"] == "assistant"
        has_a_shell = "shell" in request.tools
        steps = [step for step in ROLES[request.model](prompt) if has_a_shell or not isinstance(step, Shell)]
        return After(self.before_replying, steps[min(played, len(steps) - 1)])
