"""Runs every instruction form that the emulator models on a GPU, and compares the two."""
