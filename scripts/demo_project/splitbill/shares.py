"""Who pays what."""


def split_evenly(cents, people):
    return [cents // people] * people
