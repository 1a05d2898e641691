"""What one job does: represent, select and evaluate on one split."""
