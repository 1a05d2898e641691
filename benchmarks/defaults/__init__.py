"""Whether a run that is given only its target is right: its stated loss, its alarms, and its intervals."""
