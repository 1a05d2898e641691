"""What ``autofs compare`` does: generators and selectors scored side by side, with no search."""
