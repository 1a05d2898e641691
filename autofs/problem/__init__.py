"""What is predicted and how it is judged: the labels, the setting, the target's transform and the guards."""
