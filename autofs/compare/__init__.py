"""What ``autofs compare`` does: selectors scored side by side, with no search."""
