"""What adapters, coarse runs, prior knowledge and early stopping save."""
