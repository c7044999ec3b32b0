"""What programs and stored data rely on, as sorted lines."""

import anyio
import click
import msgspec
from msgspec import inspect

from rolemux.cli import root
from rolemux.commands.implement import implement_task
from rolemux.config.schema import ConfigFile
from rolemux.gitstore.local_record import LocalRecord
from rolemux.hosts.mcp_server import WorkflowServer
from rolemux.tasks.approval import Approval
from rolemux.tasks.migrations import Format1Flags
from rolemux.tasks.task import Task


def commands_and_flags():
    return sorted({*_of_command(root, "rolemux"), *_of_command(implement_task, "rolemux implement")})


def _of_command(command, words):
    yield words
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        choices = getattr(parameter.type, "choices", ())
        for name in [f"${arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts:
            yield from (f"{words} {name}", *(f"{words} {name} {choice}" for choice in choices))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _of_command(command.get_command(context, name), f"{words} {name}")


def config_keys():
    return sorted(_of_type(inspect.type_info(ConfigFile), ""))


def _of_type(kind, key):
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield from _of_type(field.type, f"{key}.{field.encode_name}")
    elif isinstance(kind, inspect.DictType):
        yield from (f"{key}.{name}"[1:] for name in getattr(kind.key_type, "values", ()))
        yield from _of_type(kind.value_type, f"{key}.*")
    elif isinstance(kind, inspect.VarTupleType):
        yield from _of_type(kind.item_type, key)
    else:
        yield key[1:]


def mcp_tools():
    lines = []
    for tool in anyio.run(WorkflowServer(wait_seconds=1).list_tools):
        for name, schema in tool.input_schema["properties"].items():
            lines += [
                f"{tool.name} {name}",
                *(f"{tool.name} {name} {each}" for each in schema.get("enum", ())),
            ]
    return sorted(lines)


def stored_fields():
    """A field at its default is not stored, so no fixture holds them all, and defaults are promises too."""
    records = {"task": Task, "local": LocalRecord, "note": Approval}
    # What format 2 replaced is still read, by its migration.
    readers = [*records.items(), ("task", Format1Flags)]
    return sorted({line for key, kind in readers for line in _of_stored(inspect.type_info(kind), key)})


def _of_stored(kind, key):
    match kind:
        case inspect.StructType() | inspect.NamedTupleType():
            for at, field in enumerate(kind.fields):
                name = f"{key}.{field.encode_name if isinstance(kind, inspect.StructType) else at}"
                yield from _of_stored(field.type, name)
                if field.default is not msgspec.NODEFAULT:
                    yield f"{name} defaults to {msgspec.json.encode(field.default).decode()}"
            if getattr(kind, "tag", None):
                yield f"{key} may be {kind.tag}"
        case inspect.UnionType():
            yield from (line for each in kind.types for line in _of_stored(each, key))
        case inspect.DictType():
            yield from _of_stored(kind.value_type, f"{key}.*")
        case inspect.VarTupleType():
            yield from _of_stored(kind.item_type, f"{key}[]")
        case inspect.LiteralType():
            yield from (f"{key} may be {value}" for value in kind.values)
        case _:
            yield f"{key} is {type(kind).__name__.removesuffix('Type').lower()}"


def json_keys(results):
    """For each command, every key that it printed, with its type."""
    return sorted({f"{each.json['command']}: {key}" for each in results for key in _of_value(each.json, "")})


def _of_value(value, key):
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _of_value(item, f"{key}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from _of_value(item, f"{key}[]")
    else:
        kind = "boolean" if isinstance(value, bool) else "text" if isinstance(value, str) else "number"
        yield f"{key[1:]} is {kind}"


def endings(results):
    def ending(result):
        words = [result.status, result.next_action, result.code]
        return f"{result.json['command']}: exit {result.exit_code} {' '.join(filter(None, words))}".strip()

    return sorted(set(map(ending, results)))


def interface(results):
    return {
        "commands": commands_and_flags(),
        "config_keys": config_keys(),
        "mcp_tools": mcp_tools(),
        "stored_fields": stored_fields(),
        "json_keys": json_keys(results),
        "endings": endings(results),
    }
