"""Digests that are stored. Each names its fields, so that a new field in a type changes none of them.

A new field that a digest must cover joins it only when it is set, which keeps the digests of older records.
"""

import hashlib

import msgspec

from rolemux.tasks.plan import Plan, Unit
from rolemux.tasks.roles import Profile

Terms = dict[str, object]


def digest(value: object) -> str:
    """The SHA-256 of plain values. A struct would bring along every field that it gains."""
    plain = msgspec.to_builtins(value, order="sorted")
    return hashlib.sha256(ascii(plain).encode()).hexdigest()


def unit_terms(unit: Unit) -> Terms:
    return {
        "id": unit.id,
        "objective": unit.objective,
        "scope": unit.scope,
        "context_group": unit.context_group,
        "instructions": unit.instructions,
        "depends_on": unit.depends_on,
        "context_files": unit.context_files,
        "symbols": unit.symbols,
        "estimated_minutes": unit.estimated_minutes,
        "acceptance": unit.acceptance,
        "checks": unit.checks,
        "generate": unit.generate,
    }


def plan_terms(plan: Plan | None) -> Terms | None:
    if plan is None:
        return None
    terms: Terms = {
        "summary": plan.summary,
        "complexity": plan.complexity,
        "units": tuple(map(unit_terms, plan.units)),
    }
    if plan.checks:
        terms["checks"] = plan.checks
    return terms


def profile_terms(profile: Profile) -> Terms:
    terms = {
        "provider": profile.provider,
        "model": profile.model,
        "effort": profile.effort,
        "speed": profile.speed,
        "temperature": profile.temperature,
        "max_tokens": profile.max_tokens,
        "fallback": profile.fallback or None,
    }
    return {name: value for name, value in terms.items() if value is not None}
