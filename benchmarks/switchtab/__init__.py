"""What SwitchTab's features gain, what of its paper reproduces, and what it costs."""
