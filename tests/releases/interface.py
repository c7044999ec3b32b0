"""What a program can rely on, as sorted lines: commands, flags, config keys, JSON keys and exit codes."""

import click
from msgspec import inspect

from rolemux.cli.main import root
from rolemux.cli.steps import implement_task
from rolemux.config.schema import ConfigFile


def commands_and_flags():
    return sorted({*_of_command(root, "rolemux"), *_of_command(implement_task, "rolemux implement")})


def _of_command(command, words):
    yield words
    for parameter in command.params:
        choices = getattr(parameter.type, "choices", ())
        for name in parameter.opts if isinstance(parameter, click.Option) else ():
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
        "json_keys": json_keys(results),
        "endings": endings(results),
    }
