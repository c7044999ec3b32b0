"""Amounts are kept as whole cents."""


def parse_amount(text):
    dollars, _, cents = text.partition(".")
    return int(dollars) * 100 + int(cents or 0)


def format_amount(cents):
    return f"${cents // 100:,}.{cents % 100:02}"
