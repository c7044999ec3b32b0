"""What holds for a provider that gives a person's messages to the model within a turn."""

import json
import threading

from rolemux.providers.mailbox import Mailbox
from rolemux.providers.protocol import SessionKnown
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE, Heard
from tests.sandbox.world import working_sandbox
from tests.support.model_server import INPUT_TOKENS, After, Reply
from tests.support.waiting import wait_until

LAST = {"status": "done", "summary": "With the last words too."}


class Steered:
    hears_at_a_denied_call = True

    def steerable_turn(self, **changes):
        mailbox = Mailbox(self.folder / "scratch")
        return self.turn(write_scope=Scope(("src",)), sandbox=working_sandbox(), mailbox=mailbox, **changes)

    def remembers(self, session, mark):
        return self.provider().remembers(session, mark, self.folder / "transcripts")

    def posting(self, turn, number, message):
        """Claude Code is sent a message at once, so the model answers only after that."""

        def post():
            turn.mailbox.post(number, message)
            if self.name == "claude":
                wait_until(lambda: not turn.mailbox.holds(number))

        return post

    def test_messages_arrive_once_in_the_next_request_and_stay_in_the_session(self):
        turn = self.steerable_turn()
        self.script(
            After(self.posting(turn, 1, "FIRST café"), *self.writing(self.root / "outside.py", "x = 1\n")),
            *self.running("touch src/started; until [ -e src/go ]; do sleep 0.05; done"),
            After(self.posting(turn, 3, "THIRD"), Reply(DONE)),
            *self.running("touch src/third"),
            Reply(LAST),
            Reply(DONE),
        )

        def during_the_command():
            wait_until((self.root / "src/started").exists)
            self.posting(turn, 2, "SECOND")()
            (self.root / "src/go").touch()

        threading.Thread(target=during_the_command, daemon=True).start()
        heard = Heard(self.provider().run(turn))
        assert Heard(self.provider().run(self.steerable_turn(session=heard.session))).reply

        marks = ("FIRST", "SECOND", "THIRD")
        counts = [[request.count(mark) for mark in marks] for request in self.requests()]
        assert counts == [[0, 0, 0], [self.hears_at_a_denied_call, 0, 0], [1, 1, 0], *[[1, 1, 1]] * 3]
        assert json.loads(heard.reply) == LAST and heard.spent().input_tokens == 5 * INPUT_TOKENS
        assert (self.root / "src/third").exists() and not (self.root / "outside.py").exists()
        assert all(self.remembers(heard.session, mark) for mark in marks)

    def test_a_message_that_it_remembers_is_still_there_after_the_request_with_it_failed(self):
        turn = self.steerable_turn()
        self.script(After(self.posting(turn, 1, "FIRST"), *self.running("true")))
        failed = Heard(self.provider().run(turn))
        assert failed.failure and self.remembers(failed.session, "FIRST")
        self.script(Reply(DONE))

        assert Heard(self.provider().run(self.steerable_turn(session=failed.session))).reply

        assert self.requests()[-1].count("FIRST") == 1

    def test_after_a_kill_it_knows_which_messages_the_session_has(self):
        turn = self.steerable_turn()
        self.script(
            After(self.posting(turn, 1, "FIRST"), *self.running("true")),
            After(self.posting(turn, 2, "SECOND"), *self.running("touch src/started; sleep 60")),
            Reply(DONE),
        )

        def kill_during_the_command():
            wait_until((self.root / "src/started").exists)
            wait_until(lambda: self.remembers(sessions[0], "FIRST"))
            turn.stop.set()

        sessions = []
        threading.Thread(target=kill_during_the_command, daemon=True).start()
        for event in self.provider().run(turn):
            if isinstance(event, SessionKnown):
                sessions.append(event.id)
        known = [self.remembers(sessions[0], mark) for mark in ("FIRST", "SECOND")]
        turn.mailbox.clear()
        assert Heard(self.provider().run(self.steerable_turn(session=sessions[0]))).reply

        assert [self.requests()[-1].count(mark) for mark in ("FIRST", "SECOND")] == known
