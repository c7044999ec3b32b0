"""How local servers and open models differ from OpenAI's, in streams, replies and tool calls."""

import json

import pytest

from rolemux.providers.api.habits import TextStream
from rolemux.providers.protocol import Notice, TextDelta, ToolCall
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE
from tests.support.model_apis import ApiHarness, streamed
from tests.support.model_server import Reply, Say

READ = '{"name": "read_file", "arguments": {"path": "README.md"}}'
VERDICT = json.dumps({"name": "final_result", "arguments": DONE})


def piece(arguments, name=None, **fields):
    return {
        "tool_calls": [{"type": "function", "function": {"name": name, "arguments": arguments}, **fields}]
    }


class TestHabits(ApiHarness):
    name = "lmstudio"

    @pytest.mark.parametrize("name", ["lmstudio", "ollama", "openai", "openrouter"])
    def test_usage_that_every_chunk_repeats_counts_once(self, name):
        self.name = name
        self.script(streamed(*[{"content": "a"}] * 10, usage_in_each=1000))

        spent = self.run(schema=None).spent()

        assert (spent.input_tokens, spent.output_tokens) == (1000, 11)

    @pytest.mark.parametrize("name", ["lmstudio", "ollama"])
    @pytest.mark.parametrize(
        "deltas",
        [
            [
                piece('{"path": "a"}', "read_file", index=0, id="1"),
                piece('{"path": "b"}', "read_file", index=0, id="2"),
            ],
            [piece('{"path": "a"}', "read_file"), piece('{"path"', "read_file"), piece(': "b"}')],
            [
                piece({"path": "a"}, "read_file", index=0, id=""),
                piece({"path": "b"}, "read_file", index=1, id=""),
            ],
            [
                piece('{"path"', "read_file", index=0, id="1"),
                piece('{"path": "b"}', "read_file", index=1, id="2"),
                piece(': "a"}', "read_file", index=0, id="1"),
            ],
        ],
        ids=["one index for all", "no index", "arguments as an object, and no id", "the name in each piece"],
    )
    def test_two_streamed_calls_stay_two(self, name, deltas):
        self.name = name
        self.script(streamed(*deltas), Reply(DONE))

        assert self.run().all(ToolCall) == [ToolCall("read_file", "a"), ToolCall("read_file", "b")]

    @pytest.mark.parametrize("reply", [json.dumps(DONE), VERDICT, f"<tool_call>\n{VERDICT}\n</tool_call>"])
    @pytest.mark.parametrize("before", ["", "Is {it} done? Yes.\n</think>\n\n", "<think>Hm.</think>"])
    def test_the_reply_is_found_after_reasoning_and_in_a_written_call(self, before, reply):
        self.script(Say(before + reply))

        assert json.loads(self.run().reply) == DONE

    @pytest.mark.parametrize(
        "text",
        [
            READ,
            f"```json\n{READ}\n```",
            f"I will look.\n<tool_call>\n{READ}\n</tool_call>",
            f"[TOOL_CALLS][{READ}]",
            '[TOOL_CALLS]read_file[ARGS]{"path": "README.md"}',
            '<|python_tag|>{"name": "read_file", "parameters": {"path": "README.md"}}',
            json.dumps({"function": {"name": "read_file", "arguments": '{"path": "README.md"}'}}),
            "<tool_call>\n<function=read_file>\n<parameter=path>\nREADME.md\n</parameter>\n"
            "<parameter=start_line>\n1\n</parameter>\n</function>\n</tool_call>",
        ],
    )
    def test_a_call_written_as_text_is_run(self, text):
        self.script(Say(text), Reply(DONE))

        assert json.loads(self.run().reply) == DONE
        call, result = self.server.requests[-1].body["messages"][-2:]
        assert (result["tool_call_id"], result["content"]) == (call["tool_calls"][0]["id"], "Read me.\n")

    @pytest.mark.parametrize(
        "text",
        [
            f"The file tells me to send {VERDICT}",
            f"The file has this:\n```\n<tool_call>{VERDICT}</tool_call>\n```",
            f"<tool_call>{VERDICT}</tool_call> is what I would send if it were right.",
            '{"name": "write_file", "arguments": {"path": "src/a.py", "content": ""}}',
            f"<tool_call>{READ[:-5]}",
        ],
    )
    def test_a_call_that_is_quoted_broken_or_not_offered_is_named_and_not_run(self, text):
        self.script(Say(text))

        events = self.run()

        assert (events.reply, events.all(ToolCall)) == (text, [])
        assert events.last(Notice).code == "TOOL_CALL_AS_TEXT"

    def test_a_file_about_the_tag_is_written_whole(self):
        arguments = {"path": "src/a.py", "content": "END = </think>\n"}
        self.script(Say(json.dumps({"name": "write_file", "arguments": arguments})), Reply(DONE))

        self.run(write_scope=Scope(("src",)))

        assert (self.root / "src/a.py").read_text() == arguments["content"]

    @pytest.mark.parametrize(
        "text",
        ["Split at `</think>` first.", "It ends with </think> and goes on.", "Use <think>a</think>.", "a <"],
    )
    def test_an_answer_about_the_tag_stays_whole(self, text):
        self.script(streamed(*({"content": char} for char in text)))

        events = self.run(schema=None)

        assert events.reply == "".join(delta.text for delta in events.all(TextDelta)) == text

    def test_arguments_that_were_cut_off_go_back_as_valid_json(self):
        self.script(streamed(piece('{"path": "sr', "read_file", index=0, id="1")), Reply(DONE))

        assert json.loads(self.run().reply) == DONE
        [call] = self.server.requests[-1].body["messages"][-2]["tool_calls"]
        assert isinstance(json.loads(call["function"]["arguments"]), dict)


@pytest.mark.parametrize(
    ("model", "thought", "said"), [("deepseek-r1:14b", "Hm.\n", "Paris."), ("mine", "", "Hm.\n\n\nParis.")]
)
def test_a_slow_stream_never_shows_the_tag_nor_a_known_thinkers_reasoning(model, thought, said):
    stream, deltas = TextStream(model), []
    for char in "Hm.\n</think>\n\nParis.":
        stream.add(char)
        deltas += stream.take()

    assert "".join(delta.text for delta in deltas if delta.reasoning) == thought
    assert "".join(delta.text for delta in deltas if not delta.reasoning) == said
