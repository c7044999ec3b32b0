"""What open models write into their text when their server does not take it out: reasoning and tool calls."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.tools import ToolDefinition

from rolemux.providers.protocol import TextDelta

_END = "</think>"
# Their chat templates write the opening tag, so that a reply starts in the middle of the reasoning.
_STARTS_THINKING = re.compile(
    r"(?!.*(coder|instruct)).*(\br1\b|qwq|thinking|qwen3|glm|minimax|nemotron)", re.I
)
_QUOTED_END = re.compile(rf"([`'\"]){_END}\1|(?<= ){_END} [a-z]")
_CALL_MARK = re.compile(r"<tool_call>|<tools>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>")
_AROUND_A_CALL = re.compile(
    r"(?:\s|,|;|```(?:json|xml)?|</?(?:tool_call|tools)>|\[TOOL_CALLS\]|<\|python_tag\|>)*"
)
_XML_CALL = re.compile(r"<function=(\w+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"\s*<parameter=(\w+)>\n?(.*?)\n?</parameter>\s*", re.DOTALL)
_NAMED_CALL = re.compile(r"(\w+)(?:\[ARGS\])?(?=\{)")
_JSON_CALL = re.compile(r'"name"\s*:\s*"\w+"\s*,\s*"(arguments|parameters)"')
# Small models leave line breaks in strings unescaped.
_JSON = json.JSONDecoder(strict=False)

Tools = Mapping[str, ToolDefinition]


def split_reasoning(text: str) -> tuple[str, str] | None:
    """The reasoning before a closing tag that was never opened, and the answer after it."""
    before, tag, after = text.partition(_END)
    is_about_the_tag = (
        "<think>" in before
        or before.count("```") % 2
        or before.lstrip().startswith(("{", "<tool_call>"))
        or _QUOTED_END.search(before[-1:] + tag + after[:2])
    )
    if not tag or is_about_the_tag:
        return None
    return before, after.lstrip()


class TextStream:
    """Streamed text, held back for as long as a closing tag may yet show that it was reasoning."""

    def __init__(self, model: str) -> None:
        self._holding = bool(_STARTS_THINKING.match(model))
        self._text = ""
        self._shown = 0
        self._is_answer = False

    def add(self, text: str) -> None:
        self._text += text

    def follows_reasoning(self) -> None:
        """Notes that the server has sent the reasoning apart, so that the text is the answer."""
        self._is_answer = True

    def take(self, *, last: bool = False) -> list[TextDelta]:
        """The text that can be shown now, and has not been."""
        deltas = []
        if not self._is_answer and (last or _END in self._text[: self._settled()]):
            deltas = self._split()
        if last or self._is_answer:
            deltas.append(self._show(len(self._text)))
        elif not self._holding:
            deltas.append(self._show(self._settled()))
        return [delta for delta in deltas if delta.text]

    def _show(self, end: int) -> TextDelta:
        start, self._shown = self._shown, max(end, self._shown)
        return TextDelta(self._text[start:end])

    def _settled(self) -> int:
        """Where a tag may be starting, or lacks the two characters after it that tell what it is."""
        start = self._text.rfind("<", -len(_END) - 1)
        if start >= 0 and _END.startswith(self._text[start:][: len(_END)]):
            return start
        return len(self._text)

    def _split(self) -> list[TextDelta]:
        if not (split := split_reasoning(self._text)):
            return []
        reasoning, answer = split
        # What was shown cannot be taken back, only ended.
        deltas = [TextDelta(reasoning[self._shown :], reasoning=not self._shown)]
        if self._shown:
            deltas.append(TextDelta("\n\n"))
        self._text, self._shown, self._is_answer = answer, 0, True
        return deltas


def as_meant(response: ModelResponse, tools: Tools) -> list[ModelResponsePart]:
    """The parts that a server which knew the model's format would have sent."""
    parts: list[ModelResponsePart] = [part for part in response.parts if not isinstance(part, TextPart)]
    text = response.text or ""
    split = None if response.thinking else split_reasoning(text)
    if split:
        # With these two fields, the library sends it back in tags, as it does reasoning that it found.
        parts.insert(0, ThinkingPart(split[0], id="content", provider_name=response.provider_name))
        text = split[1]
    calls: list[ToolCallPart] = []
    if not response.tool_calls:
        text, calls = _written_calls(text, tools)
    if not (split or calls):
        return list(response.parts)
    if text:
        parts.append(TextPart(text))
    return [*parts, *calls]


def resembles_a_call(text: str) -> bool:
    return bool(_CALL_MARK.search(text) or _JSON_CALL.search(text))


def _written_calls(text: str, tools: Tools) -> tuple[str, list[ToolCallPart]]:
    """The text before the tool calls that are written in it, and those calls.

    A call counts if it is the whole text, or is marked as one and ends it. Any other may be a quote.
    """
    if calls := _only_calls(text, tools):
        return "", calls
    mark = _CALL_MARK.search(text)
    if not mark or text.count("```", 0, mark.start()) % 2:
        return text, []
    if calls := _only_calls(text[mark.start() :], tools):
        return text[: mark.start()].strip(), calls
    return text, []


def _only_calls(text: str, tools: Tools) -> list[ToolCallPart]:
    calls: list[ToolCallPart] = []
    try:
        while text := _AROUND_A_CALL.sub("", text, count=1):
            found, end = _first_calls(text, tools)
            for name, arguments in found:
                calls.append(ToolCallPart(tools[name].name, dict(**arguments)))
            text = text[end:]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
    return calls


def _first_calls(text: str, tools: Tools) -> tuple[list[tuple[str, Any]], int]:
    """Names and arguments, and where they end. Raises if `text` starts with anything else."""
    if xml := _XML_CALL.match(text):
        return [(xml[1], _xml_arguments(xml[2], tools[xml[1]]))], xml.end()
    if named := _NAMED_CALL.match(text):
        arguments, end = _JSON.raw_decode(text, named.end())
        return [(named[1], arguments)], end
    value, end = _JSON.raw_decode(text)
    if not isinstance(value, list):
        value = [value]
    return [_json_call(each) for each in value], end


def _json_call(value: dict[str, Any]) -> tuple[str, Any]:
    call = value.get("function", value)
    arguments = call["arguments" if "arguments" in call else "parameters"]
    if isinstance(arguments, str):
        arguments = _JSON.decode(arguments)
    return call["name"], arguments


def _xml_arguments(body: str, tool: ToolDefinition) -> dict[str, Any]:
    if _XML_ARGUMENT.sub("", body).strip():
        raise ValueError(body)
    arguments = dict(_XML_ARGUMENT.findall(body))
    for name, schema in tool.parameters_json_schema.get("properties", {}).items():
        if name in arguments and schema.get("type") != "string":
            with suppress(ValueError):
                arguments[name] = _JSON.decode(arguments[name])
    return arguments
