import contextlib
import io
import unittest

from splitbill.cli import main


class CliTest(unittest.TestCase):
    def test_the_shares_are_followed_by_their_total(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main(["$100", "Ada", "Ben", "Cy"])
        lines = ["Ada: $33.34", "Ben: $33.33", "Cy: $33.33", "Total: $100.00"]
        self.assertEqual(printed.getvalue().splitlines(), lines)
