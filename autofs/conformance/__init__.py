"""Tests of whether a plugin keeps the contract in ``autofs.hookspecs``, run as the search would run it."""
