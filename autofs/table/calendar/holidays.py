"""A country's public holidays, from the ``holidays`` package."""

from __future__ import annotations

import warnings
from collections import Counter
from datetime import date

import holidays
import numpy as np

from autofs.errors import UserError, nearest

_FUTURE_YEARS = 30
# A country's own list will not do if most of its regions keep this share more.
_MOST_LACKING = 0.2


def holidays_of(place: str, first_year: int, last_year: int) -> np.ndarray:
    """Days since 1970, in order: of all these years, and of the later ones as far as they are known."""
    known = holidays.list_supported_countries()
    country, _, region = place.strip().upper().partition("-")
    regions = {name.upper(): name for name in known.get(country, ())}
    if country not in known or (region and region not in regions):
        hint = (
            nearest(region, regions) if country in known else "Give its ISO code, such as US, DE or GB-SCT."
        )
        raise UserError(f"There are no holidays for the country {place!r}. {hint}")
    years = {
        year: _days(country, regions.get(region), year)
        for year in range(first_year - 1, last_year + _FUTURE_YEARS)
    }
    if lacking := [year for year in range(first_year, last_year + 1) if not years[year]]:
        listed = f"{lacking[0]} to {lacking[-1]}" if lacking[1:] else lacking[0]
        raise UserError(
            f"The holidays package has no holidays of {place!r} for {listed}. Leave data.country out, and mark the "
            "holidays in a column of your own."
        )
    if not region and len(regions) > 1:
        _check_regions(country, sorted(regions.values()), years[last_year], last_year)
    end = next((year for year in years if year > last_year and not years[year]), max(years) + 1)
    return np.array(
        sorted(day for year, days in years.items() if year < end for day in days), "M8[D]"
    ).astype(float)


def _days(country: str, region: str | None, year: int) -> set[date]:
    """Empty for a year of which the package warns that it lacks some."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        days = set(holidays.country_holidays(country, region, years=year))
    return set() if any(one.category is UserWarning for one in caught) else days


def _check_regions(country: str, regions: list[str], shared: set[date], year: int) -> None:
    kept = Counter(day for region in regions for day in _days(country, region, year) - shared)
    if (lacking := sum(2 * count > len(regions) for count in kept.values())) > _MOST_LACKING * len(shared):
        raise UserError(
            f"Most of {country}'s regions have {lacking} holidays more than the {len(shared)} that all share. "
            f"Name one in data.country: {', '.join(f'{country}-{region}' for region in regions)}."
        )
