"""The one place that knows steps, seasons, zones, working days and where a day ends."""
