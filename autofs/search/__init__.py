"""Which plan is tried next, and which trial won."""
