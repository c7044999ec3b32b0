"""Types the failure of a Claude Code turn."""

from pathlib import Path

from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.agent_process import Json
from rolemux.providers.protocol import Events, Failed, FailureCode, Notice
from rolemux.sandbox.vendor_rules import claude_reopened_paths

_FAILURE_OF_ERROR: dict[str, FailureCode] = {
    "authentication_failed": "AUTH_REQUIRED",
    "rate_limit": "RATE_LIMITED",
    "billing_error": "RATE_LIMITED",
    "model_not_found": "MODEL_MISMATCH",
}
_WAY_ROUND = 'Set mode = "listed" under [sandbox], or give the role another provider.'


def overruled(settings: Json, root: Path) -> Events:
    """What an administrator's settings do to a turn in RoleMux's sandbox."""
    match settings:
        case {"allowManagedPermissionRulesOnly": True}:
            yield Failed(
                "PROVIDER_UNAVAILABLE",
                "Claude Code: an administrator's allowManagedPermissionRulesOnly turns off the rules that "
                f"hold it to RoleMux's sandbox, so the turn was stopped. {_WAY_ROUND}",
            )
        case {"sandbox": {"enabled": True}} if reopened := claude_reopened_paths(settings, root):
            yield Failed(
                "PROVIDER_UNAVAILABLE",
                f"Claude Code: an administrator's denyRead of {reopened[0]} has exceptions in allowRead. "
                f"RoleMux's sandbox cannot keep such a rule, so the turn was stopped. {_WAY_ROUND}",
            )
        case {"sandbox": {"enabled": True}}:
            yield Notice(
                "SANDBOX_BROKEN",
                "An administrator has turned on Claude Code's own sandbox. RoleMux's cannot start inside "
                f"it, so the role's commands may all fail. {_WAY_ROUND}",
            )


def failure_of(cli: AgentCli, result: Json, api_error: str, resets_at: float | None) -> Failed:
    errors = " ".join(map(str, result.get("errors", [])))
    # After an error of the API, `result` is Claude Code's own words. Otherwise it may be the model's.
    detail = (api_error and result.get("result")) or errors or str(result.get("terminal_reason"))
    code = _FAILURE_OF_ERROR.get(api_error, "PROVIDER_UNAVAILABLE")
    if errors.startswith("No conversation found"):
        code = "SESSION_LOST"
    elif result.get("api_error_status") == 413 or detail.lower().startswith("prompt is too long"):
        code = "TOO_LARGE"
    retry_at = resets_at if code == "RATE_LIMITED" else None
    return cli.failed(code, detail, retry_at, status=result.get("api_error_status"))
