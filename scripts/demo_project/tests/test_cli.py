import contextlib
import io
import unittest

from splitbill.cli import main


class CliTest(unittest.TestCase):
    def test_each_person_gets_a_line(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main(["$100", "host", "guest", "driver"])
        lines = ["host: $33.34", "guest: $33.33", "driver: $33.33"]
        self.assertEqual(printed.getvalue().splitlines(), lines)
