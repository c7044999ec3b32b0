import unittest

from splitbill.shares import split_evenly


class SharesTest(unittest.TestCase):
    def test_an_even_split(self):
        self.assertEqual(split_evenly(900, 3), [300, 300, 300])

    def test_no_cent_is_lost(self):
        self.assertEqual(split_evenly(1000, 3), [334, 333, 333])
