from msgspec.structs import asdict

from rolemux.tasks.digests import digest, plan_terms, profile_terms
from rolemux.tasks.plan import Plan, Unit
from rolemux.tasks.roles import Profile

UNIT = Unit("api", "Build it", ("a.py",), "api", checks=("make",))


def test_a_plan_and_a_profile_have_the_digests_of_the_first_release():
    assert (
        digest(plan_terms(Plan("Both", "small", (UNIT,))))
        == "264efdfbae68d61da5f62098454510de0740939674f52be0d10f1fe8053e7d14"
    )
    assert (
        digest(profile_terms(Profile("claude", "opus", effort="high")))
        == "769c8752deebf14a9a6a473921545be559908a477c3b895df642a7124b1e545b"
    )


def test_a_new_field_changes_no_digest():
    class LaterUnit(Unit, frozen=True):
        reviewers: tuple[str, ...] = ()

    plans = [Plan("Both", "small", (unit,)) for unit in (UNIT, LaterUnit(**asdict(UNIT)))]

    assert digest(plan_terms(plans[0])) == digest(plan_terms(plans[1]))
