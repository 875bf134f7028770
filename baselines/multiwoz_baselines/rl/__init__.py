"""What the trainers share: networks, rollouts, checkpoints and the run loop."""
