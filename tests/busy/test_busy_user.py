from tests.busy import machine

SEQUENCES = 30


def test_no_promise_is_broken_beside_a_busy_user(tmp_path):
    reached = machine.run(tmp_path, SEQUENCES, seed=1)

    assert reached["a commit"] >= SEQUENCES / 2
