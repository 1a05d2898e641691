"""Forecasts under the outside judge, beside mlforecast and the seasonal naive forecast."""
