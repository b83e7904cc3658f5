import unittest

from tides import first_hour_afloat, height


class Tides(unittest.TestCase):
    def test_half_the_range_has_come_in_after_three_hours(self) -> None:
        assert height(1, 5, 3) == 3, f"the height was {height(1, 5, 3)}"

    def test_a_deep_keel_never_floats(self) -> None:
        assert first_hour_afloat(1, 5, 6) is None
