"""CycleGAN: networks, training, translation and importance weights."""
