"""A made-up league: teams of unlike strength, their games, and labels that are some of those games."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from benchmarks.assembling import assemble_sourced

START = datetime(2024, 1, 1, 12)


class League:
    """Teams mostly meet others of about their own strength, so plain form says little."""

    def __init__(self, seed, teams=6, games=90, labelled=40):
        random = np.random.default_rng(seed)
        self.strength = np.linspace(-2, 2, teams)
        home = random.integers(0, teams, games)
        away = home + random.choice([-2, -1, 1, 2], games)
        away = np.where((away < 0) | (away >= teams), 2 * home - away, away)
        lead = self.strength[home] - self.strength[away]
        self.teams = pl.DataFrame({"id": [f"t{i}" for i in range(teams)], "size": random.normal(size=teams)})
        self.games = pl.DataFrame(
            {
                "home_id": [f"t{i}" for i in home],
                "away_id": [f"t{i}" for i in away],
                "at": [
                    START + timedelta(days=int(day)) for day in np.sort(random.integers(0, games // 2, games))
                ],
                "home_goals": random.poisson(2 + lead.clip(-1.9, None)),
                "away_goals": random.poisson(2 - lead.clip(None, 1.9)),
            }
        )
        self.labels = self.games.tail(labelled).select(
            "at", home="home_id", away="away_id", y=(pl.col("home_goals") - pl.col("away_goals")).cast(float)
        )

    def fields(self):
        related = {
            "teams": {"path": self.teams, "keys": {"home": "id"}},
            "teams_by_away": {"path": self.teams, "keys": {"away": "id"}},
            "games": {"path": self.games, "keys": {"home": "home_id"}, "time": "at"},
            "games_by_away": {"path": self.games, "keys": {"away": "away_id"}, "time": "at"},
        }
        return {"target": "y", "task": "regression", "time": "at", "gap": "2d", "related": related}

    def parts(self, formulas):
        return assemble_sourced(self.labels, formulas, **self.fields())

    def seen_by(self, team, before):
        """A team's earlier games, each as its time, the other team, and both teams' goals."""
        return [
            (at, away, ours, theirs) if home == team else (at, home, theirs, ours)
            for home, away, at, ours, theirs in self.games.iter_rows()
            if team in (home, away) and at < before
        ]
