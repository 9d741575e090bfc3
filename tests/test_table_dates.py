"""Dates: a model must hold in the period after the one that it was trained on."""

import numpy as np
import pandas as pd
import pytest

from tables import accuracy, probabilities, train

pytestmark = pytest.mark.usefixtures("scratch")


def days(start, end, rows, seed=0):
    choices = pd.date_range(start, end)
    return choices[np.random.default_rng(seed).integers(0, len(choices), rows)]


def coins(shares):
    return (np.random.default_rng(1).random(len(shares)) < shares).astype(int)


COMPANIONS = {
    "alone": lambda date: {},
    "numbers": lambda date: {"month": date.month, "day": date.day},
    "month's name": lambda date: {"month": date.month_name()},
    "second date": lambda date: {"due": date + pd.to_timedelta(date.day % 3, "D")},
}


@pytest.mark.parametrize("flags", ["", "--standardize", "--l1-ratio 1"])
@pytest.mark.parametrize("companion", COMPANIONS)
def test_the_next_month_is_predicted_like_those_before(companion, flags):
    for name, date in [
        ("past.csv", days("2024-01-01", "2024-06-30", 10_000)),
        ("july.csv", pd.date_range("2024-07-01", "2024-07-31")),
    ]:
        y = coins(0.15 + 0.2 * date.day.to_numpy() / 31)
        pd.DataFrame({"date": date, **COMPANIONS[companion](date), "y": y}).to_csv(
            name, index=False
        )
    train("past.csv", *flags.split())
    july = probabilities("july.csv")
    assert july.mean() == pytest.approx(0.25, abs=0.03)
    assert july[-1] - july[0] > 0.1


def test_a_trend_is_learnt_and_stops_where_training_did():
    date = days("2024-01-01", "2024-06-30", 4000)
    y = coins(0.2 + 0.4 * date.day_of_year.to_numpy() / 182)
    pd.DataFrame({"date": date, "y": y}).to_csv("past.csv", index=False)
    train("past.csv")
    # Each is a Friday the 15th.
    later = ["1999-01-15", "2023-12-15", "2024-11-15", "2041-03-15", "9999-10-15"]
    pd.DataFrame({"date": later}).to_csv("later.csv", index=False)
    found = probabilities("later.csv")
    np.testing.assert_allclose(found, [0.2, 0.2, 0.6, 0.6, 0.6], atol=0.08)
    assert (found[0], found[2], found[2]) == (found[1], found[3], found[4])


def test_seasons_are_learnt_once_they_come_round_again():
    for name, date in [
        ("past.csv", days("2021-01-01", "2023-12-31", 3000)),
        ("next.csv", days("2024-01-01", "2024-12-31", 500)),
    ]:
        y = date.month.isin([6, 7, 8]) | (date.day_of_week == 6)
        pd.DataFrame({"date": date, "y": y}).to_csv(name, index=False)
    assert {"date=July", "date=Sunday"} < {*train("past.csv")["features"]}
    assert accuracy("next.csv") == 1


def test_a_few_stray_dates_do_not_make_a_second_year():
    date = [*days("2024-01-01", "2024-06-30", 500).astype(str), "1970-01-01", "9999-12-31"]
    pd.DataFrame({"date": date, "y": coins(np.full(502, 0.5))}).to_csv("past.csv", index=False)
    assert "date=January" not in train("past.csv")["features"]


def test_the_time_between_two_dates_still_counts_next_year():
    for name, year in [("past.csv", 2023), ("next.csv", 2024)]:
        ordered = days(f"{year}-01-01", f"{year}-06-30", 1000)
        wait = np.random.default_rng(year).integers(0, 12, 1000)
        shipped = ordered + pd.to_timedelta(wait, "D")
        table = {"ordered": ordered, "shipped": shipped, "late": wait > 6}
        pd.DataFrame(table).to_csv(name, index=False)
    assert "shipped (days after ordered)" in train("past.csv")["features"]
    assert accuracy("next.csv") == 1
