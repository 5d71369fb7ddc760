"""Real faults, each followed by a rerun that must end as an undisturbed run does."""
