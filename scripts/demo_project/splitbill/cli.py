import argparse

from splitbill.money import format_amount, parse_amount
from splitbill.shares import split_evenly


def main(arguments):
    parser = argparse.ArgumentParser(prog="splitbill")
    parser.add_argument("total", type=parse_amount)
    parser.add_argument("names", nargs="+")
    bill = parser.parse_args(arguments)
    shares = split_evenly(bill.total, len(bill.names))
    for name, share in zip(bill.names, shares, strict=True):
        print(f"{name}: {format_amount(share)}")
    return 0
