"""Offers plain functions to a model as tools, and runs its calls."""

from collections.abc import Callable, Iterable

from pydantic import ValidationError
from pydantic_ai import Tool
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from rolemux.credentials import redacted
from rolemux.errors import RoleMuxError
from rolemux.providers.api.files import ToolError
from rolemux.text import one_line

_TELLING_ARGUMENTS = ("command", "url", "text", "source", "path")


class Toolbox:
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


def detail_of(call: ToolCallPart, *, whole: bool) -> str:
    arguments = call.args_as_dict()
    telling = next((arguments[name] for name in _TELLING_ARGUMENTS if name in arguments), "")
    return redacted(str(telling)) if whole else one_line(redacted(str(telling)), 200)


def encodable(text: str) -> str:
    """A file name that is not UTF-8 holds stand-ins that JSON cannot carry."""
    return text.encode(errors="replace").decode()
