"""Makes room in a history that no longer fits. A prompt is never cut: it may hold a diff to review."""

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolReturnPart, UserPromptPart

_REMOVED = "[Removed to fit your context. Call the tool again if you need this.]"
_CUT = "\n[The rest was cut to fit your context. Search, or read on from a later line.]"
_STEPS_REMOVED = "\n\n[Some later steps were removed to fit your context. The files keep your changes.]"
_SHORTEST_CUT = 1000


def shorten(messages: list[ModelMessage], *, keep: str) -> bool:
    """Takes out part of what is missed least, or returns False. Calls of the tool named `keep` stay."""
    return (
        _remove_old_results(messages[:-1]) or _halve_results(messages[-1:]) or _remove_steps(messages, keep)
    )


def _results(messages: list[ModelMessage], longer_than: int) -> list[ToolReturnPart]:
    results = []
    for message in messages:
        for part in message.parts:
            if isinstance(part, ToolReturnPart) and len(str(part.content)) > longer_than:
                results.append(part)
    return results


def _older_half(count: int) -> slice:
    return slice((count + 1) // 2)


def _remove_old_results(messages: list[ModelMessage]) -> bool:
    results = _results(messages, longer_than=2 * len(_REMOVED))
    for result in results[_older_half(len(results))]:
        result.content = _REMOVED
    return bool(results)


def _halve_results(messages: list[ModelMessage]) -> bool:
    results = _results(messages, longer_than=_SHORTEST_CUT)
    for result in results:
        text = str(result.content)
        result.content = text[: len(text) // 2] + _CUT
    return bool(results)


def _remove_steps(messages: list[ModelMessage], keep: str) -> bool:
    """Removes the older half of the responses that call tools, with their results. Prompts stay."""
    steps = [number for number, message in enumerate(messages) if _calls_a_tool(message, other_than=keep)]
    for number in reversed(steps[_older_half(len(steps))]):
        before, after = messages[number - 1], messages[number + 1]
        assert isinstance(before, ModelRequest) and isinstance(after, ModelRequest)
        # Some chat templates refuse two messages of the user in a row, so the note joins the prompt.
        last = before.parts[-1]
        if isinstance(last, UserPromptPart) and _STEPS_REMOVED not in last.content:
            if isinstance(last.content, str):
                last.content += _STEPS_REMOVED
            else:
                last.content = [*last.content, _STEPS_REMOVED]
        later_prompts = [part for part in after.parts if isinstance(part, UserPromptPart)]
        before.parts = [*before.parts, *later_prompts]
        del messages[number : number + 2]
    return bool(steps)


def _calls_a_tool(message: ModelMessage, other_than: str) -> bool:
    if not isinstance(message, ModelResponse):
        return False
    return any(call.tool_name != other_than for call in message.tool_calls)
