"""One turn: ask the model, run the tools that it calls, and ask again until it replies."""

import asyncio
import gc
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

from msgspec import structs
from pydantic import ValidationError
from pydantic_ai import Tool
from pydantic_ai.messages import InstructionPart, ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from rolemux.credentials import redacted
from rolemux.errors import RoleMuxError
from rolemux.providers import protocol as events
from rolemux.providers.api import habits, ollama
from rolemux.providers.api.endpoint import Endpoint, client_url
from rolemux.providers.api.failures import Refusal, failure_of, is_overflow
from rolemux.providers.api.files import Files, ToolError, role_tools
from rolemux.providers.api.link import Link, Stopped
from rolemux.providers.api.shortening import shorten
from rolemux.providers.api.transcript import Transcript
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Event, Events, Turn
from rolemux.tasks.usage import Tokens
from rolemux.text import encodable, one_line

RESULT_TOOL = "final_result"
_USE_RESULT_TOOL = f"Give your final reply by calling {RESULT_TOOL}, on its own, once all else is done."
_TELLING_ARGUMENTS = ("command", "url", "text", "source", "path")
_TOKENS_AROUND_A_PART = 5

# The library's advice is to programmers, and would land in the middle of an answer or a screen.
warnings.filterwarnings("ignore", module=r"pydantic_ai|openai|anthropic|google|rolemux\.providers\.api")
# What was just imported lives as long as the process. Searching it for garbage takes a tenth of a second.
gc.freeze()


def run_turn(endpoint: Endpoint, turn: Turn, permissions: Permissions) -> Events:
    if turn.base_url:
        endpoint = structs.replace(endpoint, url=client_url(endpoint.name, endpoint.vendor, turn.base_url))
    try:
        transcript = Transcript(turn.transcripts, turn.session, endpoint.key, saved=turn.resumable)
        with closing(Link(endpoint, turn)) as link:
            transcript.ask(encodable(turn.prompt), turn.images)
            yield events.SessionKnown(transcript.id)
            yield from _Loop(endpoint, turn, permissions, link, transcript).run()
    except Stopped:
        return
    except Exception as error:
        # A server that answers nonsense can raise anything from inside a vendor's client.
        yield failure_of(error, endpoint, turn.profile.model)


class _Loop:
    def __init__(
        self, endpoint: Endpoint, turn: Turn, permissions: Permissions, link: Link, transcript: Transcript
    ) -> None:
        self._endpoint, self._turn, self._link, self._transcript = endpoint, turn, link, transcript
        self._files = Files(permissions, turn.stop)
        self._toolbox = _Toolbox(role_tools(self._files) if turn.tools is None else turn.tools)
        self._spent: Tokens | None = None
        self._told_of_shortening = False

    def run(self) -> Events:
        abilities = yield from self._abilities()
        offer = self._offer(abilities.calls_tools)
        while True:
            response = yield from self._request(abilities.context, offer)
            self._transcript.add_response(response)
            yield from self._account(response)
            yield events.Said(response.text or "")
            calls = response.tool_calls
            if not calls:
                if not self._pass_on_messages():
                    yield from self._reply(response.text or "")
                    return
            elif offer.output_tools and [call.tool_name for call in calls] == [RESULT_TOOL]:
                self._transcript.add_result(calls[0], "Received.")
                if not self._pass_on_messages():
                    args = calls[0].args
                    yield events.Reply(args if isinstance(args, str) else calls[0].args_as_json_str())
                    return
            else:
                for call in calls:
                    yield from self._call(call)
                self._pass_on_messages()
            yield events.NextRequest()

    def _pass_on_messages(self) -> bool:
        """Adds to the history what a person has said meanwhile. False if there is nothing."""
        messages = self._turn.mailbox.collect() if self._turn.mailbox else ""
        if messages:
            self._transcript.ask(messages)
        return bool(messages)

    def _request(
        self, context: int | None, offer: ModelRequestParameters
    ) -> Generator[Event, None, ModelResponse]:
        """Shortens the history for as long as it does not fit and can be shortened."""
        is_shortened = False
        while True:
            try:
                self._check_fit(context, offer)
                response = yield from self._link.wait(self._link.request(self._transcript.messages, offer))
                break
            except Exception as error:
                if not (is_overflow(error) and shorten(self._transcript.messages, keep=RESULT_TOOL)):
                    raise
                is_shortened = True
        if is_shortened and not self._told_of_shortening:
            self._told_of_shortening = True
            yield events.Notice(
                "CONTEXT_FULL",
                f"The context of {self._turn.profile.label} filled up, so tool results were cut from its "
                "history. It still has every prompt, and the files keep its work.",
            )
        return response

    def _reply(self, text: str) -> Events:
        if self._turn.schema and habits.resembles_a_call(text):
            yield events.Notice(
                "TOOL_CALL_AS_TEXT",
                f"{self._turn.profile.label} seems to have written a tool call as text, in a form that is "
                "not run. Turn on the server's tool-call parser for this model, or choose another model.",
            )
        if text:
            yield events.Reply(text)

    def _abilities(self) -> Generator[Event, None, ollama.Abilities]:
        turn = self._turn
        if self._endpoint.vendor != "ollama":
            return ollama.Abilities()
        asking = asyncio.to_thread(ollama.abilities, self._endpoint, turn.profile.model)
        abilities = yield from self._link.wait(asking)
        if self._toolbox.definitions and not abilities.calls_tools:
            lack = f"{turn.profile.label} cannot call tools"
            if turn.write_scope or turn.tools:
                remedy = "Choose a model that can" + (", or turn every tool off" if turn.tools else "")
                raise Refusal("PROVIDER_UNAVAILABLE", f"{lack}, which this role needs. {remedy}.")
            yield events.Notice("NO_TOOLS", f"{lack}, so it saw its prompt and none of the repository.")
        return abilities

    def _offer(self, with_tools: bool) -> ModelRequestParameters:
        schema, instructions = self._turn.schema, self._turn.instructions
        offer = ModelRequestParameters(function_tools=self._toolbox.definitions if with_tools else [])
        if schema and with_tools:
            # The call is not forced: some models cannot think when it is, and prose is repaired above.
            result = ToolDefinition(
                name=RESULT_TOOL,
                description="Your final reply.",
                parameters_json_schema=schema,
                kind="output",
                strict=False,
            )
            offer.output_mode, offer.output_tools = "tool", [result]
            instructions = f"{instructions}\n\n{_USE_RESULT_TOOL}"
        elif schema:
            offer.output_mode, offer.output_object = "native", OutputObjectDefinition(schema, strict=False)
        offer.instruction_parts = [InstructionPart(encodable(instructions))] if instructions else []
        return offer

    def _check_fit(self, context: int | None, offer: ModelRequestParameters) -> None:
        if context is None:
            return
        size = sum(ollama.estimated_tokens(text) + _TOKENS_AROUND_A_PART for text in self._texts(offer))
        if size > context:
            raise Refusal(
                "TOO_LARGE",
                f"The prompt may be {size:,} tokens, but Ollama gives {self._turn.profile.model} a context "
                f"of {context:,} and would cut the rest. Send less, or raise the context: start Ollama with "
                "a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in the model's Modelfile.",
            )

    def _texts(self, offer: ModelRequestParameters) -> Iterator[str]:
        yield from (part.content for part in offer.instruction_parts or ())
        for tool in (*offer.function_tools, *offer.output_tools):
            yield f"{tool.name} {tool.description} {tool.parameters_json_schema}"
        for part in (part for message in self._transcript.messages for part in message.parts):
            if part.part_kind == "user-prompt" and not isinstance(part.content, str):
                yield from (each for each in part.content if isinstance(each, str))
            elif part.part_kind != "thinking":
                yield str(getattr(part, "content", None) or getattr(part, "args", ""))

    def _account(self, response: ModelResponse) -> Events:
        usage = response.usage
        if usage.total_tokens:
            tokens = Tokens(
                input_tokens=usage.input_tokens,
                cached_input_tokens=usage.cache_read_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                output_tokens=usage.output_tokens,
                reasoning_tokens=usage.output_reasoning_tokens,
                cost_usd=(response.provider_details or {}).get("cost"),
            )
            self._spent = self._spent + tokens if self._spent else tokens
            # Before the turn is counted: a budget may end the stream there, and these tokens are spent.
            yield events.UsageReport(self._spent)
        yield events.ModelTurn(response.model_name or "")
        label = self._turn.profile.label
        if response.finish_reason == "length":
            yield events.Notice("OUTPUT_CUT", f"{label} ran out of room. Raise max_tokens, or its context.")
        elif response.finish_reason == "content_filter":
            yield events.Notice("OUTPUT_CUT", f"{label} was stopped by the provider's content filter.")
        elif response.text and not (response.provider_details or {}).get("finish_reason"):
            yield events.Notice(
                "OUTPUT_CUT", f"{label} never said that it had finished. Its reply may be cut."
            )

    def _call(self, call: ToolCallPart) -> Events:
        if call.tool_name == RESULT_TOOL and self._turn.schema:
            # A reply written before the other calls' results were seen cannot speak for them.
            self._transcript.add_result(call, f"Not taken. {_USE_RESULT_TOOL}", failed=True)
            return
        yield events.ToolCall(call.tool_name, _detail_of(call, whole=self._turn.schema is not None))
        if self._turn.stop.is_set():
            raise Stopped
        result, failed = self._toolbox.run(call)
        self._transcript.add_result(call, result, failed=failed)
        while self._files.written:
            yield events.FileWritten(self._files.written.pop(0))
        yield events.ToolResult(result)


class _Toolbox:
    """Offers plain functions to a model as tools, and runs its calls."""

    def __init__(self, functions: Iterable[Callable[..., str]]) -> None:
        self._functions = {function.__name__: function for function in functions}
        self._tools = {name: Tool[None](each, strict=False) for name, each in self._functions.items()}

    @property
    def definitions(self) -> list[ToolDefinition]:
        return [tool.tool_def for tool in self._tools.values()]

    def run(self, call: ToolCallPart) -> tuple[str, bool]:
        """What to tell the model, and whether the call failed."""
        if call.tool_name not in self._tools:
            return f"There is no tool {call.tool_name}. You have: {', '.join(self._tools) or 'none'}.", True
        try:
            validator = self._tools[call.tool_name].function_schema.validator
            arguments = validator.validate_python(call.args_as_dict(raise_if_invalid=True))
            return encodable(self._functions[call.tool_name](**arguments)), False
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            return f"Bad arguments. {'; '.join(faults)}.", True
        except (ToolError, RoleMuxError, OSError, ValueError, AssertionError) as error:
            return encodable(str(error)), True


def _detail_of(call: ToolCallPart, *, whole: bool) -> str:
    arguments = call.args_as_dict()
    telling = next((arguments[name] for name in _TELLING_ARGUMENTS if name in arguments), "")
    return redacted(str(telling)) if whole else one_line(redacted(str(telling)), 200)
