import unittest

from splitbill.money import format_amount, parse_amount


class MoneyTest(unittest.TestCase):
    def test_a_plain_amount(self):
        self.assertEqual(parse_amount("84.25"), 8425)

    def test_an_amount_as_a_receipt_prints_it(self):
        self.assertEqual(parse_amount("$1,200.50"), 120050)

    def test_formatting(self):
        self.assertEqual(format_amount(120005), "$1,200.05")
