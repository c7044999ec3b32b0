"""Finds the steps in a numbered plan, however a model decorates them."""

import re

# 1.  1)  (1)  **1.**  ### 1.  Step 1:  **Step 1** -
_NUMBERED = re.compile(
    r"(?P<indent>\s*)[#*_ ]*"
    r"(?:step\s+(?P<step>\d+)[*_]*\s*[.):\u2013\u2014-]?|\(?(?P<item>\d+)[.):])[*_]*(?:\s+|$)",
    re.IGNORECASE,
)


def steps_of(plan: str) -> list[str]:
    """Each step with the lines below it. A list within a step, or within a code block, is part of it."""
    steps: list[list[str]] = []
    first: re.Match[str] | None = None
    in_code = False
    lines = plan.strip().splitlines()
    if lines and lines[0].startswith("```") and plan.count("```") == 2 and lines[-1].strip() == "```":
        lines = lines[1:-1]
    for line in lines:
        in_code ^= line.lstrip().startswith("```")
        found = None if in_code else _NUMBERED.match(line)
        first = first or found
        if found and first and _style(found) == _style(first):
            steps.append([line[found.end() :]])
        elif steps:
            steps[-1].append(line)
    return [text for step in steps if (text := "\n".join(step).strip())]


def _style(found: re.Match[str]) -> tuple[bool, bool, bool]:
    # One space of indentation only aligns 9 with 10.
    return len(found["indent"].expandtabs()) < 2, bool(found["step"]), "#" in found[0]
