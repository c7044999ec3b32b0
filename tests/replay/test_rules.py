"""The statistics, the check of a request, and what a report concludes."""

from html.parser import HTMLParser

import pytest

from rolemux.replay.leaks import Answer, given_away, with_interfaces
from rolemux.replay.page import page_of
from rolemux.replay.records import Attempt, PastTask, Replay, Request, Suite
from rolemux.replay.report import conclusions, report_of
from rolemux.replay.statistics import paired_p_value, share_interval, smallest_clear_lead
from rolemux.tasks.roles import Profile
from rolemux.tasks.usage import Tokens, Usage

# From `binomtest` of SciPy 1.17.1: for a count and a sample, Wilson's interval and the p-value.
BY_SCIPY = {
    (0, 1): (0, 0.79345069, 1),
    (1, 1): (0.20654931, 1, 1),
    (1, 2): (0.094531206, 0.90546879, 1),
    (0, 5): (0, 0.43448246, 0.0625),
    (2, 5): (0.11762077, 0.76927572, 1),
    (6, 6): (0.60966571, 1, 0.03125),
    (5, 20): (0.1118617, 0.46870088, 0.041389465),
    (6, 20): (0.14547724, 0.51897282, 0.1153183),
    (23, 33): (0.52661865, 0.82624469, 0.035082033),
    (39, 100): (0.30016874, 0.48796983, 0.0352002),
    (50, 100): (0.40383153, 0.59616847, 1),
    (99, 100): (0.9455138, 0.99823257, 1.593499e-28),
    (1, 1200): (0.00014711894, 0.00470523, 0),
    (560, 1200): (0.4385912, 0.49495487, 0.022536628),
}
# From the same: for a sample, the least lead with p < 0.05 over a rival that has 0, 1 and 4 wins.
CLEAR_LEADS = {5: (None, None, None), 6: (6, None, None), 20: (6, 7, 9), 1200: (6, 7, 9)}


def test_the_statistics_agree_with_scipy():
    for (count, sample), (low, high, p_value) in BY_SCIPY.items():
        assert share_interval(count, sample) == pytest.approx((low, high))
        assert paired_p_value(count, sample - count) == pytest.approx(p_value)
    for sample, leads in CLEAR_LEADS.items():
        assert tuple(smallest_clear_lead(sample, against) for against in (0, 1, 4)) == leads


ANSWER = Answer(
    lines=[
        "def clamp(value, low, high=10):",
        '    """Keeps a value within its bounds."""',
        "    if low > high:",
        '        raise ValueError("low is above high")',
        "    return max(low, min(value, _upper_bound(high)))",
        "def _upper_bound(high): return high or LARGEST",
        "def double(x): return x * 2",
        "    total = sum(values)",
    ],
    before="LARGEST = 99  # Or double that.\ntotal = sum(values)\n",
    test_lines=[
        "assert clamp(5, 1, high=3) == double(1.5)",
        'with raises(ValueError, match="low is above high"):',
    ],
)


@pytest.mark.parametrize(
    "request_text",
    [
        "Add `def clamp(value, low, high=10):`, which keeps a value within its bounds.",
        'With the bounds reversed it raises ValueError, saying "low is above high".',
        "So clamp(5, 1, high=3) == double(1.5), where `double(x)` gives twice x.",
        "Leave `total = sum(values)` as it is.",
    ],
)
def test_a_request_may_give_signatures_messages_examples_and_old_code(request_text):
    assert given_away(request_text, ANSWER) == []


@pytest.mark.parametrize(
    ("request_text", "leak"),
    [
        ("Begin with\n```\nif  low>high\n```", "if low > high:"),
        ("Then `raise ValueError('low is above high')`.", 'raise ValueError("low is above high")'),
        ("Use max(low, min(value, high)).", "return max(low, min(value, _upper_bound(high)))"),
        ("Write def double(x): return x*2", "return x * 2"),
        ("Put the bound into a helper, _upper_bound.", "_upper_bound"),
    ],
)
def test_a_request_may_not_repeat_the_answer_in_any_spacing(request_text, leak):
    assert given_away(request_text, ANSWER) == [leak]


def test_the_new_names_that_a_request_omits_are_added():
    assert with_interfaces("Add clamp.", ANSWER).endswith("these new names: `high`, `double`.")
    assert with_interfaces("Add clamp(high) and double.", ANSWER) == "Add clamp(high) and double."


def replay_of(text="Fix", **results):
    """Each result is a letter for each task (`y`, `n`, or `-` for no score), the tokens and the dollars."""
    tasks = []
    for number in range(len(next(iter(results.values()))[0])):
        names = {"commit": f"{number:040}", "parent": "", "subject": text}
        tasks.append(PastTask(**names, hidden_tests=("t",), old_tests=(), checks=()))
    suite = Suite(checks=(), naming=(), seconds=1)
    replay = Replay(id="r", suite=suite, tasks=tasks, tasks_wanted=len(tasks), left_out={"flaky": 1})
    for model, (letters, tokens, cost) in results.items():
        replay.implementers.append(Profile("p", model))
        usage = Usage(tokens=Tokens(input_tokens=tokens, cost_usd=cost))
        for task, letter in zip(tasks, letters, strict=True):
            stage = "open" if letter == "-" else "scored"
            spent = {"usage": usage, "first_draft_usage": usage, "is_priced": bool(cost)}
            attempt = Attempt(stage=stage, solved=letter == "y", ending=text, **spent)
            replay.attempts.setdefault(task.commit, {})[f"p/{model}"] = attempt
            replay.requests[task.commit] = Request(text=text)
    return replay


def test_only_a_paired_test_against_every_other_makes_a_winner():
    five = report_of(replay_of(a=("yyyyyy", 9, None), b=("nnnnn-", 1, None)))
    six = report_of(replay_of(b=("nnnnnny", 1, None), a=("yyyyyyy", 9, None)))
    shared = report_of(replay_of(a=("yyyyyyy", 9, None), b=("nnnnnny", 1, None), c=("yyyyyyn", 5, None)))

    assert (five.winner, five.comparisons[0].sample, five.comparisons[0].smallest_gap) == (None, 5, None)
    assert "So few tasks could not have shown any gap." in " ".join(conclusions(five))
    assert (six.winner, six.comparisons[0].smallest_gap) == ("p/a", pytest.approx(6 / 7, abs=1e-4))
    assert six.configure_command == "rolemux configure --role implementer --runner p --model a"
    assert (shared.winner, shared.cheapest) == (None, "p/c")


def test_dollars_decide_the_cheaper_only_if_all_have_a_price():
    priced = report_of(replay_of(a=("yn", 9, 0.1), b=("ny", 1, 0.5)))
    partly = report_of(replay_of(a=("yn", 9, 0.1), b=("ny", 1, None)))

    assert (priced.cheapest, partly.cheapest) == ("p/a", "p/b")
    assert next(conclusions(priced)) == "No clear difference."


def test_no_model_is_suggested_for_giving_up_for_hiding_its_cost_or_for_having_no_rival():
    quitter = report_of(replay_of(a=("yyyyy", 9, None), b=("ynnnn", 5, None)))
    silent = report_of(replay_of(a=("yy", 9, None), b=("yy", 0, None)))
    lone = report_of(replay_of(a=("yy", 9, None), b=("--", 1, None)))
    # The second task is a hard one, and only `a` has had it.
    cut_short = report_of(replay_of(a=("yn", 4, None), b=("y-", 5, None)))

    assert (quitter.winner, quitter.cheapest, cut_short.cheapest) == (None, "p/a", "p/a")
    assert silent.configure_command is None and lone.configure_command is None
    assert "No tokens were reported for p/b" in " ".join(conclusions(silent))
    assert "unfinished" in next(conclusions(cut_short))


def test_an_even_split_is_not_blamed_on_the_size_of_the_sample():
    split = report_of(replay_of(a=("yn" * 10, 1, None), b=("ny" * 10, 1, None)))

    assert "With results so mixed" in " ".join(conclusions(split))


def test_a_commits_text_stays_text_on_the_page():
    hostile = '</pre></title><script>alert(1)</script><img src=x onerror="alert(2)"> &amp;'
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append

    parser.feed(page_of(report_of(replay_of(hostile, **{f"a{hostile}": ("y", 9, 0.1), "b": ("-", 1, None)}))))

    assert "svg" in tags and not {"script", "img"} & set(tags)
    assert hostile in texts and f" {hostile}" in texts
