"""Where format 3 keeps each field of format 2, worked out apart from the product's migration."""

_KEPT_NAMES = {
    "kind": "plan former_units reviewed_units unit final_checks unit_findings race follows carried_models "
    "carried_plan may_fix has_gate base",
    "work": "base_commit conflicts baseline_fixed snapshot changed_files generated out_of_scope "
    "unseen already_modified edited_between_turns",
    "checks": "failed_to_start",
    "story": "summary title description caveats reworked written_by",
    "review": "rounds findings verdicts unshown person_only",
    "agents": "sessions spending handovers refusals",
}
MOVED = {name: f"{part}.{name}" for part, names in _KEPT_NAMES.items() for name in names.split()} | {
    "checks": "checks.commands",
    "generate": "checks.generators",
    "dropped_checks": "checks.dropped",
    "check_runs": "checks.runs",
    "check_failures": "checks.failures",
    "reviewed": "review.snapshot",
    "reviewed_story": "review.story_digest",
    "ballots": "review.pending",
    "directions": "guidance",
    "brief": "due",
}


def as_format_2(record):
    """A record of format 3, as format 2 would have held it."""
    old_names = {new: old for old, new in MOVED.items()}
    flat = {"format": 2, "kind": record["kind"]["is"]}
    for name, value in record.items():
        if name in _KEPT_NAMES:
            flat |= {old_names[f"{name}.{key}"]: item for key, item in value.items() if key != "is"}
        elif name != "format":
            flat[old_names.get(name, name)] = value
    if "state" in flat:
        flat["state"] = _renamed(flat["state"], "role", "seat")
    if "spending" in flat:
        flat["spending"] = [_renamed(row, "role", "seat") for row in flat["spending"]]
    if "sessions" in flat:
        sessions = flat["sessions"].items()
        flat["sessions"] = {
            role: _renamed(session, "guidance_sent", "directions_heard") for role, session in sessions
        }
    return flat


def _renamed(fields, name, new_name):
    return {new_name if key == name else key: value for key, value in fields.items()}
